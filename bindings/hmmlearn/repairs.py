"""After hmmlearn's M-step, give back their previous values to the rows that it left unusable.

Those belong to states that the data never visits, or never leaves. A start can be unusable too.
"""

from collections.abc import Callable

import numpy as np
from hmmlearn.base import BaseHMM
from numpy.typing import ArrayLike

from hmrnn_core.bindings.hmmlearn.normals import MATRIX_TYPES, cholesky
from hmrnn_core.results import Array

Verdicts = Array | np.bool_  # which of an array's rows are usable; one for a single row
Test = Callable[[Array], Verdicts]


def distributions(rows: Array) -> Verdicts:
    return (rows.min(-1) >= 0) & (rows.sum(-1) > 0)


CHAIN_TESTS: dict[str, Test] = {"startprob_": distributions, "transmat_": distributions}


def finite(rows: Array) -> Verdicts:
    return np.isfinite(rows).all(-1)


def _each_matrix(usable: Callable[[Array], bool], matrices: Array) -> Array:
    flat = matrices.reshape(-1, *matrices.shape[-2:])
    verdicts = [np.isfinite(matrix).all() and usable(matrix) for matrix in flat]
    return np.reshape(verdicts, matrices.shape[:-2])


def gaussian_covariances(kind: str, covariances: Array) -> Verdicts:
    """Those that have a density."""
    if kind in MATRIX_TYPES:
        return _each_matrix(lambda matrix: cholesky(matrix) is not None, covariances)
    return finite(covariances)


def mixture_covariances(kind: str, covariances: Array) -> Verdicts:
    """Those that also pass `GMMHMM._check`."""
    if kind in MATRIX_TYPES:
        return _each_matrix(lambda matrix: np.linalg.eigvalsh(matrix)[0] >= 0, covariances)
    usable = np.isfinite(covariances) & (covariances >= 0)
    return usable if kind == "spherical" else usable.all(-1)


def starting_rates(drawn: Array, X: Array) -> Array:
    """Poisson rates under which X is possible, from those that hmmlearn has `drawn`.

    It draws them with the mean and variance of X: NaN if X is constant, often 0 if X is sparse.
    """
    rates = np.where(np.isnan(drawn), X.mean(), drawn)
    return np.maximum(rates, np.finfo(np.float64).tiny)


def keep(model: BaseHMM, name: str, previous: ArrayLike, usable: Verdicts) -> None:
    """Put the `previous` rows of an attribute back, where they are not `usable` now."""
    if not usable.all():
        updated = getattr(model, name)
        previous = np.asarray(previous)
        by_row, before = (  # a spherical covariance may have been one number for each row
            array.reshape(array.shape + (1,) * (updated.ndim - array.ndim))
            for array in (np.asarray(usable), previous)
        )
        setattr(model, name, np.where(by_row, updated, before))


def update_covariances(model: BaseHMM, m_step: Callable[[], None]) -> None:
    """Run `m_step` for the covariances alone."""
    params = model.params
    model.params = "c"
    try:
        m_step()
    finally:
        model.params = params
