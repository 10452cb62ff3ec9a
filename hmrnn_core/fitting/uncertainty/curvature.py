"""Exact Hessian-vector products of a fit's log-likelihood, from the sweep with tangents."""

import numpy as np

from hmrnn_core.cpu import engine
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.data.batch import Batch, check_fits
from hmrnn_core.fitting.objective.preparation import steps_of
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.objective.space import flatten
from hmrnn_core.inference.filtering import by_step, log
from hmrnn_core.kernels.job import Arrays
from hmrnn_core.plan import Model
from hmrnn_core.results import Array


class Curvature:
    """Calling it with a change `d` in the probabilities `p` gives `p * (Hessian @ d)`."""

    def __init__(self, problem: Problem, model: Array) -> None:
        data, k = problem.data, problem.space.n_states
        self._problem, self._codes, self._sets = problem, steps_of(data), data.sets
        self._batch, n = Batch(data.batch.lengths, None), len(data)
        check_fits(8 * k * (4 * self._codes.size + n * (k + 3)), "the Hessian")
        self._weights = np.ones(n) if data.raw_weights is None else data.raw_weights
        self._step_weights = self._weights.repeat(data.lengths)
        initial, transition, emission = problem.space.parts(model)
        self._parts = initial, transition, self._sets.extend(emission) if self._sets else emission
        given = Parameters(*self._parts, "float64", False)
        self._counts = engine.run("counts", given, data.batch, data.codes, data.weighting)[1]
        start, moves, symbols = map(log, self._parts)
        self._arrays = Arrays(
            density=by_step(symbols, self._codes, 0.0),
            results=np.zeros((self._codes.size, k)),
            initial=np.tile(start, (n, 1)),
            moves=moves,
            initial_counts=np.zeros((n, k)),
            move_counts=np.zeros((n, k, k)),
        )

    def __call__(self, change: Array) -> Array:
        initial, transition, emission = self._problem.space.parts(change)
        if self._sets:  # a missing observation's factor is constant
            emission = self._sets.extend(emission) - self._sets.extend(np.zeros_like(emission))
        of_logs = [
            np.divide(d, p, out=np.zeros_like(p), where=p > 0)
            for d, p in zip((initial, transition, emission), self._parts, strict=True)
        ]
        arrays = self._arrays._replace(
            initial_tangent=np.tile(of_logs[0], (self._batch.size, 1)),
            moves_tangent=of_logs[1],
            density_tangent=by_step(of_logs[2], self._codes, 0.0),
        )
        k, n_columns = emission.shape
        engine.run(
            "counts", Model("float64", k, 0, "by_sequence", True), self._batch, None, None, arrays
        )
        by_symbol = [
            np.bincount(self._codes, column * self._step_weights, n_columns + 1)[1:]
            for column in arrays.results.T
        ]
        moved = np.tensordot(self._weights, arrays.move_counts, 1)
        rises = self._weights @ arrays.initial_counts, moved, np.array(by_symbol)
        parts = [rise - c * d for rise, c, d in zip(rises, self._counts, of_logs, strict=True)]
        if self._sets:
            parts[2] = self._sets.fold(parts[2], self._parts[2])
        return self._problem.communicator.all_reduce(flatten(parts))
