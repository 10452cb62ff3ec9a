"""Give runs their passes: in a compiled loop where that is possible and pays, else from Python."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hmrnn_core.engine.cpu import strategy, vocabulary
from hmrnn_core.engine.cpu.optimizer import CompiledLoop, launch_for
from hmrnn_core.engine.devices import CPU
from hmrnn_core.engine.plan import ModelShape
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.kernels.cpu import threads
from hmrnn_core.kernels.optimize import loop
from hmrnn_core.kernels.optimize.runs import POINT, RUN, RUNNING, STALLED, TRIAL, RunArrays
from hmrnn_core.results import Array

# Work is as in engine/cpu/strategy.py. A slice, after which Ctrl-C is answered, takes about 50 ms.
SLICE_WORK = 4 * 10**8
# Less work than this, about 1 ms, does not repay starting threads.
THREADED_WORK = 10**7
# A smaller pass gains less from threads of its own than it loses by returning to Python.
SERIAL_WORK = 10**6


def new_runs(starts: Array, rules: Array, terms: Array, n_vectors: int, n_scores: int) -> RunArrays:
    """Runs that have yet to score their `starts`, with room for `n_scores` of history."""
    n_runs, size = starts.shape
    runs = np.zeros(n_runs, RUN)
    runs["updates"] = -1
    runs["reach"] = 1
    runs["objective"] = runs["revived"] = -np.inf
    vectors = np.zeros((n_runs, n_vectors, size))
    vectors[:, POINT] = vectors[:, TRIAL] = starts
    return RunArrays(runs, rules, terms, vectors, np.empty((n_runs, n_scores)))


class Driver:
    """Which way a pass is made changes its result by rounding only."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        k = problem.space.n_states
        n_columns = problem.space.n_symbols + (data.sets.n_sets if data.sets else 0)
        self._problem = problem
        self._model = ModelShape("float64", k, n_columns)
        self._work = problem.space.count_work(data.batch.n_steps)
        self._loops: dict[bool, CompiledLoop | None] = {}
        self._may_compile = (
            problem.engine is CPU
            and problem.communicator.size == 1
            and strategy.FIRST_TRY == "scaled"
            and data.batch.n_steps > 0
            and self._work < SLICE_WORK
            and not vocabulary.find(k, n_columns, data.batch, data.codes)
        )

    def _loop(self, across_models: bool) -> CompiledLoop | None:
        """None where the sequences are swept in chunks."""
        if across_models not in self._loops:
            data = self._problem.data
            launch = launch_for(data.batch, self._model, across_models)
            weights = np.ones(len(data)) if data.raw_weights is None else data.raw_weights
            entries = data.sets.entries if data.sets else None
            self._loops[across_models] = (
                CompiledLoop(launch, data.codes, weights, entries) if launch else None
            )
        return self._loops[across_models]

    def _choose(self, n_runs: int) -> CompiledLoop | None:
        batch = self._problem.data.batch
        if not self._may_compile:
            return None
        if strategy.models_pay(self._model, batch, n_runs):
            return self._loop(across_models=True)
        n_threads = strategy.count_threads(batch.n_steps, self._model.n_states)
        if self._work < SERIAL_WORK or n_runs >= n_threads:
            return self._loop(across_models=False)
        return None

    def _take_pass(self, arrays: RunArrays, r: int) -> None:
        score, counts = self._problem.evaluate(arrays.vectors[r, TRIAL])
        loop.take_pass(arrays, r, score, counts, np.empty(arrays.vectors.shape[1]))

    def advance(self, arrays: RunArrays, due: Array, until: int) -> None:
        """Bring the `due` runs nearer to `until` passes, for about a slice of time."""
        status = arrays.runs["status"]
        passes = arrays.runs["passes"]
        compiled = self._choose(due.size)
        if compiled is None:
            r = int(due[0])
            n_sweeps = max(SLICE_WORK // (self._work + 10**5), 1)
            for _ in range(min(n_sweeps, until - passes[r])):
                if status[r] == RUNNING:
                    self._take_pass(arrays, r)
            return
        most_sweeps = max(SLICE_WORK // (self._work * compiled.n_models), 1)
        n_groups = -(-due.size // compiled.n_models)
        work = self._work * compiled.n_models * n_groups * (until - int(passes[due[0]]))
        n_threads = min(n_groups, threads.available()) if work > THREADED_WORK else 1
        first, *others = (due[i::n_threads].copy() for i in range(n_threads))
        if not others:
            compiled(arrays, first, until, most_sweeps)
        else:
            with ThreadPoolExecutor(len(others)) as pool:
                futures = [pool.submit(compiled, arrays, own, until, most_sweeps) for own in others]
                compiled(arrays, first, until, most_sweeps)
                for future in futures:
                    future.result()
        for r in due[status[due] == STALLED].tolist():
            self._take_pass(arrays, r)
