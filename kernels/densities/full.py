"""Gaussians with full covariances: G of them, on `features` of shape (D, steps).

BLAS would wake its threads for each block, which on a busy machine costs milliseconds a call.
"""

import math
from typing import Any

import numpy as np

from hmrnn_core.kernels.densities.diagonal import LOG_TWO_PI
from hmrnn_core.kernels.jit import compiled, inline


@inline
def _substitute(white: Any, factor: Any, i: int) -> None:
    """Subtract from row i of `white` the rows before it, each times its entry of `factor`."""
    for j in range(0, i - 3, 4):  # four at a time, to spare stores
        a, b, c, d = factor[i, j], factor[i, j + 1], factor[i, j + 2], factor[i, j + 3]
        row, p, q, r, s = white[i], white[j], white[j + 1], white[j + 2], white[j + 3]
        for t in range(len(row)):
            row[t] = row[t] - a * p[t] - b * q[t] - c * r[t] - d * s[t]
    for j in range(i - i % 4, i):
        a, row, p = factor[i, j], white[i], white[j]
        for t in range(len(row)):
            row[t] -= a * p[t]


def _log_density(features: Any, means: Any, factors: Any) -> Any:
    """(G, steps). Each of the lower Cholesky `factors` serves an equal run of the (G, D) means."""
    n_features, n_steps = features.shape
    logs, white = np.empty((len(means), n_steps)), np.empty(features.shape)
    for g in range(len(means)):
        factor, peak = factors[g * len(factors) // len(means)], -0.5 * n_features * LOG_TWO_PI
        for i in range(n_features):
            peak -= math.log(factor[i, i])
        for t in range(n_steps):
            logs[g, t] = peak
        for i in range(n_features):
            mean, scale = means[g, i], 1 / factor[i, i]
            for t in range(n_steps):
                white[i, t] = features[i, t] - mean
            _substitute(white, factor, i)
            for t in range(n_steps):
                white[i, t] = distance = white[i, t] * scale
                logs[g, t] -= 0.5 * distance * distance
    return logs


def _moments(features: Any, weights: Any, centres: Any) -> tuple[Any, Any]:
    """The sums of x, (G, D), and of the outer squares of x - centre, under (G, steps) `weights`."""
    n_features, n_steps = features.shape
    sums, squares = np.empty(centres.shape), np.empty((len(centres), n_features, n_features))
    gaps, weighted = np.empty(features.shape), np.empty(n_steps)
    for g in range(len(centres)):
        for i in range(n_features):
            centre, first = centres[g, i], 0.0
            for t in range(n_steps):
                first += weights[g, t] * features[i, t]
                gaps[i, t] = gap = features[i, t] - centre
                weighted[t] = weights[g, t] * gap
            sums[g, i] = first
            for j in range(i + 1):
                second = 0.0
                for t in range(n_steps):
                    second += weighted[t] * gaps[j, t]
                squares[g, i, j] = squares[g, j, i] = second
    return sums, squares


log_density = compiled(_log_density, fastmath={"contract"})
moments = compiled(_moments, fastmath={"reassoc", "contract"})  # so that the sums vectorise
