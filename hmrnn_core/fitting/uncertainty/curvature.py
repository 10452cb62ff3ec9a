"""Exact Hessian-vector products of a fit's log-likelihood, from the sweep with tangents."""

import numpy as np

from hmrnn_core.data.batch import Batch, check_fits
from hmrnn_core.engine.devices import CPU
from hmrnn_core.engine.inputs import Densities, IndexedChain, Inputs, Symbols, Tangent
from hmrnn_core.fitting.objective.preparation import steps_of
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.objective.space import flatten
from hmrnn_core.inference.calls import Parameters, by_step, log
from hmrnn_core.results import Array


class Curvature:
    """Calling it with a change `d` in the probabilities `p` gives `p * (Hessian @ d)`."""

    def __init__(self, problem: Problem, model: Array) -> None:
        data = problem.data
        n = len(data)
        self._problem = problem
        self._codes = steps_of(data)
        self._sets = data.sets
        self._batch = Batch(data.batch.lengths, None)
        check_fits(8 * problem.space.n_states * (4 * self._codes.size + 3 * n), "the Hessian")
        self._weights = np.ones(n) if data.raw_weights is None else data.raw_weights
        self._step_weights = self._weights.repeat(data.lengths)
        initial, transition, emission = problem.space.parts(model)
        emission = self._sets.extend(emission) if self._sets else emission
        self._parts = initial, transition, emission
        chain, table, dtype = Parameters.of(*self._parts, "float64")
        inputs = Inputs(chain, Symbols(table, data.codes), dtype)
        self._counts = CPU.run("counts", inputs, data.batch, data.raw_weights).counts
        indexed = IndexedChain(
            initial=np.tile(log(initial), (n, 1)),
            matrices=log(transition)[None],
            index=np.zeros(n, np.int64),
            steady=True,
            exclusive=False,
        )
        self._inputs = Inputs(indexed, Densities(by_step(log(emission), self._codes)), dtype)

    def __call__(self, change: Array) -> Array:
        initial, transition, emission = self._problem.space.parts(change)
        if self._sets:  # a missing observation's factor is constant
            emission = self._sets.extend(emission) - self._sets.extend(np.zeros_like(emission))
        of_logs = [
            np.divide(d, p, out=np.zeros_like(p), where=p > 0)
            for d, p in zip((initial, transition, emission), self._parts, strict=True)
        ]
        tangent = Tangent(
            initial=np.tile(of_logs[0], (self._batch.size, 1)),
            matrices=of_logs[1][None],
            densities=by_step(of_logs[2], self._codes),
        )
        found = CPU.run("counts", self._inputs, self._batch, self._weights, tangent=tangent).counts
        by_symbol = [
            np.bincount(self._codes, column * self._step_weights, emission.shape[1] + 1)[1:]
            for column in found.emission.T
        ]
        rises = self._weights @ found.initial, found.transition[0], np.array(by_symbol)
        parts = [rise - c * d for rise, c, d in zip(rises, self._counts, of_logs, strict=True)]
        if self._sets:
            parts[2] = self._sets.fold(parts[2], self._parts[2])
        return self._problem.communicator.all_reduce(flatten(parts))
