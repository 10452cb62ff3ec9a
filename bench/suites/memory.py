"""The peak memory of `expected_counts` on one long sequence, beyond its input (Linux)."""

from collections.abc import Iterator

import numpy as np

import hmrnn_core as hmrnn
from bench import workloads
from bench.harness.answers import WrongAnswerError
from bench.harness.isolation import fresh_process
from bench.harness.options import Options
from bench.harness.resident import peak_growth
from bench.harness.suite import Part, Suite, Table
from bench.report.figures import Cells, Figures, at_most
from bench.report.rows import Row
from bench.workloads import Problem, Workload

N_STATES = 4
LIMIT_MB = 200
# Long enough to load the kernels for long sequences, too short to leave much scratch behind.
WARM_UP_STEPS = 200_000

METHOD = f"""
    The resident peak of `expected_counts` on one sequence with K={N_STATES}, beyond its input, in a
    fresh process with the kernels loaded."""


def dense(n_steps: int) -> Problem:
    return Workload("dense", N_STATES, N_STATES, 1, n_steps).draw("float64")


def revival(n_steps: int) -> Problem:
    return workloads.revival(N_STATES, 1, n_steps)


CASES = {"dense model": dense, "exact fallback": revival}


def peak_megabytes(case: str, n_steps: int, *, packed: bool) -> float:
    """Beyond the input, which is a `Sequences` if `packed` and otherwise an array."""
    warm_up = CASES[case](min(n_steps, WARM_UP_STEPS))
    model = hmrnn.HMM(*warm_up.parameters)
    model.expected_counts(warm_up.observations)

    observations = CASES[case](n_steps).observations
    data = hmrnn.Sequences(observations) if packed else observations
    counts, growth = peak_growth(lambda: model.expected_counts(data))

    visits = counts.emission.sum(axis=1) / n_steps
    if not np.isclose(visits.sum(), 1) or (CASES[case] is revival and visits[0] < 0.99):
        raise WrongAnswerError(f"{case}: the states' shares of the steps are {visits}")
    return growth / 1e6


def measure(options: Options) -> Iterator[Row]:
    for case in CASES:
        for call, packed in (("given a Sequences", True), ("given an array", False)):
            with fresh_process() as process:
                peak = process.submit(peak_megabytes, case, options.steps, packed=packed).result()
            row = Row(case=f"{case}, {options.steps:,} steps", call=call)
            yield row.holding("memory", peak, "MB")


def lines(case: Figures) -> Iterator[Cells]:
    yield {
        "Memory": case.show(measure="memory"),
        "Goal": at_most(case.value(measure="memory"), LIMIT_MB, " MB"),
    }


SUITE = Suite(
    "memory",
    "The memory of a pass over a long sequence",
    [Part("memory", "Peak memory", METHOD, measure, [Table(lines)])],
    options=("steps",),
)
