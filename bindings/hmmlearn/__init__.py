"""hmmlearn's estimators on hmrnn's kernels. In place of `from hmmlearn import hmm`, write

    from hmrnn_core.bindings import hmmlearn as hmm

docs/hmmlearn.md lists the differences.
"""

from hmrnn_core.bindings.hmmlearn.estimators import (
    GMMHMM,
    CategoricalHMM,
    GaussianHMM,
    MultinomialHMM,
    PoissonHMM,
)

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]
