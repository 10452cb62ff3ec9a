"""Check the intervals on pbcseq: their time, their limits, and how often they cover the truth."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import hmrnn_core as hmrnn
from bench import machine, markdown
from bench.adapters import NUMPY
from bench.intervals import simulation
from bench.intervals.brute_force import BruteForce
from hmrnn_core.results import Array

MOST_SECONDS = 1
MOST_MISS = 0.05  # of a limit, relative to brute force's
LEAST_COVERAGE = 0.92
NEAR_BOUNDARY = 0.02  # estimates this close to 0 or 1 are compared with brute force


def names(model: hmrnn.HMM) -> list[str]:
    return [
        f"{part}{list(at)}"
        for part in ("initial", "transition", "emission")
        for at in np.ndindex(getattr(model, part).shape)
    ]


def timing(data: hmrnn.Sequences) -> str:
    seconds = []
    for _ in range(5):  # the first may compile, and a fit keeps its intervals
        fit = hmrnn.fit(data, n_states=simulation.N_STATES, seed=0)
        start = time.perf_counter()
        fit.standard_errors().intervals()
        seconds.append(time.perf_counter() - start)
    best = min(seconds)
    verdict = markdown.verdict(f"under {MOST_SECONDS} s", best < MOST_SECONDS)
    return f"The standard errors and all intervals take {markdown.duration(best)}: {verdict}."


def against_brute_force(fit: hmrnn.Fit, symbols: Array) -> list[dict[str, str]]:
    estimates = simulation.values(fit.model)
    found = simulation.limits(fit)
    brute_force = BruteForce(symbols, fit.model.n_states, estimates)
    rows = []
    for entry, name in enumerate(names(fit.model)):
        boundary = round(estimates[entry])
        if abs(estimates[entry] - boundary) > NEAR_BOUNDARY:
            continue
        ours = found[:, entry]
        theirs = np.array([brute_force.limit(entry, side) for side in (-1, 1)])
        miss = (abs(ours - theirs) / np.maximum(abs(theirs - boundary), 1e-12)).max()
        rows.append(
            {
                "Entry": name,
                "Estimate": f"{estimates[entry]:.5f}",
                "Interval": "{:.5f} to {:.5f}".format(*ours),
                "Brute force": "{:.5f} to {:.5f}".format(*theirs),
                "Miss": markdown.verdict(f"{miss:.2%}", miss <= MOST_MISS),
            }
        )
    return rows


def coverage(truth: hmrnn.HMM, limits: Array) -> list[dict[str, str]]:
    """A row for each entry. `limits` is by simulation, side and entry."""
    rows = []
    for name, value, (low, high) in zip(
        names(truth), simulation.values(truth), limits.T, strict=True
    ):
        n_given = np.count_nonzero(low <= high)
        covered = np.mean((low <= value) & (value <= high))
        rows.append(
            {
                "Entry": name,
                "Truth": f"{value:.5f}",
                "Intervals": markdown.verdict(f"{n_given} of {low.size}", n_given == low.size),
                "Too high": f"{np.mean(low > value):.1%}",
                "Too low": f"{np.mean(high < value):.1%}",
                "Coverage": markdown.verdict(f"{covered:.1%}", covered >= LEAST_COVERAGE),
            }
        )
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.intervals", description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000, help="samples to draw and fit")
    parser.add_argument("--seed", type=int, default=0, help="of the samples and their fits")
    parser.add_argument(
        "--output", type=Path, default=markdown.RESULTS, help="folder for the tables"
    )
    options = parser.parse_args(arguments)
    if options.simulations < 1:
        parser.error("--simulations must be 1 or more")
    symbols, lengths = simulation.pbcseq()
    data = hmrnn.Sequences(symbols, lengths)
    fit = hmrnn.fit(data, n_states=simulation.N_STATES, seed=0)
    limits = simulation.simulate(fit.model, symbols, lengths, options.simulations, options.seed)
    markdown.publish(
        options.output / "intervals.md",
        "# Confidence intervals",
        f"95% intervals for pbcseq with {simulation.N_STATES} states. {timing(data)}",
        "## Near a boundary",
        "Brute force is scipy's SLSQP and `brentq` on a plain forward recursion. A miss is the "
        f"larger of the two limits', relative to its distance from the boundary; {MOST_MISS:.0%} "
        "is allowed.",
        markdown.table(against_brute_force(fit, symbols)),
        "## Coverage",
        f"{options.simulations} samples from the fitted model, with pbcseq's lengths and missed "
        f"visits and seed {options.seed}. Each gets a default fit, whose states are matched to "
        f"the true ones by their emissions. Coverage must be {LEAST_COVERAGE:.0%} or more.",
        markdown.table(coverage(fit.model, limits)),
        markdown.conditions(machine.describe((*NUMPY.distributions, "scipy"))),
    )


if __name__ == "__main__":
    main()
