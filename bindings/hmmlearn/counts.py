"""Poisson and multinomial emissions, whose log-densities are both linear in the counts."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from hmmlearn.base import BaseHMM
from scipy.special import gammaln

from hmrnn_core.bindings.hmmlearn.blocks import BlockedPart
from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.bindings.hmmlearn.parts import Stats
from hmrnn_core.results import Array

_LOG_FACTORIALS = gammaln(np.arange(1.0, 1025.0))


def _log_factorial(counts: Array) -> Array:
    if counts.max() < _LOG_FACTORIALS.size:
        return _LOG_FACTORIALS.take(counts.astype(np.intp))
    return np.asarray(gammaln(counts + 1))


class CountPart(BlockedPart):
    """`bases` holds each block's terms that no parameter enters."""

    def pack(self, model: BaseHMM, X: Array) -> None:
        super().pack(model, X)
        self.bases = [self.base(block) for block in self.blocks]

    @abstractmethod
    def base(self, block: Array) -> Array: ...

    def log_powers(self, rates: Array) -> Iterator[Array]:
        """Each block's base plus the sum of `count * log(rate)`, where 0 * log(0) is 0."""
        never = rates == 0
        logs = np.log(rates + never)
        any_never = never.any()
        for block, base in zip(self.blocks, self.bases, strict=True):
            total = logs @ block
            total += base
            if any_never:
                total[never @ block > 0] = -np.inf
            yield total


class PoissonPart(CountPart):
    def base(self, block: Array) -> Array:
        return np.asarray(-_log_factorial(block).sum(0))

    def block_logs(self, model: BaseHMM) -> Iterator[Array]:
        rates = parameter(model, "lambdas_", (model.n_components, self.n_features))
        totals = rates.sum(1, keepdims=True)
        return (logs - totals for logs in self.log_powers(rates))

    def accumulate(self, model: BaseHMM, stats: Stats, posteriors: Iterator[Array]) -> None:
        if "l" in model.params:
            for block, weights in zip(self.blocks, posteriors, strict=True):
                stats["post"] += weights.sum(1)
                stats["obs"] += weights @ block.T


class MultinomialPart(CountPart):
    def base(self, block: Array) -> Array:
        return np.asarray(_log_factorial(block.sum(0)) - _log_factorial(block).sum(0))

    def block_logs(self, model: BaseHMM) -> Iterator[Array]:
        shape = model.n_components, self.n_features
        return self.log_powers(parameter(model, "emissionprob_", shape))

    def accumulate(self, model: BaseHMM, stats: Stats, posteriors: Iterator[Array]) -> None:
        if "e" in model.params:
            for block, weights in zip(self.blocks, posteriors, strict=True):
                stats["obs"] += weights @ block.T
