"""Passes on chains with zeros: on their own data, and on data that needs the exact fallback."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from bench.adapters import NUMPY, OTHERS
from bench.harness import answers
from bench.harness.isolation import fresh_process
from bench.harness.measure import check_and_time, warm_up
from bench.harness.options import Options
from bench.harness.outcomes import Outcome, outcome_in, timed
from bench.harness.suite import Part, Table
from bench.report.figures import Cells, Figures, at_least, at_most
from bench.report.rows import Row
from bench.suites.surface import drawn, ours
from bench.suites.surface.cases import Case
from bench.workloads import Workload, revival

LEFT_TO_RIGHT_LIMIT = 1.5
FALLBACK_GOAL = 3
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
FALLBACK_SHAPES = [
    Workload("", n_states, n_states, *size)
    for n_states, n_sequences in ((2, 64), (4, 32), (8, 16), (20, 8), (64, 2))
    for size in ((n_sequences, 2000), (1, 2000 * min(n_sequences, 10)))
]

LEFT_TO_RIGHT_METHOD = "A pass of a left-to-right model and of a dense one, each on its own data."
FALLBACK_METHOD = """
    A pass over sequences that plain scaling all gets wrong. hmmlearn's log mode runs on the same
    input and supplies the answer, with its transition counts scaled to their known total."""


def measure_left_to_right(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(drawn.SECONDS)
    with fresh_process() as process:
        for dtype, shape in product(options.dtype, options.shape or LEFT_TO_RIGHT_SHAPES):
            sizes = shape.n_states, shape.n_symbols, shape.n_sequences, shape.n_steps
            for chain in ("dense", "left-to-right"):
                case = Case(*sizes, dtype, chain, seed=options.seed_or(drawn.SEED))
                outcomes = process.submit(ours.measure, case, ["counts"], seconds).result()
                row = Row(case=str(shape), dtype=dtype, variant=f"hmrnn, {chain}")
                yield row.timing(outcomes["counts"])


def _log_mode(shape: Workload, seconds: float) -> Outcome:
    problem = revival(shape.n_states, shape.n_sequences, shape.n_steps)
    adapter = OTHERS["hmmlearn"]._replace(function="prepare_counts")
    ready = warm_up(adapter, problem, implementation="log")
    if np.isclose(answers.reference(problem)[0], ready.answer[0]):
        raise ValueError("plain scaling gets this right; use longer sequences")
    # Its transition counts share the rounding of the log-likelihood: 3e-8 after 20,000 steps.
    total, started, moved, emitted = ready.answer
    answer = total, started, moved * shape.n_sequences * (shape.n_steps - 1) / moved.sum(), emitted
    return timed(ready.run, seconds) | {"answer": answer}


def _fallback(shape: Workload, theirs: Outcome, seconds: float) -> Outcome:
    problem = revival(shape.n_states, shape.n_sequences, shape.n_steps)
    return check_and_time(warm_up(NUMPY, problem), "float64", theirs["answer"], seconds)


def measure_fallback(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(drawn.SECONDS)
    with fresh_process() as their_process, fresh_process() as our_process:
        for shape in options.shape or FALLBACK_SHAPES:
            row = Row(case=str(replace(shape, n_symbols=shape.n_states)))
            theirs = outcome_in(their_process, _log_mode, shape, seconds)
            yield row.by("hmmlearn").timing(theirs)
            if theirs["status"] == "ok":
                yield row.timing(outcome_in(our_process, _fallback, shape, theirs, seconds))


def left_to_right_lines(case: Figures) -> Iterator[Cells]:
    variants = "hmrnn, left-to-right", "hmrnn, dense"
    goal = at_most(case.ratio(*variants), LEFT_TO_RIGHT_LIMIT)
    yield case.side_by_side(*variants) | {"Goal": goal}


def fallback_lines(case: Figures) -> Iterator[Cells]:
    yield case.side_by_side("hmmlearn") | {"Goal": at_least(case.ratio("hmmlearn"), FALLBACK_GOAL)}


LEFT_TO_RIGHT = Part(
    "left-to-right",
    "Left-to-right chains",
    LEFT_TO_RIGHT_METHOD,
    measure_left_to_right,
    [Table(left_to_right_lines)],
)
FALLBACK = Part(
    "fallback", "The exact fallback", FALLBACK_METHOD, measure_fallback, [Table(fallback_lines)]
)
