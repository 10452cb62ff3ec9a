"""Emissions of vectors, whose log-densities and statistics are found a block of steps at a time."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.parts import AS_GIVEN, Part, Stats
from hmrnn_core.engine.protocol import Outputs
from hmrnn_core.results import Array

# Entries in a block's largest array, which should stay in the cache; but never fewer steps than
# repay the calls. So no temporary grows with the data, as hmmlearn's steps x K x M x D x D does.
BLOCK_ENTRIES = 2**15
LEAST_STEPS = 256


class BlockedPart(Part):
    """`blocks` holds the rows of X as float64 arrays of shape (D, steps)."""

    def pack(self, model: BaseHMM, X: Array) -> None:
        self.n_features = X.shape[1]
        widest = max(self.n_features, model.n_components * getattr(model, "n_mix", 1))
        # An odd number of cache lines, or the rows of a block would evict one another.
        size = max(BLOCK_ENTRIES // widest, LEAST_STEPS) // 16 * 16 + 8
        self.rows = [slice(start, start + size) for start in range(0, len(X), size)]
        self.blocks = [np.array(X[rows].T, np.float64, order="C") for rows in self.rows]

    @abstractmethod
    def block_logs(self, model: BaseHMM) -> Iterator[Array]:
        """Each block's log-densities, (K, steps)."""

    @abstractmethod
    def accumulate(self, model: BaseHMM, stats: Stats, posteriors: Iterator[Array]) -> None:
        """Add to `stats`, given each block's posteriors, (K, steps)."""

    def log_density(self, model: BaseHMM, order: slice = AS_GIVEN) -> Array:
        density = np.empty((self.batch.n_steps, model.n_components))
        with np.errstate(all="ignore"):
            for rows, logs in zip(self.rows, self.block_logs(model), strict=True):
                density[rows] = logs[order].T
        return density

    def count_emissions(self, model: BaseHMM, stats: Stats) -> Outputs:
        outputs = self.infer("counts", model)
        posteriors = outputs.counts.emission
        with np.errstate(all="ignore"):
            self.accumulate(model, stats, (posteriors[rows].T.copy() for rows in self.rows))
        return outputs
