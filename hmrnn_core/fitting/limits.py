"""Each entry's confidence limits: normal where that is good, and else by profile likelihood."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hmrnn_core.fitting.problem import Problem
from hmrnn_core.fitting.profile import find_limits
from hmrnn_core.fitting.refits import Refitter
from hmrnn_core.results import Array

NORMAL, PROFILE, BINOMIAL, FIXED, NONE = "normal", "profile", "binomial", "fixed", "none"
# The most that a normal interval may reach either way, in the logit. Skew moves the limits of a
# binomial share by up to a sixth of this, relative to their distance from the estimate: 3%.
WIDEST_NORMAL = 0.2
# A profile's refit may move another entry by this share of the way to its normal limit. Were all
# of that left out of its error, its interval would be 5% too short.
LARGEST_SHIFT = 1 / 3
MOST_WORK = 5 * 10**10  # profiled entries times the work of a pass; see cpu/strategy.py


class Estimates(NamedTuple):
    """A fit's probabilities, as flat vectors."""

    values: Array
    errors: Array  # 0 if fixed, NaN if there is none
    meaningful: Array  # whether an entry is free, and at a maximum that identifies it


class Limits(NamedTuple):
    limits: Array  # lower and upper, by entry
    method: Array
    gain: float = 0.0  # of the best refit over the fit


def _z(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def normal_limits(estimates: Estimates, level: float) -> Limits:
    """Limits that are symmetric in the logit, and none where those would be poor."""
    p = estimates.values
    with np.errstate(all="ignore"):
        reach = _z(level) * estimates.errors / (p * (1 - p))
        limits = p / (p + (1 - p) * np.exp([reach, -reach]))
    fixed = estimates.errors == 0
    good = reach <= WIDEST_NORMAL
    method = np.full(p.size, NONE, object)
    method[good] = NORMAL
    method[fixed] = FIXED
    return Limits(np.select([fixed, good], [p, limits], np.nan), method)


def _widen_to_binomial(found: Limits, totals: Array, level: float) -> None:
    """Make the profiles reach at least as far as the exact limit for no events in `totals` trials.

    After no events the profile ends at 1.92 expected ones, of which none happen 15% of the time.
    """
    profiled = found.method == PROFILE
    with np.errstate(divide="ignore"):
        log_none = np.log((1 - level) / 2) / totals  # of no event in one trial, at the limit
    low, high = found.limits
    too_high = profiled & (low > np.exp(log_none))
    too_low = profiled & (high < -np.expm1(log_none))
    low[too_high] = np.exp(log_none[too_high])
    high[too_low] = -np.expm1(log_none[too_low])
    found.method[too_high | too_low] = BINOMIAL


def _check_work(problem: Problem, n_steps: int, n_entries: int) -> None:
    if n_entries > (most := MOST_WORK // problem.space.count_work(n_steps)):
        raise ValueError(
            f"{n_entries} intervals need the profile likelihood, and a fit of this size is limited "
            f"to {most}; name fewer parts, as in profile='transition', or none with profile=()"
        )


def best_limits(
    problem: Problem, estimates: Estimates, allowed: Array, level: float, unit: float, n_steps: int
) -> Limits:
    """Normal limits, and in place of the poor ones that are `allowed`, those of the profile."""
    found = normal_limits(estimates, level)
    poor = allowed & (found.method == NONE)
    if not poor.any():
        return found
    _check_work(problem, n_steps, int(poor.sum()))
    refitter = Refitter(problem, estimates.values, unit)
    top = refitter.top()
    errors = np.nan_to_num(estimates.errors)
    first = find_limits(refitter, top, np.flatnonzero(poor), errors, _z(level))
    # An entry that hangs on a poorly known one shares its skew, or was spared its uncertainty.
    p, limits = estimates.values, found.limits
    shifted = allowed & (abs(first.extremes - p) > LARGEST_SHIFT * abs(limits - p)).any(0)
    second = find_limits(refitter, top, np.flatnonzero(shifted), errors, _z(level))
    limits[:, poor] = first.limits[:, poor]
    limits[:, shifted] = second.limits[:, shifted]
    found.method[poor | shifted] = PROFILE
    np.minimum(limits[0], p, out=limits[0])  # the top may not be the estimate
    np.maximum(limits[1], p, out=limits[1])
    _widen_to_binomial(found, refitter.totals, level)
    return found._replace(gain=max(first.highest, second.highest) - refitter.estimate.objective)
