"""Whom each row of a table belongs to."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.data.tables.columns import Column
from hmrnn_core.data.text.entries import Entries, refuse_variants
from hmrnn_core.data.text.spelling import as_number, quote
from hmrnn_core.data.values import as_numbers
from hmrnn_core.results import Array


class Subjects(NamedTuple):
    """Row i belongs to `ids[of_rows[i]]`."""

    ids: Array  # tuples for several id columns; 0, 1, 2... for none
    of_rows: Array
    n_columns: int
    declared: bool = False  # whether the ids are categories, and so distinct however alike

    def describe(self, n: int) -> str:
        if not self.n_columns:
            return f"sequence {n}"
        return f"id {quote(self.ids[n]) if self.n_columns > 1 else self.ids[n]}"


def _refuse_word_among_numbers(entries: Entries) -> None:
    """Raise at a footer, such as "Max", or at a mark for missing that the reader left as text."""
    n_numbers = sum(as_number(item) is not None for item in entries.distinct)
    if entries.declared or 2 * n_numbers <= len(entries.distinct):
        return
    place = entries.find(lambda item: not any(map(str.isdigit, str(item))))
    if place is not None:
        raise ValueError(
            f"{entries.name} has {entries.first(place)}, among numbers; drop the row if it holds "
            f"units, a note or totals, or if it is a subject, {entries.how_to_declare}"
        )


def _read_ids(column: Column) -> tuple[Array, Array]:
    """The sorted ids, and each row's place among them."""
    column.require_filled()
    array = column.array
    if array is None:
        entries = column.entries.occurring()
        refuse_variants(entries)
        _refuse_word_among_numbers(entries)
        return np.fromiter(entries.distinct, object, len(entries.distinct)), entries.places
    if array.dtype.kind == "f":
        inexact = abs(array) >= 2.0 ** (np.finfo(array.dtype).nmant + 1)
        if inexact.any():
            raise ValueError(
                f"{column.describe(int(np.argmax(inexact)))}, too long for a float to tell it "
                "from its neighbours; read the column from its file as text or integers"
            )
    return np.unique(array, return_inverse=True)


def read_subjects(columns: list[Column]) -> Subjects:
    """The subjects of one or more id columns, sorted by the first, then the second, and so on."""
    parts = [_read_ids(column) for column in columns]
    declared = all(column.is_categorical for column in columns)
    ids, of_rows = parts[0]
    if len(parts) == 1:
        return Subjects(ids, of_rows, 1, declared)
    for distinct, places in parts[1:]:
        combined = of_rows * distinct.size + places
        _, first_rows, of_rows = np.unique(combined, return_index=True, return_inverse=True)
    by_column = [distinct[places[first_rows]] for distinct, places in parts]
    # tolist would turn dates into counts of nanoseconds.
    plain = [list(each) if each.dtype.kind in "mM" else each.tolist() for each in by_column]
    ids = np.fromiter(zip(*plain, strict=True), object, first_rows.size)
    return Subjects(ids, of_rows, len(parts), declared)


def read_subject_weights(column: Column, subjects: Subjects) -> Array:
    """Each subject's weight, which all its rows must agree on."""
    by_row = as_numbers(column.read_numbers(), column.title)
    if (by_row < 0).any():
        raise ValueError(f"{column.describe(int(np.argmax(by_row < 0)))}; use 0 or more")
    first_rows = np.unique(subjects.of_rows, return_index=True)[1]
    weights: Array = by_row[first_rows]
    differs = by_row != weights[subjects.of_rows]
    if differs.any():
        at = int(np.argmax(differs))
        first = first_rows[subjects.of_rows[at]]
        raise ValueError(
            f"{column.describe(at)}, but {by_row[first]} at row {column.rows[first]} of the same "
            "subject; give each subject one weight"
        )
    return weights
