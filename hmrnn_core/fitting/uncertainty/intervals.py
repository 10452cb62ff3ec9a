"""A fit's confidence intervals, whether it is one process's or a group's."""

import warnings

import numpy as np

from hmrnn_core.fitting.objective import lumping
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.objective.space import Space, flatten
from hmrnn_core.fitting.search.multistart import SAME_VALUE
from hmrnn_core.fitting.uncertainty.limits import Estimates, Limits, best_limits, normal_limits
from hmrnn_core.results import Array


class Intervals(dict[str, Array]):
    """For each part, its lower and upper limits on a first axis; NaN where there are none.

    `method` has, for each part, an array of "normal", "profile", "widened", "fixed" or "none".
    """

    method: dict[str, Array]


def _find_lumped(
    problem: Problem,
    lumps: lumping.Lumping,
    estimates: Estimates,
    allowed: Array,
    level: float,
    unit: float,
) -> Limits:
    """`best_limits`, with the symbols that never occur as one.

    Each can take all that they have together, or none, so it has their upper limit and 0.
    """
    whole = problem.space
    unseen = np.ones(whole.n_symbols, bool)
    unseen[lumps.used] = False

    def lump(flat: Array, combine: np.ufunc) -> Array:
        *chain, emission = whole.parts(flat)
        rest = combine.reduce(emission[:, unseen], axis=1)
        return flatten([*chain, np.column_stack([emission[:, lumps.used], rest])])

    space = Space(whole.n_states, lumps.used.size + 1, None, None, [], None)
    space.free[:] = lump(whole.free, np.maximum)
    space.prior[:] = lump(whole.prior, np.add)
    lumped = Problem(space, lumps.data, "cpu", problem.communicator)
    lumped.engine = problem.engine
    few = Estimates(
        lump(estimates.values, np.add),
        lump(estimates.errors, np.add),
        lump(estimates.meaningful, np.maximum) > 0,
    )
    found = best_limits(
        lumped, few, lump(allowed, np.maximum) > 0, level, unit, _count_steps(lumped)
    )
    columns = np.full(whole.n_symbols, lumps.used.size)
    columns[lumps.used] = np.arange(lumps.used.size)
    *chain, emission = space.parts(np.arange(space.size))
    sources = flatten([*chain, emission[:, columns]]).astype(int)
    limits, method, _ = normal_limits(estimates, level)
    limits[:, allowed] = found.limits[:, sources[allowed]]
    method[allowed] = found.method[sources[allowed]]
    whole.parts(limits[0])[2][whole.parts(allowed)[2] & unseen] = 0
    return Limits(limits, method, found.gain)


def _count_steps(problem: Problem) -> int:
    return sum(problem.communicator.all_gather(int(problem.data.lengths.sum())))


class IntervalFinder:
    """Finds a fit's intervals, and keeps those that took refits.

    A pickle leaves out `problem`, so that sharing results does not share the data.
    """

    def __init__(self, problem: Problem, estimates: Estimates, unit: float) -> None:
        self.problem: Problem | None = problem
        self._space = problem.space
        self._estimates = estimates
        self._unit = unit
        self._kept: dict[tuple[float, frozenset[str]], Limits] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "problem": None}

    def _refit(self, problem: Problem, allowed: Array, level: float) -> Limits:
        """Rank 0 alone decides: the others' numbers may differ in the last bits."""
        space = problem.space
        communicator = problem.communicator
        if communicator.size == 1:
            lumps = lumping.find(problem.data, space.n_states, space.n_symbols, None)
            # A pseudo-count tells one unseen symbol from another.
            if lumps and not np.delete(space.parts(space.prior)[2], lumps.used, axis=1).any():
                return _find_lumped(problem, lumps, self._estimates, allowed, level, self._unit)
        n_steps = _count_steps(problem)
        found = None
        if communicator.rank == 0:
            with communicator.leading(space.size):
                found = best_limits(problem, self._estimates, allowed, level, self._unit, n_steps)
        else:
            communicator.follow(space.size, problem.evaluate)
        shared: Limits = communicator.from_leader(found)
        return shared

    def _limits(self, level: float, parts: frozenset[str]) -> Limits:
        if not parts:
            return normal_limits(self._estimates, level)
        if (level, parts) not in self._kept:
            if self.problem is None:
                raise ValueError(
                    "these standard errors are a copy, without the data that intervals need; call "
                    f"intervals({level}) before copying or saving them, or save the whole fit"
                )
            allowed = self._estimates.meaningful.copy()
            for part, mask in self._space.named(allowed).items():
                mask &= part in parts
            self.problem.communicator.require_equal({"level": level, "profile": sorted(parts)})
            self._kept[level, parts] = self._refit(self.problem, allowed, level)
        return self._kept[level, parts]

    def __call__(self, level: float, parts: frozenset[str]) -> Intervals:
        """The intervals at `level`, with refits for those of `parts` that need them."""
        found = self._limits(level, parts)
        if found.gain > SAME_VALUE * self._unit:
            warnings.warn(
                f"a refit for the intervals ended {found.gain:.3g} above the fit, so that is not "
                "the maximum; fit again with more restarts, or to a smaller tolerance",
                stacklevel=3,
            )
        intervals = Intervals(self._space.named(found.limits.copy()))
        intervals.method = self._space.named(found.method.copy())
        return intervals
