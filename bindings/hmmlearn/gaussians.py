"""Gaussian emissions, and mixtures of M of them in each state."""

from collections.abc import Iterator

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.blocks import BlockedPart
from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.bindings.hmmlearn.normals import MATRIX_TYPES, Normals
from hmrnn_core.bindings.hmmlearn.parts import Stats
from hmrnn_core.model.gaussians import moments
from hmrnn_core.results import Array

LOWEST = float(np.finfo(np.float64).min)


class GaussianPart(BlockedPart):
    def block_logs(self, model: BaseHMM) -> Iterator[Array]:
        k = model.n_components
        d = self.n_features
        kind = model.covariance_type
        means = parameter(model, "means_", (k, d), LOWEST)
        shape = {"full": (k, d, d), "tied": (d, d)}.get(kind, (k, d))
        if kind not in MATRIX_TYPES and np.size(model._covars_) == k:
            shape = np.shape(model._covars_)  # one variance for all of a state's features
        covariances = parameter(model, "_covars_", shape, LOWEST)
        return map(Normals.of(kind, means, covariances).log_density, self.blocks)

    def accumulate(self, model: BaseHMM, stats: Stats, posteriors: Iterator[Array]) -> None:
        for_means = model._needs_sufficient_statistics_for_mean()  # noqa: SLF001
        for_covariances = model._needs_sufficient_statistics_for_covars()  # noqa: SLF001
        if not (for_means or for_covariances):
            return
        full = model.covariance_type in MATRIX_TYPES
        key = "obs*obs.T" if full else "obs**2"
        zeros = np.zeros((model.n_components, self.n_features))
        for block, weights in zip(self.blocks, posteriors, strict=True):
            sums, squares = moments(block, weights, zeros, full)
            if for_means:
                stats["post"] += weights.sum(1)
                stats["obs"] += sums
            if for_covariances:
                stats[key] += squares


class Mixtures:
    """A model's K x M Gaussians and their weights."""

    def __init__(self, model: BaseHMM, d: int) -> None:
        k = model.n_components
        m = model.n_mix
        kind = model.covariance_type
        shape = {"full": (k, m, d, d), "tied": (k, d, d), "diag": (k, m, d), "spherical": (k, m)}
        means = parameter(model, "means_", (k, m, d), LOWEST)
        covariances = parameter(model, "covars_", shape[kind], LOWEST)
        self.log_weights = np.log(parameter(model, "weights_", (k, m)))[:, :, None]
        self.normals = Normals.of(kind, means, covariances)

    def terms(self, block: Array) -> tuple[Array, Array]:
        """The weighted densities, (K, M, steps), over each state's largest; and its log."""
        logs = self.normals.log_density(block).reshape(*self.log_weights.shape[:2], -1)
        logs += self.log_weights
        peaks = logs.max(1, initial=LOWEST)
        logs -= peaks[:, None]
        return np.exp(logs, out=logs), peaks

    def log_density(self, block: Array) -> Array:
        terms, peaks = self.terms(block)
        return np.asarray(peaks + np.log(terms.sum(1)))

    def share_out(self, block: Array, posteriors: Array) -> Array:
        """Each state's posteriors, divided among its Gaussians: (K * M, steps)."""
        terms, _ = self.terms(block)
        terms *= (posteriors / np.maximum(terms.sum(1), 1))[:, None]  # a sum below 1 is 0
        return terms.reshape(-1, block.shape[1])


class MixturePart(BlockedPart):
    def block_logs(self, model: BaseHMM) -> Iterator[Array]:
        return map(Mixtures(model, self.n_features).log_density, self.blocks)

    def accumulate(self, model: BaseHMM, stats: Stats, posteriors: Iterator[Array]) -> None:
        mixtures = Mixtures(model, self.n_features)
        shape = (model.n_components, model.n_mix)
        full = model.covariance_type in MATRIX_TYPES
        pooled = {"tied": 1, "spherical": 2}.get(model.covariance_type, ())
        for block, of_states in zip(self.blocks, posteriors, strict=True):
            weights = mixtures.share_out(block, of_states)
            sums, squares = moments(block, weights, mixtures.normals.means, full)
            stats["post_sum"] += of_states.sum(1)
            stats["post_mix_sum"] += weights.sum(1).reshape(shape)
            if "m" in model.params:
                stats["m_n"] += sums.reshape(*shape, -1)
            if "c" in model.params:
                squares = squares.reshape(*shape, *squares.shape[1:]).sum(pooled)
                stats["c_n"] = stats["c_n"] + squares  # it starts in the dtype of covars_
