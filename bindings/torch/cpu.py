"""Hand CPU tensors to the engine."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hmrnn_core import engine
from hmrnn_core.batch import Batch, Steps, Weights
from hmrnn_core.bindings.torch.arguments import DTYPES
from hmrnn_core.distributions import first_entry
from hmrnn_core.kernels.scans import are_alike, are_logs
from hmrnn_core.parameters import Parameters
from hmrnn_core.results import Array

_MEND = "a log-probability is finite, or -inf for a structural zero"


def _copy(tensor: Tensor) -> Array:
    return tensor.numpy(force=True).astype(np.float64, order="C")


class Pass:
    """The log-likelihoods of a batch, and their gradients under any upstream gradient."""

    def __init__(self, initial: Tensor, transition: Tensor, emitted: Tensor, batch: Batch) -> None:
        self._batch, self._dense = batch, emitted.ndim == 3
        start, moves = _copy(initial), _copy(transition)
        emission = np.empty((start.size, 0)) if self._dense else _copy(emitted)
        if not are_logs(start, moves, emission):
            named = {"log_initial": start, "log_transition": moves, "log_emission": emission}
            for name, array in named.items():
                if not (array < np.inf).all():
                    raise ValueError(f"{first_entry(name, array, ~(array < np.inf))}; {_MEND}")
        self._dtype = DTYPES[initial.dtype]
        self._parameters = Parameters(start, moves, emission, self._dtype, True)

    def _steps(self, emitted: Tensor, smoothed: bool) -> Steps | None:
        if not self._dense:
            return None
        density = np.ascontiguousarray(emitted.numpy(force=True))
        n, width, _ = density.shape
        allocate: Any = np.empty if n * width == self._batch.n_steps else np.zeros
        results = allocate(density.shape, density.dtype) if smoothed else None
        return Steps(np.arange(n) * width, density, results)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array.astype(self._dtype, copy=False))

    def forward(self, emitted: Tensor, differentiable: bool) -> Tensor:
        """If `differentiable`, this also finds the gradient of the sum: the usual one."""
        steps = self._steps(emitted, differentiable)
        scores, self._counts, finite = engine.run(
            "counts" if differentiable else "score", self._parameters, self._batch, None, steps
        )
        self._smoothed = steps and steps.results
        self._possible = None if finite else scores > -np.inf
        if not finite and steps:
            self._check_density(steps, scores)
        return self._tensor(scores)

    def _check_density(self, steps: Steps, scores: Array) -> None:
        assert steps.density is not None
        for n in np.flatnonzero(np.isnan(scores)):
            density = steps.density[n, : self._batch.lengths[n]]
            for t, state in np.argwhere(~(density < np.inf))[:1]:
                raise ValueError(
                    f"log_density is {density[t, state]} at sequence {n}, step {t}, state {state}; "
                    f"{_MEND}, and 0 in every state for a missing observation"
                )
            scores[n] = -np.inf  # the sum of its densities overflowed

    def backward(self, emitted: Tensor, upstream: Tensor, shared: bool) -> list[Tensor | None]:
        """The gradients by the three tensors; by the first two only if `shared`."""
        weights = upstream.numpy(force=True)
        if self._possible is not None:
            weights = np.where(self._possible, weights, 0)
        factor, counts = 1.0, self._counts
        if weights.size and are_alike(weights):
            factor = weights[0]
        elif shared or not self._dense:
            given = Weights(weights.astype(np.float64)), self._steps(emitted, True)
            counts = engine.run("counts", self._parameters, self._batch, *given)[1]
        gradients: list[Tensor | None] = [self._tensor(array * factor) for array in counts]
        if self._smoothed is not None:
            gradients[2] = torch.from_numpy(self._smoothed) * torch.tensor(weights)[:, None, None]
        return gradients
