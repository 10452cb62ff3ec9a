"""Emissions that a subclass defines, by overriding one of hmmlearn's methods for densities."""

from collections.abc import Callable

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.parts import AS_GIVEN, Part, Stats
from hmrnn_core.engine.protocol import Outputs
from hmrnn_core.inference.calls import log
from hmrnn_core.results import Array, cut

ROWS_AT_ONCE = 1024  # hmmlearn's statistics take up to K x M x D x D numbers for each


def log_of(likelihood: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda X: np.asarray(log(likelihood(X)))


class HookedPart(Part):
    """Calls `hook` once on each sequence, so it holds for the model's present parameters only."""

    def __init__(
        self,
        hook: Callable[[Array], Array],
        model: BaseHMM,
        X: Array,
        lengths: Array,
        origin: tuple[int, int],
    ) -> None:
        k = model.n_components
        self.logs = [
            np.array(hook(rows), np.float64) if len(rows) else np.empty((0, k))
            for rows in cut(X, lengths, None)
        ]
        for n, logs in enumerate(self.logs, origin[0]):
            if logs.shape[1:] != (k,):
                raise ValueError(
                    f"the likelihoods of sequence {n} have shape {logs.shape}; return a row for "
                    f"each step and a column for each of the {k} states"
                )
        # As in hmmlearn, the steps are the rows that come back, which may be fewer than went in.
        super().__init__(model, X, np.array([len(logs) for logs in self.logs]), origin)

    def pack(self, model: BaseHMM, X: Array) -> None:
        self.X = X
        self.density = np.concatenate(self.logs)

    def log_density(self, model: BaseHMM, order: slice = AS_GIVEN) -> Array:
        return self.density[:, order].copy()

    def count_emissions(self, model: BaseHMM, stats: Stats) -> Outputs:
        """By hmmlearn's own method. A lattice of one step leaves it no transitions to count."""
        outputs = self.infer("counts", model)
        posteriors = outputs.counts.emission
        chain = {"nobs": stats["nobs"], "start": stats["start"].copy()}
        for start in range(0, max(len(self.X), len(posteriors)), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            given = self.X[rows], self.density[:1], posteriors[rows]
            model._accumulate_sufficient_statistics(stats, *given, None, None)  # noqa: SLF001
        stats.update(chain)
        return outputs
