"""G Gaussians, on a block of shape (D, steps). Full covariances go to BLAS, diagonal to a kernel."""

from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from hmrnn_core.kernels.densities import diagonal
from hmrnn_core.results import Array

MATRIX_TYPES = ("full", "tied")
# What hmmlearn does about degenerate covariances: its least variance, and what it adds to the
# diagonal of a matrix that has no Cholesky factor.
LEAST_VARIANCE, JITTER = np.finfo(np.float64).tiny, 1e-7


def cholesky(covariance: Array) -> Array | None:
    """The lower factor, or None if even the jitter leaves the matrix without one."""
    factor, failed = lapack.dpotrf(covariance, lower=True)
    if failed:
        factor, failed = lapack.dpotrf(covariance + JITTER * np.eye(len(covariance)), lower=True)
    return None if failed else np.asarray(factor)


class Diagonal:
    """`means` is (G, D), and `variances` is that or (G, 1)."""

    def __init__(self, means: Array, variances: Array) -> None:
        self.means = means
        self.variances = np.maximum(variances, LEAST_VARIANCE, out=np.empty(means.shape))

    def log_density(self, block: Array) -> Array:
        """(G, steps)."""
        return np.asarray(diagonal.log_density(block, self.means, self.variances))

    @staticmethod
    def moments(block: Array, weights: Array, centres: Array) -> Any:
        """Under (G, steps) `weights`, the sums of x and of the squares of x - centre."""
        return diagonal.moments(block, weights, centres)


class Full:
    """`means` is (G, D). Each of the (D, D) `covariances` serves an equal run of them."""

    def __init__(self, means: Array, covariances: Array) -> None:
        self.means, self.factors = means, []
        matrices = covariances.reshape(-1, *covariances.shape[-2:])
        for index, matrix in enumerate(matrices):
            if (factor := cholesky(matrix)) is None:
                place = list(map(int, np.unravel_index(index, covariances.shape[:-2]))) or ""
                raise ValueError(f"covars_{place} must be symmetric and positive-definite")
            self.factors += [factor] * (len(means) // len(matrices))
        log_roots = np.log([factor.diagonal() for factor in self.factors]).sum(1, keepdims=True)
        self.peaks = -0.5 * means.shape[1] * diagonal.LOG_TWO_PI - log_roots

    def log_density(self, block: Array) -> Array:
        """(G, steps)."""
        distances = np.empty((len(self.means), block.shape[1]))
        for mean, factor, distance in zip(self.means, self.factors, distances, strict=True):
            gaps = block.T - mean
            white = blas.dtrsm(1.0, factor, gaps, side=1, lower=1, trans_a=1, overwrite_b=1)
            np.einsum("td,td->t", white, white, out=distance)
        return np.asarray(self.peaks - 0.5 * distances)

    @staticmethod
    def moments(block: Array, weights: Array, centres: Array) -> Any:
        """Under (G, steps) `weights`, the sums of x and of the outer squares of x - centre."""
        squares = np.empty((*centres.shape, len(block)))
        for centre, root, square in zip(centres, np.sqrt(weights), squares, strict=True):
            gaps = block - centre[:, None]
            gaps *= root
            square[:] = blas.dgemm(1.0, gaps.T, gaps.T, trans_a=1)
        return blas.dgemm(1.0, weights.T, block.T, trans_a=1), squares
