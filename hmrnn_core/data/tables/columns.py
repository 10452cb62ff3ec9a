"""A table's columns as arrays, whatever library holds them."""

import datetime as dt
from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np

from hmrnn_core.data.tables.grid import Times
from hmrnn_core.data.text import spelling
from hmrnn_core.data.text.entries import Entries, holds_numbers, in_order
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array

_PERIOD_STEPS = {"M": "month", "Q": "quarter", "Y": "year", "A": "year"}


def _is_period(item: object) -> bool:
    return type(item).__name__ == "Period"  # pandas'


def _read_dates(dates: list[dt.date]) -> Times:
    local = [day.replace(tzinfo=None) if isinstance(day, dt.datetime) else day for day in dates]
    offsets = [day.utcoffset() if isinstance(day, dt.datetime) else None for day in dates]
    by_clock = np.array(local, "datetime64[us]")
    ahead = np.array([offset or 0 for offset in offsets], "timedelta64[us]")
    return Times(by_clock - ahead, by_clock)


class Column:
    """A narwhals series that plays a `role`. Its entry i is in row `rows[i]` of the table.

    If it was taken from a `whole` column, that one's blanks may explain why it holds text.
    """

    def __init__(self, series: Any, role: str, rows: Array, whole: "Column | None" = None) -> None:
        self._series = series
        self._whole = whole
        self.role = role
        self.rows = rows
        self.name = series.name
        self.title = f"the {role} column {self.name!r}"

    def __getitem__(self, at: int) -> Any:
        return self._series[int(at)]

    def take(self, rows: Array) -> "Column":
        """Some `rows` of a whole column."""
        return Column(self._series[rows], self.role, rows, self)

    def describe(self, at: int) -> str:
        return f"{self.title} has {spelling.quote(self[at])} at row {self.rows[at]}"

    @property
    def _kind(self) -> str:
        return type(self._series.dtype).__name__

    @lazy_property
    def _nulls(self) -> Array:
        nulls: Array = self._series.is_null().to_numpy()
        if self._series.dtype.is_float():
            return nulls | np.isnan(self._series.to_numpy())
        return nulls

    @lazy_property
    def array(self) -> Array | None:
        """The entries that are not null, if NumPy has a dtype for them. Zoned times are in UTC."""
        kind = self._kind
        if not kind.startswith(("Int", "UInt", "Float", "Date", "Duration")) or "128" in kind:
            return None
        array = np.asarray(self._present().to_numpy())
        return None if array.dtype == object else array

    def _present(self) -> Any:
        return self._series[np.flatnonzero(~self._nulls)] if self._nulls.any() else self._series

    def _factorize(self) -> tuple[list[Hashable], Array]:
        if self._whole is not None:
            return self._whole.entries.distinct, self._whole.entries.places[self.rows]
        native = self._series.to_native()
        if str(getattr(native, "dtype", "")) == "category":  # narwhals would make them text
            return native.cat.categories.tolist(), native.cat.codes.to_numpy().astype(np.int64)
        places = np.full(self.rows.size, -1)
        if self.array is not None and self.array.dtype.kind in "iuf":
            numbers, places[~self._nulls] = np.unique(self.array, return_inverse=True)
            return numbers.tolist(), places
        items = self._present().to_list()
        if items and not isinstance(items[0], Hashable):
            raise TypeError(f"{self.title} holds {items[0]!r}; convert it to text")
        # A polars Categorical's categories are all that the process has met, so they do not count.
        ordered = self._kind == "Enum"
        distinct = list(self._series.dtype.categories) if ordered else in_order(set(items))
        index = {item: place for place, item in enumerate(distinct)}
        places[~self._nulls] = np.fromiter(map(index.__getitem__, items), np.int64, len(items))
        return distinct, places

    @property
    def is_categorical(self) -> bool:
        return self._kind in ("Categorical", "Enum")

    @lazy_property
    def entries(self) -> Entries:
        """The distinct ones are sorted, or in the order that the column's type declares."""
        distinct, places = self._factorize()
        rows = self.rows
        how_to_declare = "make the column categorical"
        if self._series.implementation.is_polars() and self._series.dtype.is_numeric():
            how_to_declare += ", by .cast(pl.String).cast(pl.Categorical)"
        return Entries(
            distinct,
            places,
            self.is_categorical,
            self.title,
            lambda at: f"row {rows[at]}",
            how_to_declare,
        )

    @lazy_property
    def empty(self) -> Array:
        """Which entries are null or blank."""
        if self.array is not None:
            return self._nulls
        return self.entries.spread(map(spelling.is_blank, self.entries.distinct), True)

    def require_filled(self) -> None:
        """Raise at the first null, blank or infinity."""
        wrong = self.empty
        if not wrong.any() and self.array is not None and self.array.dtype.kind == "f":
            wrong = np.isinf(self.array)
        if wrong.any():
            raise ValueError(
                f"{self.describe(int(np.argmax(wrong)))}; fill it in, or drop the row if it holds "
                "a note or totals"
            )

    def read_numbers(self) -> Array:
        self.require_filled()
        if self.array is not None:
            return self.array
        present = self.entries.occurring()
        if not holds_numbers(present.distinct, self.entries.distinct):
            self._refuse_text()
        numbers = [spelling.as_number(item) for item in present.distinct]
        whole = all(isinstance(number, int) for number in numbers)
        return np.array(numbers, np.int64 if whole else np.float64)[present.places]

    def read_times(self) -> Times:
        """Numbers, datetime64 or timedelta64. A period is read as its start."""
        self.require_filled()
        if self.array is not None and getattr(self._series.dtype, "time_zone", None):
            return Times(self.array, self._series.dt.replace_time_zone(None).to_numpy())
        if self.array is None and self.rows.size:
            present = self.entries.occurring()
            distinct = [item.start_time if _is_period(item) else item for item in present.distinct]
            if all(isinstance(item, dt.date) for item in distinct):
                return _read_dates(distinct).take(present.places)
            if all(isinstance(item, dt.timedelta) for item in distinct):
                durations = np.array(distinct, "timedelta64[us]")[present.places]
                return Times(durations, durations)
        values = self.read_numbers()
        return Times(values, values)

    def calendar_unit(self) -> str | None:
        """The step that a column of monthly, quarterly or yearly periods implies."""
        if self.rows.size and _is_period(self[0]):
            return _PERIOD_STEPS.get(self[0].freqstr.partition("-")[0])
        return None

    def _refuse_text(self) -> NoReturn:
        """Name the entry that most likely kept the column from being read as numbers or dates."""
        entries = self.entries.occurring()
        wanted = "numbers, dates or durations" if self.role == "time" else "numbers"
        comma = entries.find(spelling.is_number_with_comma)
        wordy = entries.find(lambda item: spelling.as_number(item) is None)
        place: int | None
        if comma is not None:
            place = comma
            mend = "read the file with its decimal and thousands marks, so that it holds numbers"
        elif wordy is None:
            place = entries.find(lambda item: isinstance(item, str))
            mend = "convert it from text to numbers"
        elif any(spelling.as_number(item) is not None for item in entries.distinct):
            place = wordy
            mend = "correct that, or drop the row if it holds units or a note, and convert the "
            mend += "column to numbers"
        else:
            place = wordy
            mend = f"convert it to {wanted}"
            if self.role == "time":
                mend += ", giving the format of any dates so that days and months are not swapped"
        raise TypeError(f"{self.title} has {entries.first(place or 0)}; {mend}")
