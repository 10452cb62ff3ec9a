"""Limits by profile likelihood: where the best fit with an entry held is just bad enough.

The search is Newton's method on the root of the deviance, as a function of the angle whose squared
sine is the entry. That is nearly a straight line, for an estimate of 0 as for one inside.
"""

import math
from typing import NamedTuple

import numpy as np

from hmrnn_core.fitting.refits import Refit, Refitter
from hmrnn_core.results import Array

LONGEST_STEP = 0.2  # in the angle. Short steps stay on the estimate's branch of the likelihood,
MOST_GROWTH = 3.0  # and so a step goes at most this many times as far out as has been followed.
EDGE_EVENTS = 1e-8  # an entry held at so few events stands for one of 0
# Newton's last step needs no refit. It is one that mends less than this share of the root,
LAST_MISS = 0.01
LAST_STEP = 0.05  # and goes less than this share of the way to the estimate or the boundary.
MOST_REFITS = 60  # for one limit; a handful is usual


def _angle(probability: float) -> float:
    return math.asin(math.sqrt(min(max(probability, 0.0), 1.0)))


class LimitSearch:
    """The search for one limit of one entry. `side` is -1 for the lower and 1 for the upper.

    It works in distances: angles from the entry's value at the `top`, towards that side.
    `error` is the entry's standard error, or 0, and `total` the expected count of its row.
    """

    def __init__(
        self, entry: int, side: int, z: float, top: Refit, error: float, total: float
    ) -> None:
        self.entry = entry
        self.side = side
        self.inner_model = top.model  # the refit furthest out that is inside the interval
        self._z = z
        self._top_objective = top.objective
        self._origin = _angle(top.model[entry])
        self._boundary = float(side > 0)
        edge = math.sqrt(EDGE_EVENTS / (1 + total))
        self._room = abs(_angle(self._boundary) - self._origin) - edge
        self._inner = 0.0
        self._outer = math.inf  # the nearest distance that is known to be outside
        self.done = self._room <= 0
        by_error = abs(_angle(top.model[entry] + side * z * error) - self._origin)
        with_states_seen = z / (2 * math.sqrt(total + 1))
        self._distance = min(max(by_error, with_states_seen), LONGEST_STEP, self._room)
        self.limit = self._boundary  # until a refit shows that the interval ends before it

    @property
    def angle(self) -> float:
        """Where to hold the entry next."""
        return self._origin + self.side * self._distance

    def _newton(self, root: float, slope: float) -> float:
        """The distance at which the root's tangent reaches z; infinite if it is not rising."""
        fall = -self.side * slope * math.sin(2 * self.angle)  # of the objective, by the distance
        if fall > 0 and root > 0:
            return self._distance + (self._z - root) * root / fall
        return math.inf

    def take(self, refit: Refit) -> None:
        """Take in the refit at `angle`, and choose the next or finish."""
        root = math.sqrt(2 * max(self._top_objective - refit.objective, 0.0))
        aim = self._newton(root, refit.slope)
        to_either_end = min(self._distance, self._room - self._distance)
        near = abs(aim - self._distance) < LAST_STEP * to_either_end
        if near and abs(root - self._z) < LAST_MISS * self._z:
            self._distance = aim
            self.limit = math.sin(self.angle) ** 2
            self.done = True
        elif root > self._z:
            self.limit = math.sin(self.angle) ** 2
            self._outer = self._distance
            self._distance = aim if self._inner < aim < self._outer else self._midway()
        else:
            self._go_on(refit.model, aim)

    def _midway(self) -> float:
        return (self._inner + self._outer) / 2

    def _go_on(self, model: Array, aim: float) -> None:
        """From a refit that is inside the interval."""
        self.inner_model = model
        self._inner = self._distance
        self.done = self._inner >= self._room
        reach = min(MOST_GROWTH * self._inner, self._inner + LONGEST_STEP)
        self._distance = min(aim, reach, self._outer, self._room)
        if self.done or self._distance == self._outer:
            # That refit came from further away, and may have ended on a lower branch. Ask again.
            self._outer = math.inf
            self.limit = self._boundary


class Profile(NamedTuple):
    """What the searches found. The arrays have a column for each entry of the model."""

    limits: Array  # lower and upper; NaN for entries that were not asked for
    extremes: Array  # the least and the most that each entry was in the refits at those limits
    highest: float  # the best objective of any refit


def find_limits(refitter: Refitter, top: Refit, entries: Array, errors: Array, z: float) -> Profile:
    """The limits of `entries`, at which the root of the deviance from the `top` is `z`."""
    limits = np.full((2, top.model.size), np.nan)
    extremes = np.array([top.model, top.model])
    highest = top.objective
    wanted = [(entry, side) for entry in entries.tolist() for side in (-1, 1)]
    for first in range(0, len(wanted), refitter.wave_size):
        searches = [
            LimitSearch(entry, side, z, top, errors[entry], refitter.totals[entry])
            for entry, side in wanted[first : first + refitter.wave_size]
        ]
        for _ in range(MOST_REFITS):
            if not (due := [search for search in searches if not search.done]):
                break
            refits = refitter.hold(
                [search.inner_model for search in due],
                [search.entry for search in due],
                np.array([search.angle for search in due]),
            )
            for search, refit in zip(due, refits, strict=True):
                search.take(refit)
                highest = max(highest, refit.objective)
                if search.done:
                    np.minimum(extremes[0], refit.model, out=extremes[0])
                    np.maximum(extremes[1], refit.model, out=extremes[1])
        for search in searches:
            limits[int(search.side > 0), search.entry] = search.limit
    return Profile(limits, extremes, highest)
