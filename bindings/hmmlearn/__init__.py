"""hmmlearn's estimators on hmrnn's kernels. In place of `from hmmlearn import hmm`, write

    from hmrnn_core.bindings import hmmlearn as hmm

docs/hmmlearn.md lists the differences.
"""

from hmmlearn.hmm import COVARIANCE_TYPES, BaseHMM  # hmmlearn's own, at its own speed

from hmrnn_core.bindings.hmmlearn.estimators import (
    GMMHMM,
    CategoricalHMM,
    GaussianHMM,
    MultinomialHMM,
    PoissonHMM,
)

__all__ = [
    "COVARIANCE_TYPES",
    "GMMHMM",
    "BaseHMM",
    "CategoricalHMM",
    "GaussianHMM",
    "MultinomialHMM",
    "PoissonHMM",
]
