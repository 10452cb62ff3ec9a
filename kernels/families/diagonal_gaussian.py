"""Gaussians with diagonal covariances: G of them, on `features` of shape (D, steps)."""

import math

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.jit import reordering
from hmrnn_core.kernels.signatures import FloatMatrix

LOG_TWO_PI = math.log(2 * math.pi)


@Kernel
def log_density(
    features: FloatMatrix, means: FloatMatrix, variances: FloatMatrix, logs: FloatMatrix
) -> None:
    """Fill `logs`, (G, steps), from (G, D) parameters. The variances must be normal numbers."""
    n_features, n_steps = features.shape
    for g in range(len(means)):
        peak = -0.5 * n_features * LOG_TWO_PI
        for d in range(n_features):
            peak -= 0.5 * math.log(variances[g, d])
        for t in range(n_steps):
            logs[g, t] = peak
        for d in range(n_features):
            mean = means[g, d]
            curvature = 0.5 / variances[g, d]
            for t in range(n_steps):
                gap = features[d, t] - mean
                logs[g, t] -= curvature * gap * gap


@Kernel
@reordering
def moments(
    features: FloatMatrix,
    weights: FloatMatrix,
    centres: FloatMatrix,
    sums: FloatMatrix,
    squares: FloatMatrix,
) -> None:
    """Fill the sums of x and of (x - centre) ** 2, each (G, D), under (G, steps) `weights`."""
    for g in range(len(centres)):
        for d in range(len(features)):
            centre = centres[g, d]
            first = second = 0.0
            for t in range(features.shape[1]):
                gap = features[d, t] - centre
                first += weights[g, t] * features[d, t]
                second += weights[g, t] * gap * gap
            sums[g, d] = first
            squares[g, d] = second
