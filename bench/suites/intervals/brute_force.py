"""Limits by profile likelihood from scipy and a plain forward recursion, with none of our code.

A model is one vector: initial, then the rows of transition, then those of emission.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, stats

Floats = NDArray[np.float64]
TINY = 1e-12  # stands for 0, so that no data is impossible


class BruteForce:
    """The profiles through the maximum near `estimate`. `symbols` has -1 for gaps and padding."""

    def __init__(self, symbols: NDArray[np.int64], n_states: int, estimate: Floats) -> None:
        self._symbols, self._copies = np.unique(symbols, axis=0, return_counts=True)
        self._k = n_states
        n_symbols = estimate.size // n_states - n_states - 1
        sizes = [n_states] * (1 + n_states) + [n_symbols] * n_states
        self._rows = linalg.block_diag(*map(np.ones, sizes))
        self._estimate = estimate
        self._top = self._maximise({})

    def log_likelihood(self, model: Floats) -> float:
        k = self._k
        predicted = model[:k]
        transition = model[k : k + k * k].reshape(k, k)
        by_symbol = np.vstack([model[k + k * k :].reshape(k, -1).T, np.ones(k)])
        total = 0.0
        for symbols in self._symbols.T:
            joint = predicted * by_symbol[symbols]
            evidence = joint.sum(1)
            total += self._copies @ np.log(evidence)
            predicted = joint / evidence[:, None] @ transition
        return total

    def _maximise(self, held: dict[int, float]) -> float:
        bounds = [(held.get(i, TINY), held.get(i, 1)) for i in range(self._estimate.size)]
        scale = self._symbols.size  # SLSQP takes its first steps as if the curvature were 1
        result = optimize.minimize(
            lambda model: -self.log_likelihood(model) / scale,
            self._estimate,
            method="SLSQP",
            bounds=bounds,
            constraints=optimize.LinearConstraint(self._rows, 1, 1),
            options={"ftol": 1e-8 / scale, "maxiter": 500},
        )
        return -result.fun * scale

    def limit(self, entry: int, side: int, level: float = 0.95) -> float:
        """The lower limit of an entry if `side` is -1, and the upper if it is 1."""

        def excess(value: float) -> float:
            return 2 * (self._top - self._maximise({entry: value})) - stats.chi2.ppf(level, 1)

        edges = 1e3 * TINY, 1 - 1e3 * TINY
        inner = float(np.clip(self._estimate[entry], *edges))
        step = 0.01
        while inner != edges[side > 0]:
            outer = float(np.clip(inner + side * step, *edges))
            if excess(outer) > 0:
                return optimize.brentq(excess, inner, outer, xtol=1e-7)
            inner = outer
            step *= 2
        return float(side > 0)
