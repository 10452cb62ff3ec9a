"""The HMM as a network."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hmrnn_core.bindings.torch.devices import DTYPES
from hmrnn_core.bindings.torch.functions import log_likelihood
from hmrnn_core.fitting import random_model
from hmrnn_core.model import HMM

_PARTS = ("initial", "transition", "emission")


class HMRNN(nn.Module):
    """An HMM whose parameters are softmax logits, so that any optimiser can train it.

    `initial_logits`, `transition_logits` and `emission_logits` are the parameters. Each has a
    buffer, `initial_zeros` and so on, that is -inf at structural zeros and 0 elsewhere.
    Without a `seed`, the start is drawn from torch's generator, like that of any other module.
    """

    def __init__(
        self, n_states: int, n_symbols: int, *, seed: Any = None, dtype: torch.dtype | None = None
    ) -> None:
        super().__init__()
        if seed is None:
            seed = torch.randint(2**62, (), device="cpu").item()
        self._adopt(random_model(n_states, n_symbols, np.random.default_rng(seed)), dtype)

    def _adopt(self, model: HMM, dtype: torch.dtype | None) -> None:
        self.n_states, self.n_symbols = model.n_states, model.n_symbols
        dtype = dtype or torch.get_default_dtype()
        for part in _PARTS:
            p = getattr(model, part)
            logits = torch.tensor(np.log(np.where(p > 0, p, 1)), dtype=dtype)
            self.register_parameter(f"{part}_logits", nn.Parameter(logits))
            self.register_buffer(
                f"{part}_zeros", torch.tensor(np.where(p > 0, 0, -np.inf), dtype=dtype)
            )

    @classmethod
    def from_hmm(cls, model: HMM) -> Self:
        """A network with the probabilities, structural zeros and dtype of `model`."""
        net = cls(1, 1, seed=0)
        net._adopt(model, getattr(torch, model.dtype.name))
        return net

    def log_parameters(self) -> tuple[Tensor, Tensor, Tensor]:
        """The normalised log_initial, log_transition and log_emission."""
        initial, transition, emission = (
            (getattr(self, f"{part}_logits") + getattr(self, f"{part}_zeros")).log_softmax(-1)
            for part in _PARTS
        )
        return initial, transition, emission

    def to_hmm(self) -> HMM:
        """The model that the network stands for now."""
        logs = [log.detach().cpu() for log in self.log_parameters()]
        dtype = DTYPES.get(logs[0].dtype, "float32")
        least = float(
            np.finfo(dtype).smallest_subnormal
        )  # underflow must not make a structural zero
        rows = (
            log.double().exp().clamp_min(least).where(log > -torch.inf, log.exp()) for log in logs
        )
        return HMM(*rows, dtype=dtype, normalize=True)

    def forward(self, observations: Any, lengths: Any = None) -> Tensor:
        """Each sequence's negative log-likelihood, (N,): the paper's output unit."""
        return -log_likelihood(*self.log_parameters(), observations, lengths=lengths)

    def extra_repr(self) -> str:
        return f"n_states={self.n_states}, n_symbols={self.n_symbols}"
