"""Limits by profile likelihood: where the best fit with an entry held is just bad enough.

The search is Newton's method on the root of the deviance, as a function of the angle whose squared
sine is the entry. That is nearly a straight line, for an estimate of 0 as for one inside.
"""

import math
from statistics import NormalDist

import numpy as np

from hmrnn_core.fitting.uncertainty.refits import Refit, Refitter
from hmrnn_core.results import Array

LONGEST_STEP = 0.2  # in the angle. Short steps stay on the estimate's branch of the likelihood,
MOST_GROWTH = 3.0  # and so a step goes at most this many times as far out as has been followed.
EDGE_EVENTS = 1e-8  # an entry held at so few events stands for one of 0
# Newton's last step needs no refit. It is one that mends less than this share of the root,
LAST_MISS = 0.01
LAST_STEP = 0.05  # and goes less than this share of the way to the estimate or the boundary.
MOST_REFITS = 60  # for one limit; a handful is usual


def normal_quantile(level: float) -> float:
    """The z that a normal variable stays within, either way, with probability `level`."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def _angle(probability: float) -> float:
    return math.asin(math.sqrt(min(max(probability, 0.0), 1.0)))


class LimitSearch:
    """The search for one limit of one entry. `side` is -1 for the lower and 1 for the upper.

    It works in distances: angles from the entry's value at the `top`, towards that side.
    `error` is the entry's standard error, or 0, and `total` the expected count of its row.
    """

    def __init__(
        self, entry: int, side: int, level: float, top: Refit, error: float, total: float
    ) -> None:
        self.entry = entry
        self.side = side
        self.inner_model = top.model  # the refit furthest out that is inside the interval
        self.one_sided = False  # whether the other limit is known to be the boundary
        self.widened = False  # whether the limit is beyond the usual cutoff; see `_cutoff`
        self._z = z = normal_quantile(level)
        self._unmissable = -math.log1p(-level)  # expected events, of which at least one happens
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
    def at_boundary(self) -> bool:
        return self.limit == self._boundary

    @property
    def angle(self) -> float:
        """Where to hold the entry next."""
        return self._origin + self.side * self._distance

    def _cutoff(self, loss: float, slope: float) -> float:
        """The root of the deviance at which to end, judged by the profile's shape at `angle`.

        It is z, unless the interval is one-sided and the event has left next to no trace. At 95%
        it would then end where 1.92 traces are expected, though that many give none 15% of the
        time. So it goes on until 3 are missing. docs/intervals.md says how those are counted.
        """
        if not (self.one_sided and loss > 0):
            return self._z
        no_event = (math.cos(self.angle) if self.side > 0 else math.sin(self.angle)) ** 2
        missing = self.side * slope * no_event * math.log(no_event)
        return max(self._z, math.sqrt(2 * self._unmissable * loss / max(missing, loss)))

    def _newton(self, root: float, cutoff: float, slope: float) -> float:
        """The distance at which the root's tangent reaches `cutoff`; infinite if it never does."""
        fall = -self.side * slope * math.sin(2 * self.angle)  # of the objective, by the distance
        if fall > 0 and root > 0:
            return self._distance + (cutoff - root) * root / fall
        return math.inf

    def take(self, refit: Refit) -> None:
        """Take in the refit at `angle`, and choose the next or finish."""
        loss = max(self._top_objective - refit.objective, 0.0)
        root = math.sqrt(2 * loss)
        cutoff = self._cutoff(loss, refit.slope)
        self.widened = root > self._z and cutoff > self._z
        aim = self._newton(root, cutoff, refit.slope)
        to_either_end = min(self._distance, self._room - self._distance)
        near = abs(aim - self._distance) < LAST_STEP * to_either_end
        if near and abs(root - cutoff) < LAST_MISS * cutoff:
            self._distance = aim
            self.widened = cutoff > self._z
            self.limit = math.sin(self.angle) ** 2
            self.done = True
        elif root > cutoff:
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


class Profile:
    """The limits of `entries`, with losses measured from the `top`.

    Its arrays have a column for each entry of the model.
    """

    def __init__(
        self, refitter: Refitter, top: Refit, entries: Array, errors: Array, level: float
    ) -> None:
        self.limits = np.full((2, top.model.size), np.nan)  # lower and upper
        self.widened = np.zeros(top.model.size, bool)
        self.least = top.model.copy()  # that each entry was in the refits at those limits
        self.most = top.model.copy()
        self.highest = top.objective  # of any refit
        self._refitter = refitter

        def search(entry: int, side: int) -> LimitSearch:
            return LimitSearch(entry, side, level, top, errors[entry], refitter.totals[entry])

        for first in range(0, entries.size, refitter.wave_size):
            wave = entries[first : first + refitter.wave_size].tolist()
            to_nearer_end = [search(entry, -1 if top.model[entry] < 0.5 else 1) for entry in wave]
            self._finish(to_nearer_end)
            to_further_end = [search(near.entry, -near.side) for near in to_nearer_end]
            for near, far in zip(to_nearer_end, to_further_end, strict=True):
                far.one_sided = near.at_boundary
            self._finish(to_further_end)

    def _finish(self, searches: list[LimitSearch]) -> None:
        """Run the searches side by side, and note what they find."""
        for _ in range(MOST_REFITS):
            if not (due := [search for search in searches if not search.done]):
                break
            refits = self._refitter.hold(
                [search.inner_model for search in due],
                [search.entry for search in due],
                np.array([search.angle for search in due]),
            )
            for search, refit in zip(due, refits, strict=True):
                search.take(refit)
                self.highest = max(self.highest, refit.objective)
                if search.done:
                    self.least = np.minimum(self.least, refit.model)
                    self.most = np.maximum(self.most, refit.model)
        for search in searches:
            self.limits[int(search.side > 0), search.entry] = search.limit
            self.widened[search.entry] |= search.widened
