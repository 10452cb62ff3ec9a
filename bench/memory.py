"""Measure the peak memory of `expected_counts` on one long sequence, beyond its input (Linux)."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import hmrnn_core as hmrnn
from bench import machine, markdown, workloads
from bench.adapters import NUMPY
from bench.isolation import fresh_process
from bench.resident import peak_growth
from bench.workloads import Problem, Workload

N_STATES = 4
LIMIT_MB = 200
# Long enough to load the kernels for long sequences, too short to leave much scratch behind.
WARM_UP_STEPS = 200_000


def dense(n_steps: int) -> Problem:
    return Workload("dense", N_STATES, N_STATES, 1, n_steps).draw("float64")


def revival(n_steps: int) -> Problem:
    return workloads.revival(N_STATES, 1, n_steps)


CASES = {"dense model": dense, "exact redo": revival}


def measure(case: str, n_steps: int, *, packed: bool) -> float:
    """Megabytes beyond the input, which is a `Sequences` if `packed` and otherwise an array."""
    warm_up = CASES[case](min(n_steps, WARM_UP_STEPS))
    model = hmrnn.HMM(*warm_up.parameters)
    model.expected_counts(warm_up.observations)

    observations = CASES[case](n_steps).observations
    data = hmrnn.Sequences(observations) if packed else observations
    counts, growth = peak_growth(lambda: model.expected_counts(data))

    visits = counts.emission.sum(axis=1) / n_steps
    if not np.isclose(visits.sum(), 1) or (CASES[case] is revival and visits[0] < 0.99):
        raise RuntimeError(f"{case}: wrong answer, with the states' shares of the steps {visits}")
    return growth / 1e6


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.memory", description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument(
        "--output", type=Path, default=markdown.RESULTS, help="folder for the table"
    )
    options = parser.parse_args(arguments)

    lines = []
    for case in CASES:
        line = {"Case": case}
        for title, packed in (("Given a Sequences", True), ("Given an array", False)):
            with fresh_process() as process:
                peak = process.submit(measure, case, options.steps, packed=packed).result()
            line[title] = markdown.verdict(f"{peak:.0f} MB", peak < LIMIT_MB)
        lines.append(line)
    markdown.publish(
        options.output / "memory.md",
        "# Peak memory of one pass, beyond its input",
        f"`expected_counts` on one sequence of {options.steps:,} steps, K={N_STATES}, float64, in "
        f"a fresh process with the kernels loaded. The limit is {LIMIT_MB} MB.",
        markdown.table(lines),
        markdown.conditions(machine.describe(NUMPY.distributions)),
    )


if __name__ == "__main__":
    main()
