"""Each entry's confidence limits: normal where that is good, and else by profile likelihood."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.uncertainty.profile import Profile, normal_quantile
from hmrnn_core.fitting.uncertainty.refits import Refitter
from hmrnn_core.results import Array

NORMAL = "normal"
PROFILE = "profile"
WIDENED = "widened"
FIXED = "fixed"
NONE = "none"
# The most that a normal interval may reach either way, in the logit. Skew moves the limits of a
# binomial share by up to a sixth of this, relative to their distance from the estimate: 3%.
WIDEST_NORMAL = 0.2
# A profile's refit may move another entry by this share of the way to its normal limit. Were all
# of that left out of its error, its interval would be 5% too short.
LARGEST_SHIFT = 1 / 3
MOST_WORK = 5 * 10**10  # profiled entries times the work of a pass; see engine/cpu/strategy.py


class Estimates(NamedTuple):
    """A fit's probabilities, as flat vectors."""

    values: Array
    errors: Array  # 0 if fixed, NaN if there is none
    meaningful: Array  # whether an entry is free, and at a maximum that identifies it


class Limits(NamedTuple):
    limits: Array  # lower and upper, by entry
    method: Array
    gain: float = 0.0  # of the best refit over the fit


def normal_limits(estimates: Estimates, level: float) -> Limits:
    """Limits that are symmetric in the logit, and none where those would be poor."""
    p = estimates.values
    with np.errstate(all="ignore"):
        reach = normal_quantile(level) * estimates.errors / (p * (1 - p))
        limits = p / (p + (1 - p) * np.exp([reach, -reach]))
    fixed = estimates.errors == 0
    good = reach <= WIDEST_NORMAL
    method = np.full(p.size, NONE, object)
    method[good] = NORMAL
    method[fixed] = FIXED
    return Limits(np.select([fixed, good], [p, limits], np.nan), method)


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
    first = Profile(refitter, top, np.flatnonzero(poor), errors, level)
    # An entry that hangs on a poorly known one shares its skew, or was spared its uncertainty.
    p = estimates.values
    limits = found.limits
    shifts = np.array([p - first.least, first.most - p])
    shifted = allowed & (shifts > LARGEST_SHIFT * abs(limits - p)).any(0)
    second = Profile(refitter, top, np.flatnonzero(shifted), errors, level)
    limits[:, poor] = first.limits[:, poor]
    limits[:, shifted] = second.limits[:, shifted]
    found.method[poor | shifted] = PROFILE
    found.method[first.widened | second.widened] = WIDENED
    np.minimum(limits[0], p, out=limits[0])  # the top may not be the estimate
    np.maximum(limits[1], p, out=limits[1])
    return found._replace(gain=max(first.highest, second.highest) - refitter.estimate.objective)
