"""The five estimators. Their arguments, initialisation and M-steps are hmmlearn's."""

from functools import partial
from typing import ClassVar

import numpy as np
from hmmlearn import hmm

from hmrnn_core.bindings.hmmlearn import counts, gaussians, hooks, inputs, priors, repairs, symbols
from hmrnn_core.bindings.hmmlearn.batched import BatchedHMM
from hmrnn_core.bindings.hmmlearn.parts import Stats
from hmrnn_core.data.forms import Lengths
from hmrnn_core.results import Array


class CategoricalHMM(BatchedHMM, hmm.CategoricalHMM):
    __doc__ = hmm.CategoricalHMM.__doc__
    _part = symbols.SymbolPart
    _row_tests: ClassVar = {"emissionprob_": repairs.distributions}

    def __init_subclass__(cls) -> None:
        """hmmlearn's would wrap each method again for its docstring, which reads as overriding."""

    def _read_rows(self, X: Array) -> Array:
        return inputs.as_symbols(X)


class MultinomialHMM(BatchedHMM, hmm.MultinomialHMM):
    __doc__ = hmm.MultinomialHMM.__doc__
    _part = counts.MultinomialPart
    _row_tests: ClassVar = {"emissionprob_": repairs.distributions}

    def _read_rows(self, X: Array) -> Array:
        return inputs.as_whole_numbers(X, "count")


class PoissonHMM(BatchedHMM, hmm.PoissonHMM):
    __doc__ = hmm.PoissonHMM.__doc__
    _part = counts.PoissonPart
    _row_tests: ClassVar = {"lambdas_": repairs.finite}

    def _read_rows(self, X: Array) -> Array:
        return inputs.as_whole_numbers(X, "count", inputs.LARGEST_COUNT)

    def _init(self, X: Array, lengths: Lengths = None) -> None:
        given = getattr(self, "lambdas_", None)
        with np.errstate(divide="ignore", invalid="ignore"):
            super()._init(X, lengths)
        if self.lambdas_ is not given:
            self.lambdas_: Array = repairs.starting_rates(self.lambdas_, X)


class _NormalHMM(BatchedHMM):
    """An estimator with means and covariances, the second of which are updated from the first."""

    _covariances: ClassVar[str]  # the attribute

    def _usable(self, covariances: Array) -> repairs.Verdicts:
        raise NotImplementedError

    def _do_mstep(self, stats: Stats) -> None:
        m_step = partial(super()._do_mstep, stats)
        means = self.means_
        covariances = getattr(self, self._covariances)
        m_step()
        visited = repairs.finite(self.means_)
        repairs.keep(self, "means_", means, visited)
        if "c" in self.params:
            if not visited.all():  # a NaN mean spoils every covariance that is tied to its own
                repairs.update_covariances(self, m_step)
            usable = self._usable(getattr(self, self._covariances))
            if self.covariance_type == "tied":
                visited = np.any(visited, axis=-1)
            repairs.keep(self, self._covariances, covariances, usable & visited)


class GaussianHMM(_NormalHMM, hmm.GaussianHMM):
    __doc__ = hmm.GaussianHMM.__doc__
    _part = gaussians.GaussianPart
    _covariances = "_covars_"

    def _usable(self, covariances: Array) -> repairs.Verdicts:
        return repairs.gaussian_covariances(self.covariance_type, covariances)

    def _review_fit(self, stats: Stats) -> None:
        priors.warn_if_outweighed(self, stats)

    def _needs_sufficient_statistics_for_mean(self) -> bool:
        return "m" in self.params or "c" in self.params  # the covariances' update reads them too


class GMMHMM(_NormalHMM, hmm.GMMHMM):
    __doc__ = hmm.GMMHMM.__doc__
    _part = gaussians.MixturePart
    _row_tests: ClassVar = {"weights_": repairs.distributions}
    _covariances = "covars_"

    def _usable(self, covariances: Array) -> repairs.Verdicts:
        return repairs.mixture_covariances(self.covariance_type, covariances)


for _estimator in (CategoricalHMM, MultinomialHMM, PoissonHMM, GaussianHMM, GMMHMM):
    _estimator.original_hooks = hooks.record(_estimator)
