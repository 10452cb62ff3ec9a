"""Find a table's columns and rows of data, past what a spreadsheet or its export has added."""

import re
from typing import Any

import numpy as np

from hmrnn_core.data.forms import ColumnName, ColumnNames
from hmrnn_core.data.tables.columns import Column
from hmrnn_core.data.text import spelling
from hmrnn_core.data.text.entries import read_missing
from hmrnn_core.results import Array

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas", " ": "spaces"}
_TOTAL = re.compile(r"((.* )?(sub)?totals?|sum|mean|average):?")
_MISREAD_MARK = re.compile("ï»¿|ÿþ|þÿ|\N{REPLACEMENT CHARACTER}{2}")  # of byte order
ROWS_SEARCHED = 20  # for a header that lies under a title
# A last entry that is the sum of the others, and this many times their largest, is their total.
TOTAL_RATIO = 10


def _is_named(text: object, name: ColumnName) -> bool:
    return isinstance(text, str) and spelling.plain_form(text) == spelling.plain_form(name)


def _find_separator(line: object, name: ColumnName) -> str | None:
    """What separates `name` from other names, if `line` is a header that was not split."""
    if not isinstance(line, str):
        return None
    for separator in _SEPARATORS:
        parts = line.split(separator)
        if len(parts) > 1 and any(_is_named(part.strip('"'), name) for part in parts):
            return separator
    return None


class Sheet:
    """A pandas or polars table."""

    def __init__(self, frame: object) -> None:
        import narwhals

        table = narwhals.from_native(frame, eager_only=True, pass_through=True)
        if not isinstance(table, narwhals.DataFrame):
            raise TypeError(
                f"frame is a {type(frame).__name__}; give a pandas or polars DataFrame (collect a "
                "lazy one first)"
            )
        if not len(table) and any("\r" in str(name) for name in table.columns):
            raise ValueError(
                "the table has no rows, and its header has carriage returns: its file has old Mac "
                "line ends, so read it with '\\r' as the end of a line"
            )
        self._table = table
        self._index = narwhals.maybe_get_index(table)
        self._rows = np.arange(len(table))
        self.n_rows = len(table)

    def column(self, name: Any, role: str) -> Column:
        """The column of that name, or else the only one whose name is a variant of it."""
        names = self._table.columns
        if np.ndim(name) > 0:
            raise ValueError(f"{role} is a {type(name).__name__}; name one of the columns {names}")
        found = [name] if name in names else [each for each in names if _is_named(each, name)]
        if len(found) != 1:
            raise ValueError(f"{role} is {name!r}; {self._explain_absence(name)}")
        return Column(self._table.get_column(found[0]), role, self._rows)

    def columns(self, names: ColumnNames, role: str) -> list[Column]:
        """The columns for a name, a list of names, or None."""
        if names is None:
            return []
        listed = names if isinstance(names, list | tuple) else [names]
        return [self.column(name, role) for name in listed]

    def _explain_absence(self, name: ColumnName) -> str:
        names = self._table.columns
        if name is not None and self._index is not None and name in self._index.names:
            return "that is the table's index, so call reset_index() first"
        if names and _MISREAD_MARK.match(str(names[0])):
            return (
                f"the header starts with {str(names[0])[:12]!r}, so its file was read in the wrong "
                "encoding: it is UTF-16, or UTF-8 with a byte-order mark"
            )
        separator = _find_separator(names[0], name) if len(names) == 1 else None
        if separator:
            return (
                f"the table has the single column {names[0]!r}, so its file is separated by "
                f"{_SEPARATORS[separator]}: read it with {separator!r} as the separator"
            )
        for row, cells in enumerate(self._table.head(ROWS_SEARCHED).rows()):
            if self._index is not None:  # pandas puts there what a short title leaves over
                cells = (*cells, *np.ravel(np.array(self._index[row], object)))
            if any(_is_named(cell, name) or _find_separator(cell, name) for cell in cells):
                return (
                    f"that name is in row {row}, not in the header: skip the lines above the "
                    "column names when reading the file"
                )
        return f"name one of the columns {names}"

    def filled_rows(self, key: Column) -> Array | None:
        """The rows that are not wholly empty, or None if all are filled. `key` is one column."""
        empty = np.flatnonzero(key.empty)
        for name in self._table.columns:
            if not empty.size:
                break
            series = self._table.get_column(name)[empty]
            blank = [spelling.is_blank(item) or item != item for item in series.drop_nulls()]
            is_empty = series.is_null().to_numpy().copy()
            is_empty[~is_empty] = blank
            empty = empty[is_empty]
        return np.delete(self._rows, empty) if empty.size else None


def _ends_in_its_sum(numbers: Array) -> bool:
    if numbers.size <= TOTAL_RATIO or numbers.dtype.kind not in "iuf":
        return False
    last = float(numbers[-1])
    others = numbers[:-1]
    large = last >= TOTAL_RATIO * float(others.max()) > 0
    return large and bool(np.isclose(last, others.sum(dtype=np.float64), rtol=1e-9))


def refuse_totals(ids: list[Column], others: list[Column], missing: object) -> None:
    """Raise at a row of totals, which would otherwise pass for a subject or a visit."""
    for column in others:
        if column.array is None or not _ends_in_its_sum(column.array):
            continue
        if column.array[-1] not in read_missing(missing):
            last = int(np.flatnonzero(~column.empty)[-1])
            raise ValueError(
                f"{column.describe(last)}, the sum of the rows above; drop that row of totals, or "
                "if it is a code for a missing value, list it in missing="
            )
    for column in ids:
        if column.array is not None or column.is_categorical:
            continue
        entries = column.entries
        place = entries.find(lambda item: bool(_TOTAL.fullmatch(str(item).strip().lower())))
        if place is not None and (entries.places == place).sum() == 1:
            raise ValueError(
                f"{column.title} has {entries.first(place)}; drop that row of totals, or if it is "
                f"a subject, {entries.how_to_declare}"
            )
