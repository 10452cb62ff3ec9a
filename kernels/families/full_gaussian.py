"""Gaussians with full covariances: G of them, on `features` of shape (D, steps).

BLAS would wake its threads for each block, which on a busy machine costs milliseconds a call.
"""

import math

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.families.diagonal_gaussian import LOG_TWO_PI
from hmrnn_core.kernels.jit import reordering
from hmrnn_core.kernels.signatures import FloatCube, FloatMatrix, FloatVector


@reordering
def _substitute(white: FloatMatrix, factor: FloatMatrix, i: int) -> None:
    """Subtract from row i of `white` the rows before it, each times its entry of `factor`."""
    row = white[i]
    for j in range(0, i - 3, 4):  # four at a time, to spare stores
        a, b, c, d = factor[i, j], factor[i, j + 1], factor[i, j + 2], factor[i, j + 3]
        p, q, r, s = white[j], white[j + 1], white[j + 2], white[j + 3]
        for t in range(len(row)):
            row[t] = row[t] - a * p[t] - b * q[t] - c * r[t] - d * s[t]
    for j in range(i - i % 4, i):
        a = factor[i, j]
        p = white[j]
        for t in range(len(row)):
            row[t] -= a * p[t]


@Kernel
def log_density(
    features: FloatMatrix,
    means: FloatMatrix,
    factors: FloatCube,
    white: FloatMatrix,
    logs: FloatMatrix,
) -> None:
    """Fill `logs`, (G, steps). `white` is scratch, in the shape of `features`.

    Each of the lower Cholesky `factors` serves an equal run of the (G, D) means.
    """
    n_features, n_steps = features.shape
    for g in range(len(means)):
        factor = factors[g * len(factors) // len(means)]
        peak = -0.5 * n_features * LOG_TWO_PI
        for i in range(n_features):
            peak -= math.log(factor[i, i])
        for t in range(n_steps):
            logs[g, t] = peak
        for i in range(n_features):
            mean = means[g, i]
            for t in range(n_steps):
                white[i, t] = features[i, t] - mean
            _substitute(white, factor, i)
            scale = 1 / factor[i, i]
            for t in range(n_steps):
                white[i, t] = distance = white[i, t] * scale
                logs[g, t] -= 0.5 * distance * distance


@Kernel
@reordering
def moments(
    features: FloatMatrix,
    weights: FloatMatrix,
    centres: FloatMatrix,
    gaps: FloatMatrix,
    weighted: FloatVector,
    sums: FloatMatrix,
    squares: FloatCube,
) -> None:
    """Fill the sums of x and of the outer squares of x - centre, under (G, steps) `weights`.

    `gaps`, in the shape of `features`, and `weighted`, in that of one feature, are scratch.
    """
    n_features, n_steps = features.shape
    for g in range(len(centres)):
        for i in range(n_features):
            centre = centres[g, i]
            first = 0.0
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
