"""Lay tables out as sequences: long ones, with a row for each visit, and wide ones."""

from collections import Counter
from collections.abc import Iterable, Set
from typing import NamedTuple

import numpy as np

from hmrnn_core.data import steps
from hmrnn_core.data.batch import Batch, unpadded_batch
from hmrnn_core.data.contents import Contents, pack
from hmrnn_core.data.forms import ColumnName, ColumnNames, StepLike
from hmrnn_core.data.observations import Rows, padded_rows
from hmrnn_core.data.tables import visits
from hmrnn_core.data.tables.columns import Column
from hmrnn_core.data.tables.sheets import Sheet, refuse_totals
from hmrnn_core.data.tables.subjects import Subjects, read_subject_weights, read_subjects
from hmrnn_core.data.tables.table import Table
from hmrnn_core.data.text.entries import Entries, in_order, read_symbols
from hmrnn_core.results import Array


class _Columns(NamedTuple):
    """The columns that play each role, without the table's empty rows."""

    ids: list[Column]
    time: Column | None
    values: list[Column]
    weight: Column | None

    @property
    def rows(self) -> Array:
        return self.values[0].rows

    def read_weights(self, subjects: Subjects) -> Array | None:
        return None if self.weight is None else read_subject_weights(self.weight, subjects)


def _find_columns(
    sheet: Sheet,
    ids: ColumnNames,
    time: ColumnName,
    values: list[ColumnName],
    weight: ColumnName,
    missing: object,
) -> _Columns:
    roles = [
        sheet.columns(ids, "id"),
        [] if time is None else [sheet.column(time, "time")],
        [sheet.column(name, "value") for name in values],
        [] if weight is None else [sheet.column(weight, "weight")],
    ]
    # With no id or time to say otherwise, an empty row is a missing observation.
    keys = roles[0] + roles[1]
    filled = sheet.filled_rows(keys[0]) if keys else None
    if filled is not None:
        roles = [[column.take(filled) for column in role] for role in roles]
    id_columns, times, value_columns, weights = roles
    refuse_totals(id_columns, times + value_columns, missing)
    return _Columns(id_columns, next(iter(times), None), value_columns, next(iter(weights), None))


def _by_row(places: Array, rows: Array, n_rows: int) -> Array:
    """`places`, which belong to `rows`, with -1 for each other row of the table."""
    spread = np.full((n_rows, *places.shape[1:]), -1)
    spread[rows] = places
    return spread


def read_long(
    frame: object,
    *,
    ids: ColumnNames,
    time: ColumnName,
    value: ColumnName,
    step: StepLike,
    weight: ColumnName,
    missing: object,
) -> Contents:
    if isinstance(value, list):
        raise ValueError(
            "value is a list; name one column, or for a table with a column for each wave, use "
            "Sequences.from_wide"
        )
    step = steps.read_step(step)
    sheet = Sheet(frame)
    columns = _find_columns(sheet, ids, time, [value], weight, missing)
    if columns.ids:
        subjects = read_subjects(columns.ids)
    else:
        of_rows = np.zeros(columns.rows.size, np.int64)
        subjects = Subjects(np.unique(of_rows), of_rows, 0)
    if columns.time is None:
        layout = visits.in_row_order(subjects, step)
    else:
        layout = visits.by_time(subjects, columns.time, step)
    symbols, labels = read_symbols(columns.values[0].entries, missing)

    batch = Batch(layout.lengths, None)
    values = np.full(batch.n_steps, -1, np.int32)
    values[layout.places] = symbols
    places = _by_row(layout.places, columns.rows, sheet.n_rows)
    table = Table(subjects, places, layout.step, layout.first_times, layout.last_times)
    rows = Rows(values, batch.offsets[:-1], batch)
    return pack(rows, columns.read_weights(subjects), labels, table)


def _join_waves(waves: list[Column]) -> Entries:
    """The entries of all the waves, row after row."""
    parts = [wave.entries for wave in waves]
    declared = all(part.declared for part in parts if part.distinct)
    # A reader makes one column's categories numbers and another's text, for a single stray cell.
    is_text = {frozenset(isinstance(item, str) for item in part.distinct) for part in parts}
    declared = declared and len(is_text - {frozenset()}) <= 1
    if not declared:
        parts = [part.occurring() if part.declared else part for part in parts]
    everything = set().union(*(part.distinct for part in parts))
    distinct = max((part.distinct for part in parts), key=len)
    if not declared or len(distinct) < len(everything):
        distinct = in_order(everything)
    index = {item: place for place, item in enumerate(distinct)}
    places = np.column_stack([part.spread(map(index.get, part.distinct), -1) for part in parts])

    def locate(at: int) -> str:
        row, wave = divmod(at, len(waves))
        return f"row {waves[0].rows[row]}, column {waves[wave].name!r}"

    mend = "read all these columns as text, and make them categorical"
    return Entries(distinct, places.ravel(), declared, "the table", locate, mend)


def _one_subject_a_row(ids: list[Column], n_rows: int) -> Subjects:
    in_turn = np.arange(n_rows)
    if not ids:
        return Subjects(in_turn, in_turn, 0)
    subjects = read_subjects(ids)
    if subjects.ids.size < n_rows:
        repeated = int(np.argmax(np.bincount(subjects.of_rows)))
        first, second = ids[0].rows[subjects.of_rows == repeated][:2]
        raise ValueError(
            f"{subjects.describe(repeated)} is in rows {first} and {second}; keep one row for each "
            "id, or for a table with a row for each visit, use Sequences.from_frame"
        )
    return subjects._replace(ids=subjects.ids[subjects.of_rows], of_rows=in_turn)


def read_wide(
    frame: object,
    *,
    waves: Iterable[ColumnName],
    ids: ColumnNames,
    step: StepLike,
    weight: ColumnName,
    missing: object,
) -> Contents:
    if isinstance(waves, str | Set) or not isinstance(waves, Iterable):
        raise TypeError(f"columns is a {type(waves).__name__}; list the waves' columns, in order")
    waves = list(waves)
    if not waves:
        raise ValueError("columns is empty; list the waves' columns, in order")
    step = steps.read_step(step)
    sheet = Sheet(frame)
    columns = _find_columns(sheet, ids, None, waves, weight, missing)
    named = [*columns.ids, *columns.values, *([columns.weight] if columns.weight else [])]
    name, uses = Counter(column.name for column in named).most_common(1)[0]
    if uses > 1:
        raise ValueError(
            f"the column {name!r} is named twice; list each wave once in columns, without the id "
            "or the weight"
        )
    subjects = _one_subject_a_row(columns.ids, columns.rows.size)
    symbols, labels = read_symbols(_join_waves(columns.values), missing)

    shape = columns.rows.size, len(waves)
    places = _by_row(np.arange(symbols.size).reshape(shape), columns.rows, sheet.n_rows)
    table = Table(subjects, places, step, waves=tuple(waves))
    rows = padded_rows(symbols.astype(np.int32).reshape(shape), unpadded_batch(*shape))
    return pack(rows, columns.read_weights(subjects), labels, table)
