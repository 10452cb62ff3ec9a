"""Climb from several starts side by side, and drop those that cannot catch up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hmrnn_core.fitting.drivers import Driver, State
from hmrnn_core.fitting.problem import Problem
from hmrnn_core.kernels.fitting.runs import (
    CONVERGED,
    DROPPED,
    IMPOSSIBLE,
    PAIRS,
    POINT,
    RUN,
    RUNNING,
    TRIAL,
)
from hmrnn_core.results import Array

SAME_VALUE = 0.01  # runs that end this close have reached the same maximum
# A run is hopeless if so many more passes at its present pace would leave it behind the leader.
HORIZON = {"baum-welch": 1000, "gradient": 100, "auto": 100}
PAIRS_KEPT = (3, 16)  # the least and the most


class Outcome(NamedTuple):
    """Where a run has got to."""

    objective: float
    model: Array
    history: Array
    converged: bool


def count_vectors(method: str, size: int, room: int) -> int:
    """Vectors that a run keeps for a model of `size` entries, if it has `room` for so many."""
    if method == "baum-welch":
        return TRIAL + 1
    return PAIRS + 2 * max(min((room - PAIRS) // 2, size, PAIRS_KEPT[1]), PAIRS_KEPT[0])


class Race:
    """Runs in waves. What they have found can be read at any time, also after an interruption."""

    def __init__(self, problem: Problem, method: str, rules: Array, unit: float) -> None:
        self.problem, self.method, self.rules = problem, method, rules
        self.first_round, self.drops = 12, True  # in passes; each later round adds half as many
        self._margin = SAME_VALUE * unit  # see `Census.unit`
        self._driver = Driver(problem)
        self._state: State | None = None
        self._earlier: list[Array] = []
        self._earlier_best: Outcome | None = None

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
        runs, earlier = self._state.runs, self._earlier_best
        r = int(runs["objective"].argmax())
        objective, n_updates = float(runs["objective"][r]), int(runs["updates"][r])
        if n_updates < 0 or (earlier and earlier.objective >= objective):
            return earlier
        model, history = self._state.vectors[r, POINT], self._state.history[r, : n_updates + 1]
        return Outcome(objective, model.copy(), history.copy(), runs["status"][r] == CONVERGED)

    def count_best(self) -> int:
        """Runs that have reached the best value."""
        objective = self.runs["objective"]
        return int(np.count_nonzero(objective >= objective.max() - self._margin))

    def _enter(self, starts: Array, n_vectors: int) -> State:
        n_runs, size = starts.shape
        runs, vectors = np.zeros(n_runs, RUN), np.zeros((n_runs, n_vectors, size))
        runs["updates"], runs["reach"] = -1, 1
        runs["objective"] = runs["revived"] = -np.inf
        vectors[:, POINT] = vectors[:, TRIAL] = starts
        state = State(runs, self.rules, self.problem.space.terms, vectors, np.empty((n_runs, 256)))
        earlier = [*self._earlier, self._state.runs] if self._state else []
        self._earlier_best, self._earlier, self._state = self.best(), earlier, state
        return state

    def run(self, starts: Array, n_vectors: int, watch: Callable[["Race"], None]) -> None:
        """Bring a wave of runs to its end. `watch` is called after each slice of time."""
        state = self._enter(starts, n_vectors)
        status, passes, objective, pace = (
            state.runs[name] for name in ("status", "passes", "objective", "pace")
        )
        bar = self._earlier_best.objective if self._earlier_best else -np.inf
        until = self.first_round
        while (due := (status == RUNNING).nonzero()[0]).size:
            if due.size == 1 and self.drops:  # no lane waits for it
                until += 128
            if (room := state.history.shape[1]) < until:
                history = np.empty((len(starts), 2 * until))
                history[:, :room] = state.history
                self._state = state = state._replace(history=history)
            while due.size:
                self._driver.advance(state, due, until)
                watch(self)
                due = ((status == RUNNING) & (passes < until)).nonzero()[0]
            if status[0] == IMPOSSIBLE:
                self.problem.refuse(starts[0])
            if self.drops and len(starts) > 1:
                hope = objective + HORIZON[self.method] * pace + self._margin
                status[(status == RUNNING) & (hope < max(objective.max(), bar))] = DROPPED
            until += (until + 1) // 2
