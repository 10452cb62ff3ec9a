"""Fit again from near a maximum, with one probability held: a point of its profile likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.search.drivers import Driver, new_runs
from hmrnn_core.kernels.optimize.runs import PAIRS, POINT, RULES, RUNNING, RunArrays
from hmrnn_core.results import Array

TOLERANCE = 1e-5  # on the gain of an update; a limit needs the likelihood to about 0.01
MOST_UPDATES = 10_000
N_VECTORS = PAIRS + 2 * 16
PASSES_A_ROUND = 32  # after which the runs that are left are spread over lanes and threads anew
# An entry at 0 stays there under every update. So a refit starts each at this many events or more,
LEAST_EVENTS = 0.1
MOST_LIFTED = 0.01  # as long as that takes no more than this share of its row.
WAVE_BYTES = 2**28


class Refit(NamedTuple):
    """Where a refit ended."""

    objective: float  # log-likelihood plus log prior
    model: Array
    slope: float  # of the objective, by the held probability


class Refitter:
    """Refits of `problem` near its `estimate`. `totals` has the count of each entry's row there."""

    def __init__(self, problem: Problem, estimate: Array, unit: float) -> None:
        space = self._space = problem.space
        self._driver = Driver(problem)
        self._rows = np.repeat(np.arange(space.row_sizes.size), space.row_sizes)
        model = self._normalised(estimate)  # float32 leaves the sums off by enough to show
        score, counts = problem.evaluate(model)
        has_prior = space.prior > 0
        self.estimate = Refit(score + space.prior[has_prior] @ np.log(model[has_prior]), model, 0)
        self.totals = space.row_sums(counts + space.prior)
        self._floor = space.free * np.minimum(
            LEAST_EVENTS * unit / np.maximum(self.totals, unit),
            MOST_LIFTED / space.row_sizes[self._rows],
        )
        self._rules = np.zeros(1, RULES)
        self._rules["n_states"] = space.n_states
        self._rules["n_symbols"] = space.n_symbols
        self._rules["plain_updates"] = 2
        self._rules["max_iter"] = MOST_UPDATES
        self._rules["tol"] = TOLERANCE * unit
        self._rules["has_prior"] = has_prior.any()
        # Beside its vectors and history, a run has its start and the ends of earlier refits.
        self.wave_size = max(WAVE_BYTES // (8 * ((N_VECTORS + 8) * space.size + MOST_UPDATES)), 1)

    def _normalised(self, models: Array) -> Array:
        return np.where(self._space.free, models / self._space.row_sums(models), models)

    def _enter(self, starts: Array) -> RunArrays:
        return new_runs(starts, self._rules, self._space.terms, N_VECTORS, MOST_UPDATES + 1)

    def _finish(self, state: RunArrays) -> list[Refit]:
        runs = state.runs
        while (due := np.flatnonzero(runs["status"] == RUNNING)).size:
            self._driver.advance(state, due, int(runs["passes"][due].max()) + PASSES_A_ROUND)
        ends = zip(runs["objective"], state.vectors[:, POINT], runs["held_slope"], strict=True)
        return [Refit(float(value), model.copy(), float(slope)) for value, model, slope in ends]

    def top(self) -> Refit:
        """The maximum that the estimate is near, wherever its fit stopped."""
        start = self._normalised(np.maximum(self.estimate.model, self._floor))
        (polished,) = self._finish(self._enter(start[None]))
        return polished if polished.objective > self.estimate.objective else self.estimate

    def hold(self, near: Sequence[Array], entries: Sequence[int], angles: Array) -> list[Refit]:
        """From each of the models `near`, with its entry held at the squared sine of its angle."""
        held = np.arange(len(entries)), entries
        starts = self._normalised(np.maximum(near, self._floor))
        starts[held] = 0
        in_row = self._rows == self._rows[entries][:, None]
        factors = np.cos(angles) ** 2 / (starts * in_row).sum(1)
        starts *= np.where(in_row, factors[:, None], 1)
        starts[held] = np.sin(angles) ** 2
        state = self._enter(starts)
        state.runs["holds"] = True
        state.runs["held"] = entries
        state.runs["held_row"] = self._rows[entries]
        return self._finish(state)
