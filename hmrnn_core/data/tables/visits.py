"""Place each subject's visits on a grid of steps."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.data import steps
from hmrnn_core.data.steps import Step
from hmrnn_core.data.tables import grid
from hmrnn_core.data.tables.columns import Column
from hmrnn_core.data.tables.grid import Describe, Times
from hmrnn_core.data.tables.subjects import Subjects
from hmrnn_core.results import Array


class Visits(NamedTuple):
    """The rows of a long table, as steps of sequences that lie end to end."""

    places: Array  # each row's step
    lengths: Array  # by subject, as are the times
    first_times: Times | None
    last_times: Times | None
    step: Step | None


def _refuse_duplicates(repeated: Array, step: Step | None, describe: Describe) -> None:
    if repeated.any():
        span = step if isinstance(step, str) else "time"
        raise ValueError(
            f"duplicate times: {describe(int(np.argmax(repeated)))}; keep one row for each id and "
            f"{span}"
        )


def _advise_step(earlier: Times, later: Times) -> str:
    """The argument that would put these visits on a grid, as far as they show it."""
    step = grid.find_calendar_step(earlier, later) or grid.step_from_gap(earlier, later, 0)
    if (grid.count_steps(earlier, later, step) > 0).all():
        return steps.as_argument(step)
    if later.local.dtype.kind == "M":
        return "step=, as 'month', 'quarter', 'year' or a datetime.timedelta that divides the gaps"
    return "step=, one that divides the gaps"


def _check_even(earlier: Times, later: Times, step: Step, describe: Describe) -> None:
    if isinstance(step, np.timedelta64) and (later.absolute - earlier.absolute == step).all():
        return  # whatever daylight saving does to the wall clock
    uneven = grid.count_steps(earlier, later, step) != 1
    if uneven.any():
        raise ValueError(
            f"the times are uneven: {describe(int(np.argmax(uneven)))}, but other visits are "
            f"{steps.show(step)} apart; give {_advise_step(earlier, later)}, and longer gaps "
            "become missed visits"
        )


def _count_strides(earlier: Times, later: Times, step: Step, describe: Describe) -> Array:
    strides = grid.count_steps(earlier, later, step)
    _refuse_duplicates(strides == 0, step, describe)
    off_grid = ~(strides > 0)
    if off_grid.any():
        raise ValueError(
            f"a time is off the grid: {describe(int(np.argmax(off_grid)))}, which is not a whole "
            f"number of steps of {steps.show(step)} earlier; round the times, or give "
            f"{_advise_step(earlier, later)}"
        )
    grid.check_missed(strides, step, describe)
    return strides


def _lay_out(subjects: Subjects, order: Array, advances: Array) -> tuple[Array, Array]:
    """Each row's place and each subject's length, from the steps that each row of `order` adds."""
    places = np.empty(order.size, np.int64)
    places[order] = advances.cumsum() - 1
    lengths = np.bincount(subjects.of_rows[order], advances, subjects.ids.size)
    return places, lengths.astype(np.int64)


def in_row_order(subjects: Subjects, step: Step | None) -> Visits:
    """Each of a subject's rows is one step after the one above it."""
    order = np.argsort(subjects.of_rows, kind="stable")
    places, lengths = _lay_out(subjects, order, np.ones(order.size, np.int64))
    return Visits(places, lengths, None, None, step)


def by_time(subjects: Subjects, column: Column, step: Step | None) -> Visits:
    """Without a `step`, all gaps must be the same, and that gap is the step."""
    times = column.read_times()
    grid.check_units(times.absolute, step)
    distinct, ranks = np.unique(times.absolute, return_inverse=True)
    order = np.argsort(subjects.of_rows * distinct.size + ranks)
    is_first = np.diff(subjects.of_rows[order], prepend=-1) > 0
    returns = np.flatnonzero(~is_first)
    before = order[returns - 1]
    after = order[returns]

    def describe(pair: int) -> str:
        return (
            f"{subjects.describe(subjects.of_rows[after[pair]])} has time {column[after[pair]]} at "
            f"row {column.rows[after[pair]]} and {column[before[pair]]} at row "
            f"{column.rows[before[pair]]}"
        )

    earlier = times.take(before)
    later = times.take(after)
    _refuse_duplicates(earlier.absolute == later.absolute, step, describe)
    grid.refuse_dates_as_digits(earlier, later, step, describe)
    advances = np.ones(order.size, np.int64)
    if returns.size and step is not None:
        advances[returns] = _count_strides(earlier, later, step, describe)
    elif returns.size:
        # The usual gap, so that an error names the unusual row.
        step = column.calendar_unit() or grid.step_from_gap(earlier, later, 0.5)
        _check_even(earlier, later, step, describe)
        # Two years of 365 days in a row are years, and the next may have 366.
        step = grid.find_anniversary_step(earlier, later) or step
    places, lengths = _lay_out(subjects, order, advances)
    first_times = times.take(order[is_first])
    last_times = times.take(order[np.roll(is_first, -1)])
    return Visits(places, lengths, first_times, last_times, step)
