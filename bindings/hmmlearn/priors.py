"""Notice when hmmlearn's default prior, not the data, has set a Gaussian's variances.

The prior is added to each sum of squares whatever the units of X, so it swamps small values.
"""

import warnings

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.normals import MATRIX_TYPES
from hmrnn_core.bindings.hmmlearn.parts import Stats
from hmrnn_core.results import Array

DEFAULT_PRIOR = 1e-2
DEFAULT_WEIGHT = 1
# The prior is there to hold up a state that has too few steps, or whose values are all equal.
FEWEST_STEPS = 10
ROUNDING = 1e-12  # of a sum of squares about the mean, relative to that about 0


def _sums_of_squares(covariance_type: str, stats: Stats) -> Array:
    """About each state's mean, pooled as the variances are. 0 where the prior is needed."""
    if covariance_type in MATRIX_TYPES:
        raw = np.diagonal(stats["obs*obs.T"], axis1=1, axis2=2)
    else:
        raw = stats["obs**2"]
    steps = stats["post"][:, None]
    centred = raw - stats["obs"] ** 2 / np.maximum(steps, 1)
    squares = np.where((steps >= FEWEST_STEPS) & (centred > ROUNDING * raw), centred, 0)
    if covariance_type == "tied":
        return np.asarray(squares.sum(0))
    return np.asarray(squares.mean(1)) if covariance_type == "spherical" else squares


def warn_if_outweighed(model: BaseHMM, stats: Stats) -> None:
    """For a `GaussianHMM` whose last update was from `stats`."""
    default = np.all(model.covars_prior == DEFAULT_PRIOR) and model.covars_weight == DEFAULT_WEIGHT
    if "c" not in model.params or not default:
        return
    squares = _sums_of_squares(model.covariance_type, stats)
    least = squares.min(initial=np.inf, where=squares > 0)
    if least < DEFAULT_PRIOR:
        harmless = 0.01 * least / stats["post"].sum()
        warnings.warn(
            f"the default covars_prior outweighs the data: it adds {DEFAULT_PRIOR} to a sum of "
            f"squares of only {least:.2g}, so variances are too large and states may be wrong; "
            f"fit again with covars_prior={harmless:.0e} and min_covar={harmless:.0e}, or with X "
            "in units that make its spread within a state about 1; either way allow enough "
            f"updates, such as n_iter={max(model.n_iter, 100)}",
            stacklevel=4,  # the caller of `fit`
        )
