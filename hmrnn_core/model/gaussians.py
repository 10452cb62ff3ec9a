"""The log-densities and moments of G Gaussians, on a block of features of shape (D, steps)."""

import numpy as np

from hmrnn_core.kernels.families import diagonal_gaussian, full_gaussian
from hmrnn_core.kernels.families.diagonal_gaussian import LOG_TWO_PI as LOG_TWO_PI
from hmrnn_core.results import Array


def log_density(features: Array, means: Array, spreads: Array) -> Array:
    """(G, steps). `spreads` are (G, D) variances, or lower Cholesky factors that the G share."""
    means, spreads = map(np.ascontiguousarray, (means, spreads))
    logs = np.empty((len(means), features.shape[1]))
    if spreads.ndim == 2:
        diagonal_gaussian.log_density(features, means, spreads, logs)
    else:
        full_gaussian.log_density(features, means, spreads, np.empty(features.shape), logs)
    return logs


def moments(features: Array, weights: Array, centres: Array, full: bool) -> tuple[Array, Array]:
    """The sums of x and of the squares of x - centre, under (G, steps) `weights`.

    The squares are outer products if `full`.
    """
    weights, centres = map(np.ascontiguousarray, (weights, centres))
    n_features, n_steps = features.shape
    sums = np.empty(centres.shape)
    if not full:
        squares = np.empty(centres.shape)
        diagonal_gaussian.moments(features, weights, centres, sums, squares)
        return sums, squares
    squares = np.empty((*centres.shape, n_features))
    gaps = np.empty(features.shape)
    full_gaussian.moments(features, weights, centres, gaps, np.empty(n_steps), sums, squares)
    return sums, squares
