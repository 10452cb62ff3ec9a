"""Check the intervals on pbcseq: their time, their limits, and how often they cover the truth."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import hmrnn_core as hmrnn
from bench.harness.options import Options
from bench.harness.suite import Part, Suite, Table
from bench.report.figures import Cells, Figures, at_least, at_most
from bench.report.rows import OURS, Row
from bench.suites.intervals import simulation
from bench.suites.intervals.brute_force import BruteForce
from bench.timing import time_once

MOST_SECONDS = 1
MOST_MISS_PERCENT = 5  # of a limit, relative to brute force's
LEAST_COVERAGE_PERCENT = 92
NEAR_BOUNDARY = 0.02  # estimates this close to 0 or 1 are compared with brute force
BRUTE_FORCE = "brute force"
SIDES = ("lower limit", "upper limit")

COST = f"The standard errors and all 95% intervals for pbcseq with {simulation.N_STATES} states."
BOUNDARY = f"""
    The estimates within {NEAR_BOUNDARY} of 0 or 1. Brute force is scipy's SLSQP and `brentq` on a
    plain forward recursion. A miss is the larger of the two limits', relative to its distance from
    the boundary."""
COVERAGE = """
    Samples from the fitted model, with pbcseq's lengths and missed visits. Each gets a default fit,
    whose states are matched to the true ones by their emissions. A sample that gives no interval
    counts as not covered."""


def names(model: hmrnn.HMM) -> list[str]:
    return [
        f"{part}{list(at)}"
        for part in ("initial", "transition", "emission")
        for at in np.ndindex(getattr(model, part).shape)
    ]


def _fit() -> hmrnn.Fit:
    return hmrnn.fit(hmrnn.Sequences(*simulation.pbcseq()), n_states=simulation.N_STATES, seed=0)


def measure_cost(_: Options) -> Iterator[Row]:
    fits = [_fit() for _ in range(5)]  # the first may compile, and a fit keeps its intervals
    yield Row(case="pbcseq", value=min(time_once(partial(simulation.limits, f))[1] for f in fits))


def measure_boundary(_: Options) -> Iterator[Row]:
    fit = _fit()
    estimates = simulation.values(fit.model)
    found = simulation.limits(fit)
    brute_force = BruteForce(simulation.pbcseq()[0], fit.model.n_states, estimates)
    for entry, name in enumerate(names(fit.model)):
        boundary = round(estimates[entry])
        if abs(estimates[entry] - boundary) > NEAR_BOUNDARY:
            continue
        ours = found[:, entry]
        theirs = np.array([brute_force.limit(entry, side) for side in (-1, 1)])
        miss = (abs(ours - theirs) / np.maximum(abs(theirs - boundary), 1e-12)).max()
        row = Row(case=name)
        yield row.holding("estimate", estimates[entry], "probability")
        yield row.holding("miss", miss, "share")
        for variant, limits in ((OURS, ours), (BRUTE_FORCE, theirs)):
            for side, limit in zip(SIDES, limits, strict=True):
                yield row.by(variant).holding(side, limit, "probability")


def coverage(truth: hmrnn.HMM, limits: np.ndarray, seed: int) -> Iterator[Row]:
    """`limits` is by simulation, side and entry."""
    for name, value, (low, high) in zip(
        names(truth), simulation.values(truth), limits.T, strict=True
    ):
        row = Row(case=f"{name}, seed {seed}")
        yield row.holding("truth", value, "probability")
        yield row.holding("samples", low.size, "count")
        yield row.holding("intervals", np.sum(low <= high), "count")
        yield row.holding("too high", np.mean(low > value), "share")
        yield row.holding("too low", np.mean(high < value), "share")
        yield row.holding("coverage", np.mean((low <= value) & (value <= high)), "share")


def measure_coverage(options: Options) -> Iterator[Row]:
    truth = _fit().model
    seed = options.seed_or(0)
    limits = simulation.simulate(truth, *simulation.pbcseq(), options.simulations, seed)
    return coverage(truth, limits, seed)


def cost_lines(case: Figures) -> Iterator[Cells]:
    yield {"Time": case.show(), "Goal": at_most(case.value(), MOST_SECONDS, " s")}


def boundary_lines(case: Figures) -> Iterator[Cells]:
    yield {
        "Estimate": case.show(measure="estimate"),
        "Interval": " to ".join(case.show(OURS, side) for side in SIDES),
        "Brute force": " to ".join(case.show(BRUTE_FORCE, side) for side in SIDES),
        "Miss": case.show(measure="miss"),
        "Goal": at_most(100 * case.value(measure="miss"), MOST_MISS_PERCENT, "%"),
    }


def coverage_lines(case: Figures) -> Iterator[Cells]:
    goal = at_least(100 * case.value(measure="coverage"), LEAST_COVERAGE_PERCENT, "%")
    yield {row.measure.capitalize(): row.shown for row in case.rows} | {"Goal": goal}


SUITE = Suite(
    "intervals",
    "Whether a fit's confidence intervals can be trusted",
    [
        Part("cost", "Their time", COST, measure_cost, [Table(cost_lines)]),
        Part("boundary", "Near a boundary", BOUNDARY, measure_boundary, [Table(boundary_lines)]),
        Part("coverage", "Coverage", COVERAGE, measure_coverage, [Table(coverage_lines)]),
    ],
    options=("simulations", "seed"),
    distributions=("scipy",),
)
