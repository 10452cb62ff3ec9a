"""Standard errors from the observed information. docs/derivation.md has the formulas."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from hmrnn_core.fitting.objective.preparation import steps_of
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.objective.space import Space, flatten
from hmrnn_core.fitting.options import PARTS, read_parts
from hmrnn_core.fitting.uncertainty.curvature import Curvature
from hmrnn_core.fitting.uncertainty.intervals import IntervalFinder, Intervals
from hmrnn_core.fitting.uncertainty.limits import Estimates
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import Array

ESTIMATED = "estimated"
FIXED = "fixed"
BOUNDARY = "boundary"
UNIDENTIFIED = "not identifiable"
UNSETTLED = "not at a maximum"
BOUNDARY_COUNT = 0.01  # an event expected to have happened less often has the estimate 0
LEAST_INFORMATION = 1e-9  # as a share of what seeing the states would give; rounding is below it
SETTLED_GAIN = 5e-4  # while an update gains more, a lack of curvature says nothing of the top
MOST_ESTIMATES = 4096


@dataclass(frozen=True, eq=False)
class StandardErrors:
    """A standard error for each probability of `model`: 0 if it is fixed, NaN if there is none.

    `status` has, for each part, an array that says which and why. `notes` says so in words.
    """

    model: HMM
    initial: Array
    transition: Array
    emission: Array
    status: dict[str, Array]
    notes: tuple[str, ...]
    interval_finder: IntervalFinder = field(repr=False)  # for the library's own use

    @property
    def identifiable(self) -> bool:
        return not any((status == UNIDENTIFIED).any() for status in self.status.values())

    def intervals(self, level: float = 0.95, *, profile: str | Iterable[str] = PARTS) -> Intervals:
        """For each part, its lower and upper limits on a first axis; NaN where there are none.

        Where the normal approximation is poor, they come from the profile likelihood, which takes
        refits. That is done for the parts named in `profile`; in the others, such limits are NaN.
        The result's `method` says which way each was found.
        """
        if not 0 < level < 1:
            raise ValueError(f"level is {level}; use a number between 0 and 1, such as 0.95")
        return self.interval_finder(float(level), frozenset(read_parts(profile, "profile")))

    def __repr__(self) -> str:
        return "\n".join([*(f"{part}:\n{getattr(self, part)}" for part in PARTS), *self.notes])


def _list(space: Space, chosen: Array) -> str:
    names = [
        f"{part}[{', '.join(map(str, at))}]"
        for part, mask in space.named(chosen).items()
        for at in np.argwhere(mask)[:7]
    ]
    return ", ".join(names[:6]) + f" and {chosen.sum() - 6} more" * (len(names) > 6)


def _information(problem: Problem, p: Array, inside: Array, units: Array) -> Array:
    """Minus the Hessian of the objective, for the entries `inside`, each measured in its unit."""
    with problem.communicator.together():
        curvature = Curvature(problem, p)
        rows = []
    for entry, unit in zip(np.flatnonzero(inside), units, strict=True):
        change = np.zeros(p.size)
        change[entry] = unit
        bend = curvature(change)
        bend[entry] -= problem.space.prior[entry] * unit / p[entry]
        rows.append(-bend[inside] * units / p[inside])
    return (np.array(rows) + np.array(rows).T) / 2


def _invert(
    problem: Problem, p: Array, counts: Array, inside: Array, unit: float
) -> tuple[Array, str, Array]:
    """The errors of the entries `inside`; or why there are none, and the entries at fault."""
    space = problem.space
    share, total = (space.row_sums(each * inside)[inside] for each in (p, counts))
    units = np.sqrt(p[inside] / total)
    roots = np.sqrt(p[inside] / share)
    # In these units, seeing the states would give the identity. Rows must keep their sums.
    rows = np.repeat(np.arange(space.row_sizes.size), space.row_sizes)[inside]
    across = np.outer(roots, roots) * (rows[:, None] == rows)
    along = np.eye(rows.size) - across
    values, vectors = np.linalg.eigh(
        along @ _information(problem, p, inside, units) @ along + across
    )
    # Along a ridge the curvature is only as near 0 as the fit is to the top.
    pull = counts[inside] / total / roots - roots
    flat = values < max(LEAST_INFORMATION, 3 * abs(pull).max())
    newton = vectors[:, ~flat].T @ (pull * np.sqrt(total))
    far = (newton**2 / values[~flat]).sum() > 1  # the top is over a standard error away
    rising = (pull**2 * total).sum() / 2 > SETTLED_GAIN * unit
    twins = len({row.tobytes() for row in space.parts(p)[2]}) < space.n_states
    saddle = values[0] < -10 * max(LEAST_INFORMATION, 3 * abs(pull).max())
    if (far or saddle or (rising and flat.any())) and not (twins and flat.any()):
        return units, UNSETTLED, np.ones(rows.size, bool)
    if flat.any():
        return units, UNIDENTIFIED, (vectors[:, flat] ** 2).sum(1) > 1e-3
    variances = (vectors**2 / values).sum(1) - across.diagonal()
    return units * np.sqrt(variances.clip(0)), ESTIMATED, np.zeros(rows.size, bool)


def _find_stride(problem: Problem) -> int:
    """The greatest common divisor of the steps from an observation to its sequence's next."""
    seen = np.flatnonzero(steps_of(problem.data))
    owners = np.searchsorted(problem.data.batch.offsets, seen, side="right")
    own = np.gcd.reduce(np.diff(seen)[np.diff(owners) == 0])
    return int(np.gcd.reduce(problem.communicator.all_gather(own)))


def standard_errors(problem: Problem, model: HMM, converged: bool, unit: float) -> StandardErrors:
    space = problem.space
    p = flatten(model.arrays)
    counts = (problem.evaluate(p)[1] + space.prior) * space.free
    totals = space.row_sums(counts)
    free = (space.free > 0) & (space.row_sums(space.free) > 1)
    unvisited = free & (totals < BOUNDARY_COUNT * unit)
    inside = free & (counts >= BOUNDARY_COUNT * unit)
    inside &= space.row_sums(1.0 * inside) > 1
    boundary = free & ~inside & ~unvisited
    if inside.sum() > MOST_ESTIMATES:
        raise ValueError(
            f"standard errors are limited to {MOST_ESTIMATES} probabilities, and this fit has "
            f"{inside.sum()}; use summary(standard_errors=False)"
        )
    errors = np.where(free, np.nan, 0)
    status = np.full(p.size, FIXED, object)
    notes = []
    status[boundary] = BOUNDARY
    status[unvisited] = UNIDENTIFIED
    if boundary.any():
        notes.append(
            f"On the boundary, and held there for the others' errors: {_list(space, boundary)}."
        )
    if unvisited.any():
        notes.append(f"Not identifiable, as the data never visits them: {_list(space, unvisited)}.")
    meaningful = inside | boundary
    if inside.any():
        found, verdict, at_fault = _invert(problem, p, counts, inside, unit)
        errors[inside] = found if verdict == ESTIMATED else np.nan
        status[inside] = verdict
        meaningful &= verdict == ESTIMATED
        inside[inside] = at_fault
        if verdict == UNSETTLED:
            notes.append(
                "The fit is not at a maximum, so it has no standard errors; fit further, or from "
                "other starts."
            )
        elif verdict == UNIDENTIFIED:
            notes.append(
                "The model is not identifiable here, so it has no standard errors: the likelihood "
                f"does not fall as these change together: {_list(space, inside)}."
            )
    if space.parts(free)[1].any() and (stride := _find_stride(problem)) > 1:
        notes.append(
            f"Observations are always a multiple of {stride} steps apart, so the data shows only "
            f"transition to the power {stride}, which may have other roots; use a longer step."
        )
    if not converged:
        notes.append("The fit did not converge, so its estimates may not be the maximum's.")
    if space.prior.any():
        notes.append("The errors include the curvature of the pseudo-counts' prior.")
    finder = IntervalFinder(problem, Estimates(p, errors.copy(), meaningful), unit)
    return StandardErrors(model, *space.parts(errors), space.named(status), tuple(notes), finder)
