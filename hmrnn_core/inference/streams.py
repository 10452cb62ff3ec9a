"""Carry each sequence's state from one call of `filter` to the next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data.sequences import Sequences, table_of
from hmrnn_core.data.steps import Step
from hmrnn_core.data.tables.table import Table
from hmrnn_core.data.values import as_numbers
from hmrnn_core.inference import continuation, filtering
from hmrnn_core.inference.calls import Parameters, log
from hmrnn_core.inference.continuation import Known
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array, PerStep, read_only_copy

LOG_TOTAL_TOLERANCE = 1e-5  # wider than that of a model's rows, one of which has been applied


class Stream(NamedTuple):
    """What a call began with. It holds no earlier call, so a long stream does not pile up."""

    parameters: Parameters
    data: Sequences
    start: Array | None
    absent: Known | None = None  # in earlier tables, but not in this one
    step: Step | None = None  # of the earlier tables


class Resumable:
    """The fields of a `Filtered`, in a form that a later call can continue from.

    `stream`, and `raw_log_next` of which `log_next` is a copy, are for the library's own use.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.log_likelihood, self.filtered = filtering.filter_from(*stream[:3])

    def __iter__(self) -> Iterator[PerStep]:
        return iter((self.log_likelihood, self.predicted, self.filtered))

    def __repr__(self) -> str:
        return f"<Filtered states of {self.stream.data!r}>"

    @lazy_property
    def predicted(self) -> PerStep:
        """These take a sweep and an array of their own, so they wait until they are asked for."""
        return filtering.filter_from(*self.stream[:3], predicted=True)[1]

    @lazy_property
    def raw_log_next(self) -> Array:
        return filtering.log_next(*self.stream[:3])

    @lazy_property
    def log_next(self) -> Array:
        """The log-probabilities of the state after each sequence's last step: (N, K), float64."""
        return read_only_copy(self.raw_log_next)


After = Resumable | ArrayLike | None  # an earlier result, or its `log_next`


def _read_logs(after: object, shape: tuple[int, int]) -> Array:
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


def _match_subjects(
    given: Parameters, data: Sequences, after: Resumable, old: Table, model_step: Step | None
) -> Stream:
    """Continue each subject by its id, over any visits that it has missed in between."""
    table = table_of(data)
    continuation.check_same_layout(old, table)
    step = continuation.common_step(after.stream.step, old.step, table.step, model_step)
    logs = _read_logs(after.raw_log_next, (old.subjects.ids.size, len(given.chain.initial)))
    known = Known(list(old.subjects.ids), old.last_times, logs)
    if after.stream.absent:
        known = after.stream.absent.joined(known)
    found = continuation.find_subjects(known, table)
    seen = found >= 0
    start = np.tile(log(given.chain.initial), (len(data), 1))
    if seen.any():
        returning = known.take(found[seen])
        first_times = None if table.first_times is None else table.first_times.take(seen)
        missed = continuation.count_missed(returning, first_times, step)
        logs = returning.log_next
        if missed.any():
            blanks = np.split(np.full(missed.sum(), -1, np.int8), missed.cumsum()[:-1])
            logs = filtering.log_next(given, Sequences(blanks), logs)
        start[seen] = logs
    absent = known.take(np.delete(np.arange(len(known.ids)), found[seen]))
    return Stream(given, data, start, absent, step)


def resume(given: Parameters, data: Sequences, after: After, model_step: Step | None) -> Stream:
    """Where `data` starts, if it follows `after`: an earlier result, logs, or None."""
    if after is None:
        return Stream(given, data, None)
    if isinstance(after, Resumable):
        old = after.stream.data.table
        if old is not None and data.table is not None:
            return _match_subjects(given, data, after, old, model_step)
        after = after.raw_log_next
    return Stream(given, data, _read_logs(after, (len(data), len(given.chain.initial))))
