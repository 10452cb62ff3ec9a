"""Optimise from several starts side by side, and drop those that cannot catch up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.search.drivers import Driver, new_runs
from hmrnn_core.kernels.optimize.runs import (
    CONVERGED,
    DROPPED,
    IMPOSSIBLE,
    PAIRS,
    POINT,
    RUN,
    RUNNING,
    TRIAL,
    RunArrays,
)
from hmrnn_core.results import Array

SAME_VALUE = 0.01  # runs that end this close have reached the same maximum
# A run is hopeless if so many more passes at its present pace would leave it behind the leader.
HORIZON = {"baum-welch": 1000, "gradient": 100, "auto": 100}
# Perturbed starts begin near a maximum and most fail, so they are judged sooner: every few passes,
# by their pace since the last time, and over this share of the horizon.
PERTURBED_ROUND = 3
PERTURBED_HORIZON = 0.25
PAIRS_KEPT = (3, 16)  # the least and the most


class Outcome(NamedTuple):
    """Where a run has got to."""

    objective: float
    model: Array
    history: Array
    converged: bool


class RunEnd(NamedTuple):
    """Where a run ended, and the independent start that it is, or derives from."""

    objective: float
    model: Array
    origin: int  # that start's place among the runs


def count_vectors(method: str, size: int, room: int) -> int:
    """Vectors that a run keeps for a model of `size` entries, if it has `room` for so many."""
    if method == "baum-welch":
        return TRIAL + 1
    return PAIRS + 2 * max(min((room - PAIRS) // 2, size, PAIRS_KEPT[1]), PAIRS_KEPT[0])


class MultiStart:
    """Runs in waves. What they have found can be read at any time, also after an interruption."""

    def __init__(self, problem: Problem, method: str, rules: Array, unit: float) -> None:
        self.problem = problem
        self.method = method
        self.rules = rules
        self.first_round = 12  # in passes; each later round adds half as many
        self.drops = True
        self.margin = SAME_VALUE * unit  # see `DataSummary.unit`
        self._driver = Driver(problem)
        self._state: RunArrays | None = None
        self._earlier: list[Array] = []
        self._earlier_best: Outcome | None = None
        self._origins = np.zeros(0, np.int64)  # of each run; see `RunEnd`

    @property
    def runs(self) -> Array:
        """The records of all runs so far."""
        if self._state is None:
            return np.zeros(0, RUN)
        return (
            np.concatenate([*self._earlier, self._state.runs])
            if self._earlier
            else self._state.runs
        )

    def best(self) -> Outcome | None:
        """None until a start has been scored."""
        if self._state is None:
            return None
        runs = self._state.runs
        earlier = self._earlier_best
        r = int(runs["objective"].argmax())
        objective = float(runs["objective"][r])
        n_updates = int(runs["updates"][r])
        if n_updates < 0 or (earlier and earlier.objective >= objective):
            return earlier
        model = self._state.vectors[r, POINT]
        history = self._state.history[r, : n_updates + 1]
        return Outcome(objective, model.copy(), history.copy(), runs["status"][r] == CONVERGED)

    def best_of_wave(self, n: int) -> list[RunEnd]:
        """The best `n` runs of the last wave, from the best down."""
        assert self._state is not None
        objective = self._state.runs["objective"]
        origins = self._origins[-objective.size :]
        return [
            RunEnd(float(objective[r]), self._state.vectors[r, POINT].copy(), int(origins[r]))
            for r in np.argsort(-objective, kind="stable")[:n]
        ]

    def count_best(self) -> int:
        """Independent starts that reached the best value, themselves or once perturbed."""
        objective = self.runs["objective"]
        origins = self._origins[: objective.size]
        return np.unique(origins[objective >= objective.max() - self.margin]).size

    def count_independent(self) -> int:
        """Starts that are not perturbations of another."""
        return np.unique(self._origins[: self.runs.size]).size

    def count_passes(self) -> int:
        return int(self.runs["passes"].sum())

    def _enter(self, starts: Array, n_vectors: int) -> RunArrays:
        state = new_runs(starts, self.rules, self.problem.space.terms, n_vectors, 256)
        earlier = [*self._earlier, self._state.runs] if self._state else []
        self._earlier_best = self.best()
        self._earlier = earlier
        self._state = state
        return state

    def run(
        self,
        starts: Array,
        n_vectors: int,
        watch: Callable[["MultiStart"], None],
        base: RunEnd | None = None,
    ) -> None:
        """Bring a wave of runs to its end. `watch` is called after each slice of time.

        The starts are independent, unless they are perturbations of a `base`.
        """
        places = self._origins.size + np.arange(len(starts))
        origins = np.full_like(places, base.origin) if base else places
        self._origins = np.concatenate([self._origins, origins])
        runs = self._enter(starts, n_vectors).runs
        until = PERTURBED_ROUND if base else self.first_round
        while (n_running := np.count_nonzero(runs["status"] == RUNNING)) > 0:
            if n_running == 1 and self.drops and not base:  # no lane waits for it
                until += 128
            before = runs.copy()
            self._advance(until, watch)
            if runs["status"][0] == IMPOSSIBLE:
                self.problem.refuse(starts[0])
            if base:
                self._drop_perturbed(runs, before, base)
                until += max(PERTURBED_ROUND, until // 4)
            else:
                if self.drops and len(starts) > 1:
                    self._drop_stragglers(runs)
                until += (until + 1) // 2

    def _advance(self, until: int, watch: Callable[["MultiStart"], None]) -> None:
        """Bring the wave's runs to `until` passes, or to their ends."""
        assert self._state is not None
        runs = self._state.runs
        if (room := self._state.history.shape[1]) < until:
            history = np.empty((runs.size, 2 * until))
            history[:, :room] = self._state.history
            self._state = self._state._replace(history=history)
        while (due := np.flatnonzero((runs["status"] == RUNNING) & (runs["passes"] < until))).size:
            self._driver.advance(self._state, due, until)
            watch(self)

    def _drop_stragglers(self, runs: Array) -> None:
        """Drop the independent runs that will not draw level with the leader."""
        earlier = self._earlier_best.objective if self._earlier_best else -np.inf
        hope = runs["objective"] + HORIZON[self.method] * runs["pace"] + self.margin
        hopeless = hope < max(runs["objective"].max(), earlier)
        runs["status"][(runs["status"] == RUNNING) & hopeless] = DROPPED

    def _drop_perturbed(self, runs: Array, before: Array, base: RunEnd) -> None:
        """Drop the perturbed runs that will not beat their base: to equal it shows nothing."""
        best = max(runs["objective"].max(), base.objective)
        behind = (runs["objective"] < best) & (before["objective"] > -np.inf)
        judged = np.flatnonzero((runs["status"] == RUNNING) & behind)
        now = runs[judged]
        then = before[judged]
        pace = (now["objective"] - then["objective"]) / (now["passes"] - then["passes"])
        hope = now["objective"] + PERTURBED_HORIZON * HORIZON[self.method] * pace
        runs["status"][judged[hope < best + self.margin]] = DROPPED
