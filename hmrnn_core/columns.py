"""A table's columns as arrays. A column is a narwhals series, whatever library holds it."""

import datetime as dt
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hmrnn_core.kernels.packing import LARGEST_SYMBOL
from hmrnn_core.results import Array
from hmrnn_core.values import Labels, read_labels


def _kind(column: Any) -> str:
    return type(column.dtype).__name__


def _is_native(column: Any) -> bool:
    """Whether NumPy has a dtype for it."""
    kind = _kind(column)
    return kind.startswith(("Int", "UInt", "Float", "Date", "Duration")) and "128" not in kind


def _is_number(item: Any) -> bool:
    return isinstance(item, Real | Decimal) and not isinstance(item, bool)


def in_order(items: Any) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:  # of mixed types
        return sorted(items, key=lambda item: (type(item).__name__, repr(item)))


def _factorize(column: Any) -> tuple[list[Any], Array]:
    """The distinct entries, sorted or as the column's type declares them; and each row's place
    among them, -1 for a null."""
    native = column.to_native()
    if str(getattr(native, "dtype", "")) == "category":  # narwhals would make its categories text
        return native.cat.categories.tolist(), native.cat.codes.to_numpy().astype(np.int64)
    present = ~column.is_null().to_numpy()
    items = (column if present.all() else column.drop_nulls()).to_list()
    if items and not isinstance(items[0], Hashable):
        raise TypeError(f"the column {column.name!r} holds {items[0]!r}; convert it to text")
    # A polars Categorical declares nothing: its categories are all that the process has met.
    distinct = list(column.dtype.categories) if _kind(column) == "Enum" else in_order(set(items))
    places = np.full(len(column), -1)
    index = {item: place for place, item in enumerate(distinct)}
    places[present] = np.fromiter(map(index.__getitem__, items), np.int64, len(items))
    return distinct, places


def require_filled(column: Any, role: str) -> None:
    """Raise at the first null, NaN or infinity."""
    empty = column.is_null().to_numpy()
    if column.dtype.is_float() and not empty.any():
        empty = ~np.isfinite(column.to_numpy())
    if empty.any():
        row = int(np.argmax(empty))
        raise ValueError(
            f"the {role} column {column.name!r} has {column[row]} at row {row}; fill it in, or "
            "drop the row"
        )


def read_ids(column: Any) -> tuple[Array, Array]:
    """The sorted ids, and each row's place among them."""
    require_filled(column, "id")
    if _is_native(column):
        return np.unique(column.to_numpy(), return_inverse=True)
    distinct, places = _factorize(column)
    used = np.bincount(places, minlength=len(distinct)) > 0
    return np.fromiter(distinct, object, len(distinct))[used], (used.cumsum() - 1)[places]


def read_quantities(column: Any, role: str, by_wall_clock: bool = False) -> Array:
    """Numbers, datetime64 or timedelta64. Zoned times are in UTC, unless `by_wall_clock`."""
    require_filled(column, role)
    if by_wall_clock and getattr(column.dtype, "time_zone", None):
        column = column.dt.replace_time_zone(None)
    if _is_native(column) and (values := np.asarray(column.to_numpy())).dtype != object:
        return values
    distinct, places = _factorize(column)
    if all(map(_is_number, distinct)):
        whole = all(isinstance(item, int) for item in distinct)
        return np.array(distinct, np.int64 if whole else np.float64)[places]
    for kind, dtype in ((dt.date, "datetime64[us]"), (dt.timedelta, "timedelta64[us]")):
        if all(isinstance(item, kind) for item in distinct):
            return np.array(distinct, dtype)[places]
    row = int(np.argmin(np.array([_is_number(item) for item in distinct])[places]))
    raise TypeError(
        f"the {role} column {column.name!r} has {column[row]!r} at row {row}; convert it to "
        + ("numbers, dates or durations" if role == "time" else "numbers")
    )


def _as_symbols(values: Array, name: Any) -> Array:
    symbols = np.where(np.isnan(values), -1, values)
    wrong = (symbols < -1) | (symbols > LARGEST_SYMBOL) | (symbols != np.floor(symbols))
    if wrong.any():
        row = np.argmax(wrong)
        raise ValueError(
            f"the value column {name!r} has {values[row]:.15g} at row {row}; use whole numbers "
            "from 0 up, with -1 or null if missing, or make the column categorical or text"
        )
    return symbols.astype(np.int32)


def read_values(column: Any) -> tuple[Array, Labels | None]:
    """Each row's symbol, -1 if it is missing; and the labels, unless it holds plain numbers."""
    if column.dtype.is_numeric() and _is_native(column):
        return _as_symbols(column.to_numpy().astype(np.float64), column.name), None
    distinct, places = _factorize(column)
    if not distinct:
        return places, None
    if _kind(column) not in ("Categorical", "Enum"):
        if all(isinstance(item, bool | np.bool_) for item in distinct):
            return np.array([*distinct, -1], np.int32)[places], (False, True)
        if all(map(_is_number, distinct)):
            return _as_symbols(np.array([*distinct, -1], np.float64)[places], column.name), None
    # What a model's file cannot keep, such as the intervals of pandas.cut, goes by its text.
    plain = (item.item() if isinstance(item, np.generic) else item for item in distinct)
    return places, read_labels(x if type(x) in (bool, int, float) else str(x) for x in plain)
