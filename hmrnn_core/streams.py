"""Carry each sequence's state from one call of `filter` to the next."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hmrnn_core import filtering, grid
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.frames import Table
from hmrnn_core.results import Array, PerStep
from hmrnn_core.sequences import Sequences, read_only
from hmrnn_core.values import as_numbers

LOG_TOTAL_TOLERANCE = 1e-5  # wider than that of a model's rows, one of which has been applied


class Subjects(NamedTuple):
    """Where some subjects of a table were left."""

    ids: list[Any]
    times: Array  # of their last rows
    log_next: Array


class Stream(NamedTuple):
    """What a call began with. It holds no earlier call, so a long stream does not pile up."""

    parameters: Parameters
    data: Sequences
    start: Array | None
    absent: Subjects | None = None  # in earlier tables, but not in this one
    step: Any = None  # of the earlier tables


class Resumable:
    """The fields of a `Filtered`, in a form that a later call can continue from."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.log_likelihood, self.filtered = filtering.filter_from(*stream[:3])

    def __iter__(self) -> Iterator[Any]:
        return iter((self.log_likelihood, self.predicted, self.filtered))

    def __repr__(self) -> str:
        return f"<Filtered states of {self._stream.data!r}>"

    @cached_property
    def predicted(self) -> PerStep:
        """These take a sweep and an array of their own, so they wait until they are asked for."""
        return filtering.filter_from(*self._stream[:3], predicted=True)[1]

    @cached_property
    def log_next(self) -> Array:
        """The log-probabilities of the state after each sequence's last step: (N, K), float64."""
        return read_only(filtering.log_next(*self._stream[:3]))


def _read_logs(after: Any, shape: tuple[int, int]) -> Array:
    if isinstance(after, tuple) and hasattr(after, "_fields"):
        raise TypeError(f"after is a {type(after).__name__}; give a result of HMM.filter")
    logs = np.array(as_numbers(after, "after"), np.float64, order="C")
    if logs.shape != shape:
        raise ValueError(
            f"after has shape {logs.shape}, but there are {shape[0]} sequences and {shape[1]} "
            "states; give a sequence with nothing new as an empty one, or pick rows of log_next"
        )
    with np.errstate(over="ignore"):
        totals = np.exp(logs).sum(axis=1)
    wrong = ~(abs(totals - 1) <= LOG_TOTAL_TOLERANCE)
    if wrong.any():
        n = np.argmax(wrong)
        raise ValueError(
            f"after is {logs[n]} for sequence {n}; give the logs of probabilities that sum to 1"
        )
    return logs


def _count_missed(ids: Array, last: Array, first: Array, step: Any) -> Array:
    """The steps without a row between subjects' `last` earlier times and their `first` new ones."""
    grid.check_units(first, step)
    if step is None:
        raise ValueError("give from_frame a step, so that visits missed between tables are counted")

    def describe(n: int) -> str:
        return f"id {ids[n]} was last seen at time {last[n]} and continues at {first[n]}"

    strides = grid.count_steps(last, first, step)
    if not (strides >= 1).all():
        raise ValueError(
            f"{describe(int(np.argmin(strides >= 1)))}; its new rows must start a whole number of "
            f"steps of {grid.show(step)} later"
        )
    grid.check_missed(strides, step, describe)
    return strides.astype(np.int64) - 1


def _match_subjects(given: Parameters, data: Sequences, after: Resumable, old: Table) -> Stream:
    """Continue each subject by its id, over any visits that it has missed in between."""
    table, absent, k = data._tabled(), after._stream.absent, given.model.n_states
    known = Subjects(list(old.ids), old.last_times, _read_logs(after.log_next, (old.ids.size, k)))
    if absent and absent.ids:
        rest = zip(absent[1:], known[1:], strict=True)
        joined = [np.concatenate(pair) for pair in rest] if known.ids else absent[1:]
        known = Subjects(absent.ids + known.ids, *joined)
    step = old.step if after._stream.step is None else after._stream.step
    if step is None:
        step = table.step
    elif table.step is not None and not abs(table.step / step - 1) <= grid.SLACK[0]:
        raise ValueError(
            f"the step is {grid.show(table.step)}, but was {grid.show(step)}; give each table the "
            "same step"
        )
    places = {subject: place for place, subject in enumerate(known.ids)}
    found = np.fromiter((places.pop(subject, -1) for subject in table.ids), np.int64, len(data))
    start, seen = np.tile(filtering.log(given.initial), (len(data), 1)), found >= 0
    if seen.any():
        times = known.times[found[seen]], table.first_times[seen]
        missed, logs = _count_missed(table.ids[seen], *times, step), known.log_next[found[seen]]
        if missed.any():
            blanks = np.split(np.full(missed.sum(), -1, np.int8), missed.cumsum()[:-1])
            logs = filtering.log_next(given, Sequences(blanks), logs)
        start[seen] = logs
    left = list(places.values())
    return Stream(
        given, data, start, Subjects(list(places), known.times[left], known.log_next[left]), step
    )


def resume(given: Parameters, data: Sequences, after: Any) -> Stream:
    """Where `data` starts, if it follows `after`: an earlier result, logs, or None."""
    if after is None:
        return Stream(given, data, None)
    if isinstance(after, Resumable):
        old = after._stream.data._table
        if old is not None and data._table is not None:
            return _match_subjects(given, data, after, old)
        after = after.log_next
    return Stream(given, data, _read_logs(after, (len(data), given.model.n_states)))
