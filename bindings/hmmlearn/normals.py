"""G Gaussians, in the form that `model.gaussians` takes them."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from hmrnn_core.model import gaussians
from hmrnn_core.results import Array

MATRIX_TYPES = ("full", "tied")
# What hmmlearn does about degenerate covariances: its least variance, and what it adds to the
# diagonal of a matrix that has no Cholesky factor.
LEAST_VARIANCE = np.finfo(np.float64).tiny
JITTER = 1e-7
FEATURES_FOR_BLAS = 128  # from here on its triangular solve beats the kernel's


def cholesky(covariance: Array) -> Array | None:
    """The lower factor, or None if even the jitter leaves the matrix without one."""
    upper, failed = lapack.dpotrf(covariance.T)  # LAPACK's order, so nothing is transposed
    if failed:
        upper, failed = lapack.dpotrf(covariance.T + JITTER * np.eye(len(covariance)))
    return None if failed else np.asarray(upper.T)


class Normals(NamedTuple):
    means: Array  # (G, D)
    spreads: Array  # variances, or Cholesky factors

    @staticmethod
    def of(covariance_type: str, means: Array, covariances: Array) -> "Normals":
        """From parameters in hmmlearn's shapes."""
        means = means.reshape(-1, means.shape[-1])
        if covariance_type not in MATRIX_TYPES:
            variances = covariances.reshape(len(means), -1)  # one column if spherical
            floored = np.maximum(variances, LEAST_VARIANCE, out=np.empty(means.shape))
            return Normals(means, floored)
        factors = np.empty(covariances.shape)
        for index in np.ndindex(covariances.shape[:-2]):
            if (factor := cholesky(covariances[index])) is None:
                raise ValueError(f"covars_{list(index) or ''} must be symmetric, positive-definite")
            factors[index] = factor
        return Normals(means, factors.reshape(-1, *factors.shape[-2:]))

    def log_density(self, block: Array) -> Array:
        """(G, steps), for a block of shape (D, steps)."""
        if self.spreads.ndim == 2 or len(block) < FEATURES_FOR_BLAS:
            return gaussians.log_density(block, self.means, self.spreads)
        logs = np.empty((len(self.means), block.shape[1]))
        for g, mean in enumerate(self.means):
            factor = self.spreads[g * len(self.spreads) // len(self.means)]
            white = blas.dtrsm(1.0, factor.T, block.T - mean, side=1, overwrite_b=True)
            peak = -0.5 * len(block) * gaussians.LOG_TWO_PI - np.log(factor.diagonal()).sum()
            logs[g] = peak - 0.5 * np.einsum("td,td->t", white, white)
        return logs
