"""Give runs their passes: in a compiled loop where that is possible and pays, else from Python."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from hmrnn_core.cpu import engine, strategy, vocabulary
from hmrnn_core.cpu.launch import Launch
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.kernels.cpu import launch, threads
from hmrnn_core.kernels.cpu.encoding import encoder_address
from hmrnn_core.kernels.fitting import loop
from hmrnn_core.kernels.fitting.runs import POINT, RUN, RUNNING, STALLED, TRIAL
from hmrnn_core.kernels.tables import count_elements
from hmrnn_core.plan import Kind, Model
from hmrnn_core.results import Array

# Work is as in cpu/strategy.py. A slice, after which Ctrl-C is answered, takes about 50 ms.
SLICE_WORK = 4 * 10**8
# Less work than this, about 1 ms, does not repay starting threads.
THREADED_WORK = 10**7
# A smaller pass gains less from threads of its own than it loses by returning to Python.
SERIAL_WORK = 10**6


class State(NamedTuple):
    """The arrays of all runs: see kernels/fitting/runs.py."""

    runs: Array
    rules: Array
    terms: Array
    vectors: Array  # by run
    history: Array  # by run and update: the log-likelihood

    @classmethod
    def at(cls, starts: Array, rules: Array, terms: Array, n_vectors: int, n_scores: int) -> Self:
        """Runs that have yet to score their `starts`, with room for `n_scores` of history."""
        n_runs, size = starts.shape
        runs = np.zeros(n_runs, RUN)
        runs["updates"] = -1
        runs["reach"] = 1
        runs["objective"] = runs["revived"] = -np.inf
        vectors = np.zeros((n_runs, n_vectors, size))
        vectors[:, POINT] = vectors[:, TRIAL] = starts
        return cls(runs, rules, terms, vectors, np.empty((n_runs, n_scores)))


class _Loop:
    """The compiled loop, bound to a sweep on one thread."""

    def __init__(self, problem: Problem, model: Model, sweep: Launch, n_models: int) -> None:
        data, form = problem.data, sweep.format
        size = count_elements(form, model.n_states, model.n_symbols + 1)
        weights, scale = np.ones(len(data)), 1.0
        if data.weighting:
            weights, scale = data.weighting.shares, data.weighting.scale
        encoder = encoder_address(form.arithmetic, form.dtype, False, form.span)
        self._packed, codes = sweep.pack(data.codes)
        self._sweep, self.n_models = sweep, n_models
        self._rest = (
            (encoder, form.n_cells, form.span, model.n_symbols, size, n_models),
            codes,
            weights.repeat(n_models),
            scale,
            data.sets.entries if data.sets and data.sets.n_sets else None,
        )

    def __call__(self, state: State, own: Array, limits: tuple[int, int]) -> None:
        memory = launch.working_memory(self._sweep.memory)
        loop.climb(*state, own, limits, self._sweep.frame, memory, *self._rest)


class Driver:
    """Which way a pass is made changes its result by rounding only."""

    def __init__(self, problem: Problem) -> None:
        data, k = problem.data, problem.space.n_states
        n_columns = problem.space.n_symbols + (data.sets.n_sets if data.sets else 0)
        self._problem, self._model = problem, Model("float64", k, n_columns)
        self._work = problem.space.count_work(data.batch.n_steps)
        self._loops: dict[bool, _Loop | None] = {}
        self._compiled = (
            problem.engine is engine.run
            and problem.communicator.size == 1
            and strategy.FIRST_TRY == "scaled"
            and data.batch.n_steps > 0
            and self._work < SLICE_WORK
            and not vocabulary.find(k, n_columns, data.batch, data.codes)
        )

    def _loop(self, by_model: bool) -> _Loop | None:
        """None where the sequences are swept in chunks."""
        if by_model not in self._loops:
            batch, kind = self._problem.data.batch, Kind("counts", "scaled", self._model, 1)
            plan = (engine.ModelsPlan if by_model else engine.Plan).of(batch, kind)
            sweep, *others = plan.parts
            self._loops[by_model] = None
            if isinstance(sweep, Launch) and not others:
                n_models = strategy.count_models() if by_model else 1
                self._loops[by_model] = _Loop(self._problem, self._model, sweep, n_models)
        return self._loops[by_model]

    def _choose(self, n_runs: int) -> _Loop | None:
        batch, k = self._problem.data.batch, self._model.n_states
        if not self._compiled:
            return None
        if strategy.models_pay(self._model, batch, n_runs):
            return self._loop(True)
        if self._work < SERIAL_WORK or n_runs >= strategy.count_threads(batch.n_steps, k):
            return self._loop(False)
        return None

    def _take_pass(self, state: State, r: int) -> None:
        loop.take_pass(*state, r, *self._problem.evaluate(state.vectors[r, TRIAL]))

    def advance(self, state: State, due: Array, until: int) -> None:
        """Bring the `due` runs nearer to `until` passes, for about a slice of time."""
        status, passes = state.runs["status"], state.runs["passes"]
        compiled, n_sweeps = self._choose(due.size), max(SLICE_WORK // (self._work + 10**5), 1)
        if compiled is None:
            r = int(due[0])
            for _ in range(min(n_sweeps, until - passes[r])):
                if status[r] == RUNNING:
                    self._take_pass(state, r)
            return
        limits = until, max(SLICE_WORK // (self._work * compiled.n_models), 1)
        n_groups = -(-due.size // compiled.n_models)
        work = self._work * compiled.n_models * n_groups * (until - int(passes[due[0]]))
        n_threads = min(n_groups, threads.available()) if work > THREADED_WORK else 1
        if n_threads == 1:
            compiled(state, due, limits)
        else:
            shares = [due[i::n_threads].copy() for i in range(n_threads)]
            self._in_threads(compiled, state, shares, limits)
        for r in due[status[due] == STALLED].tolist():
            self._take_pass(state, r)

    @staticmethod
    def _in_threads(compiled: _Loop, state: State, shares: list[Array], limits: Any) -> None:
        with ThreadPoolExecutor(len(shares) - 1) as pool:
            others = [pool.submit(compiled, state, own, limits) for own in shares[1:]]
            compiled(state, shares[0], limits)
            for other in others:
                other.result()
