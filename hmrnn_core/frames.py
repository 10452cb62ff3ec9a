"""Long tables, with a row for each visit: lay them out as sequences, and join results back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hmrnn_core import columns, grid
from hmrnn_core.batch import Batch, batch_of, check_fits
from hmrnn_core.observations import Rows
from hmrnn_core.results import Array, PerStep, cut
from hmrnn_core.values import Labels, as_numbers


class Table(NamedTuple):
    """What sequences keep of the table that they came from."""

    ids: Array
    places: Array  # each row's step, counting through all the sequences
    first_times: Array  # by sequence
    last_times: Array
    step: Any  # as given, or as found; None if no subject has two rows

    def to_rows(self, result: PerStep, batch: Batch) -> Array:
        mend = "give a result that has an entry for each step of these sequences"
        if hasattr(result, "_fields"):
            raise TypeError(f"result has the fields {result._fields}; give one of them")
        if len(result) != batch.size:
            raise ValueError(f"result has {len(result)} sequences, not {batch.size}; {mend}")
        if not isinstance(result, list | tuple):
            padded = np.asarray(result)
            if padded.shape[1:2] != (batch.longest,):
                raise ValueError(f"result has shape {padded.shape}; {mend}")
            owners = np.searchsorted(batch.offsets, self.places, side="right") - 1
            return padded[owners, self.places - batch.offsets[owners]]
        wrong = np.fromiter(map(len, result), np.int64, batch.size) != batch.lengths
        if wrong.any():
            n = int(np.argmax(wrong))
            raise ValueError(
                f"result has {len(result[n])} steps in sequence {n}, not {batch.lengths[n]}; {mend}"
            )
        return np.concatenate(result)[self.places] if result else np.empty(0)

    def from_rows(self, column: Any, batch: Batch) -> list[Array]:
        values = as_numbers(column, "column")
        if values.shape[:1] != self.places.shape:
            raise ValueError(
                f"column has shape {values.shape}; give an entry for each of the table's "
                f"{self.places.size} rows"
            )
        check_fits(8 * batch.n_steps * values[:1].size, "the column")
        flat = np.full((batch.n_steps, *values.shape[1:]), np.nan)
        flat[self.places] = values
        return list(cut(flat, batch.lengths, None))


def _find_columns(frame: Any, names: tuple[Any, ...]) -> list[Any]:
    import narwhals

    table = narwhals.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, narwhals.DataFrame):
        raise TypeError(
            f"frame is a {type(frame).__name__}; give a pandas or polars DataFrame (collect a "
            "lazy one first)"
        )
    for role, name in zip(("id", "time", "value", "weight"), names, strict=True):
        if not (role == "weight" and name is None) and not (
            np.ndim(name) == 0 and name in table.columns
        ):
            shown = repr(name) if np.ndim(name) == 0 else f"a {type(name).__name__}"
            raise ValueError(f"{role} is {shown}; name one of the columns {table.columns}")
    return [None if name is None else table.get_column(name) for name in names]


def _count_strides(
    earlier: Array, later: Array, step: Any, describe: Callable[[int], str]
) -> tuple[Array, Any]:
    """The steps between a subject's successive visits, checked; and the step."""
    repeated, given = later == earlier, step is not None
    strides = np.where(repeated, 0.0, 1.0)
    if later.size and not repeated.any():
        if not given:  # the usual gap, so that an error names the unusual row
            gaps = grid.elapsed(earlier, later)
            step = grid.read_step(np.partition(gaps, (gaps.size - 1) // 2)[(gaps.size - 1) // 2])
        strides = grid.count_steps(earlier, later, step)
    if (strides == 0).any():
        pair = describe(int(np.argmax(strides == 0)))
        raise ValueError(f"duplicate times: {pair}; keep one row for each id and time")
    wrong = ~(strides > 0) if given else strides != 1
    if wrong.any():
        pair = describe(int(np.argmax(wrong)))
        raise ValueError(
            f"a time is off the grid: {pair}, which is not a whole number of steps of "
            f"{grid.show(step)} earlier; round the times, or give a step that divides their gaps"
            if given
            else f"the times are uneven: {pair}, but other visits are {grid.show(step)} apart; "
            "give step=, and the gaps become missed visits"
        )
    return strides, step


def _read_weights(column: Any, subjects: Array, first_rows: Array) -> Array:
    by_row = as_numbers(columns.read_quantities(column, "weight"), "the weight column")
    weights = by_row[first_rows]
    if (by_row < 0).any():
        row = np.argmax(by_row < 0)
        raise ValueError(f"the weight is {by_row[row]} at row {row}; use 0 or more")
    if (by_row != weights[subjects]).any():
        row = np.argmax(by_row != weights[subjects])
        raise ValueError(
            f"the weight is {by_row[row]} at row {row}, but {weights[subjects[row]]} at row "
            f"{first_rows[subjects[row]]} of the same id; give each subject one weight"
        )
    return weights


def read_frame(
    frame: Any, names: tuple[Any, ...], step: Any
) -> tuple[Table, Rows, Labels | None, Array | None]:
    """The layout, symbols, labels and weights, from the columns of id, time, value and weight."""
    id_column, time_column, value_column, weight_column = _find_columns(frame, names)
    step = grid.read_step(step)
    ids, subjects = columns.read_ids(id_column)
    times = columns.read_quantities(time_column, "time", grid.is_whole_days(step))
    grid.check_units(times, step)
    symbols, labels = columns.read_values(value_column)

    distinct, ranks = np.unique(times, return_inverse=True)
    order = np.argsort(subjects * distinct.size + ranks)
    opens = np.diff(subjects[order], prepend=-1) > 0
    firsts, lasts = np.flatnonzero(opens), np.flatnonzero(np.roll(opens, -1))
    later = np.flatnonzero(~opens)

    def describe(pair: int) -> str:
        before, row = order[later[pair] - 1 : later[pair] + 1].tolist()
        return (
            f"id {id_column[row]} has time {time_column[row]} at row {row} and "
            f"{time_column[before]} at row {before}"
        )

    times = times[order]
    strides, step = _count_strides(times[later - 1], times[later], step, describe)
    grid.check_missed(strides, step, describe)
    advances = np.ones(order.size, np.int64)
    advances[later] = strides
    steps, places = advances.cumsum() - 1, np.empty(order.size, np.int64)
    places[order] = steps
    values = np.full(advances.sum(), -1, np.int32)
    values[places] = symbols
    rows = Rows(values, steps[firsts], batch_of(steps[lasts] - steps[firsts] + 1, None))
    weights = None if names[3] is None else _read_weights(weight_column, subjects, order[firsts])
    return Table(ids, places, times[firsts], times[lasts], step), rows, labels, weights
