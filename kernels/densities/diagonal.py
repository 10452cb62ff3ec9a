"""Gaussians with diagonal covariances: G of them, on `features` of shape (D, steps)."""

import math
from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import compiled

LOG_TWO_PI = math.log(2 * math.pi)


@compiled
def log_density(features: Any, means: Any, variances: Any) -> Any:
    """(G, steps), from (G, D) parameters. The variances must be normal numbers."""
    n_features, n_steps = features.shape
    logs = np.empty((len(means), n_steps))
    for g in range(len(means)):
        peak = -0.5 * n_features * LOG_TWO_PI
        for d in range(n_features):
            peak -= 0.5 * math.log(variances[g, d])
        for t in range(n_steps):
            logs[g, t] = peak
        for d in range(n_features):
            mean, curvature = means[g, d], 0.5 / variances[g, d]
            for t in range(n_steps):
                gap = features[d, t] - mean
                logs[g, t] -= curvature * gap * gap
    return logs


def _moments(features: Any, weights: Any, centres: Any) -> tuple[Any, Any]:
    """The sums of x and of (x - centre) ** 2, each (G, D), under (G, steps) `weights`."""
    sums, squares = np.empty(centres.shape), np.empty(centres.shape)
    for g in range(len(centres)):
        for d in range(len(features)):
            centre, first, second = centres[g, d], 0.0, 0.0
            for t in range(features.shape[1]):
                gap = features[d, t] - centre
                first += weights[g, t] * features[d, t]
                second += weights[g, t] * gap * gap
            sums[g, d], squares[g, d] = first, second
    return sums, squares


moments = compiled(_moments, fastmath={"reassoc", "contract"})  # so that the sums vectorise
