"""Passes on chains with zeros: on their own data, and on data that needs the exact redo."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bench import answers
from bench.adapters import NUMPY, OTHERS
from bench.isolation import fresh_process
from bench.measure import Row, check_and_time, outcome_in, warm_up
from bench.surface import ours
from bench.surface.cases import Case
from bench.timing import time_call
from bench.verdicts import Line, at_least, at_most, time_ratio
from bench.workloads import Workload, revival

LEFT_TO_RIGHT_LIMIT, REDO_GOAL = 1.5, 3
LEFT_TO_RIGHT_SHAPES = [
    Workload("", n_states, n_symbols, *size)
    for n_states, n_symbols, n_steps in (
        (4, 4, 10**6),
        (8, 16, 10**6),
        (20, 30, 10**5),
        (64, 256, 10**5),
    )
    for size in ((256, 600), (4, n_steps // 4), (1, n_steps))
]
# Small enough to run hmmlearn's log mode on the whole, whose answer is then the reference.
REDO_SHAPES = [
    Workload("", n_states, n_states, *size)
    for n_states, n_sequences in ((2, 64), (4, 32), (8, 16), (20, 8), (64, 2))
    for size in ((n_sequences, 2000), (1, 2000 * min(n_sequences, 10)))
]


def _size(shape: Workload) -> dict[str, str]:
    return {"K": str(shape.n_states), "N x T": f"{shape.n_sequences:,} x {shape.n_steps:,}"}


def left_to_right(
    shapes: Sequence[Workload], dtypes: Sequence[str], seed: int, seconds: float
) -> Iterator[Line]:
    with fresh_process() as process:
        for dtype in dtypes:
            for shape in shapes:
                sizes = shape.n_states, shape.n_symbols, shape.n_sequences, shape.n_steps
                case = Case(*sizes, dtype, seed=seed)
                dense, ordered = (
                    process.submit(ours.measure, each, ["counts"], seconds).result()["counts"]
                    for each in (case, replace(case, chain="left-to-right"))
                )
                yield time_ratio(
                    _size(shape) | {"dtype": dtype},
                    ("Left-to-right", ordered),
                    ("Dense", dense),
                    partial(at_most, limit=LEFT_TO_RIGHT_LIMIT),
                )


def _log_mode(shape: Workload, seconds: float) -> Row:
    problem = revival(shape.n_states, shape.n_sequences, shape.n_steps)
    adapter = OTHERS["hmmlearn"]._replace(function="prepare_counts")
    ready = warm_up(adapter, problem, implementation="log")
    if np.isclose(answers.reference(problem)[0], ready.answer[0]):
        raise ValueError("plain scaling gets this right; use longer sequences")
    # Its transition counts share the rounding of the log-likelihood: 3e-8 after 20,000 steps.
    total, started, moved, emitted = ready.answer
    answer = total, started, moved * shape.n_sequences * (shape.n_steps - 1) / moved.sum(), emitted
    return {"status": "ok", "best_s": time_call(ready.run, seconds).best_s, "answer": answer}


def _redo(shape: Workload, theirs: Row, seconds: float) -> Row:
    problem = revival(shape.n_states, shape.n_sequences, shape.n_steps)
    return check_and_time(warm_up(NUMPY, problem), "float64", theirs["answer"], seconds)


def exact_redo(shapes: Sequence[Workload], seconds: float) -> Iterator[Line]:
    with fresh_process() as their_process, fresh_process() as our_process:
        for shape in shapes:
            mine = theirs = outcome_in(their_process, _log_mode, shape, seconds)
            if theirs["status"] == "ok":
                mine = outcome_in(our_process, _redo, shape, theirs, seconds)
            yield time_ratio(
                _size(shape),
                ("hmmlearn", theirs),
                ("hmrnn", mine),
                partial(at_least, goal=REDO_GOAL),
            )
