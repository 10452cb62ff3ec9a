"""The HMM as a network."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hmrnn_core.alphabet import Alphabet
from hmrnn_core.bindings.torch import checkpoints
from hmrnn_core.bindings.torch.arguments import TorchData, check_alike
from hmrnn_core.bindings.torch.devices import DTYPES
from hmrnn_core.bindings.torch.functions import log_likelihood
from hmrnn_core.bindings.torch.symbols import on_host
from hmrnn_core.bindings.torch.weights import apply_weights, read_weighted
from hmrnn_core.data.forms import LabelsLike, Lengths, Seed, StepLike
from hmrnn_core.data.steps import Step
from hmrnn_core.data.values import Labels
from hmrnn_core.fitting.options import PARTS, Frozen, Zeros, read_parts, read_zeros
from hmrnn_core.fitting.search.starts import random_model
from hmrnn_core.model.hmm import HMM
from hmrnn_core.model.parameters import without_underflow
from hmrnn_core.results import Array


def _find_zeros(zeros: Zeros, model: HMM) -> dict[str, Array]:
    """Where each part is 0: in `model`, or according to `zeros`."""
    if isinstance(zeros, Mapping):
        zeros = {part: on_host(mask) for part, mask in zeros.items()}
    return read_zeros(zeros, {part: getattr(model, part) == 0 for part in PARTS})


def _adopt(net: "HMRNN", model: HMM, zeros: Zeros, frozen: Frozen, dtype: torch.dtype) -> None:
    """Give `net` the sizes, alphabet and probabilities of `model`."""
    net.n_states = model.n_states
    net.n_symbols = model.n_symbols
    net.alphabet = model.alphabet
    fixed = read_parts(frozen, "frozen")
    for part, zero in _find_zeros(zeros, model).items():
        logits = torch.tensor(np.log(np.where(zero, 1, getattr(model, part))), dtype=dtype)
        net.register_parameter(f"{part}_logits", nn.Parameter(logits, part not in fixed))
        net.register_buffer(f"{part}_zeros", torch.tensor(np.where(zero, -np.inf, 0), dtype=dtype))


def match_to_alphabet(
    alphabet: Alphabet, observations: TorchData, lengths: Lengths
) -> tuple[TorchData, Lengths]:
    """The observations, coded as a network with `alphabet` codes its symbols, and their lengths."""
    if isinstance(observations, Tensor | PackedSequence) or alphabet.leaves_alone(observations):
        return observations, lengths
    return alphabet.read(observations, on_host(lengths)), None


class HMRNN(nn.Module):
    """An HMM whose parameters are softmax logits, so that any optimiser can train it.

    Its parts are "initial", "transition" and "emission". `zeros` maps a part to a boolean mask
    that is True at its structural zeros. The parts named in `frozen` do not require gradients.
    Without a `seed`, the start is drawn from torch's generator, like that of any other module.
    `labels` and `step` are as for an `HMM`, and the `state_dict` holds them. A tensor of
    observations always holds the symbols 0..C-1.

    `initial_logits`, `transition_logits` and `emission_logits` are the parameters. Each has a
    buffer, `initial_zeros` and so on, that is -inf at structural zeros and 0 elsewhere. `alphabet`
    holds the labels and the step, and is for the library's own use.
    """

    n_states: int
    n_symbols: int
    alphabet: Alphabet
    initial_logits: nn.Parameter
    transition_logits: nn.Parameter
    emission_logits: nn.Parameter
    emission_zeros: Tensor
    # `checkpoints.KEY`: torch's tools look up each key of a state_dict, and want a tensor or None.
    _labels_and_step = None

    def __init__(
        self,
        n_states: int,
        n_symbols: int,
        *,
        zeros: Zeros = None,
        frozen: Frozen = (),
        seed: Seed = None,
        dtype: torch.dtype | None = None,
        labels: LabelsLike = None,
        step: StepLike = None,
    ) -> None:
        super().__init__()
        if seed is None:
            seed = int(torch.randint(2**62, (), device="cpu"))
        start = random_model(n_states, n_symbols, np.random.default_rng(seed))
        start = HMM(start.initial, start.transition, start.emission, labels=labels, step=step)
        _adopt(self, start, zeros, frozen, dtype or torch.get_default_dtype())

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_alphabet" in state:  # its name in the pickles of version 0.1.0
            state["alphabet"] = state.pop("_alphabet")
        super().__setstate__(state)

    @classmethod
    def from_hmm(cls, model: HMM, *, zeros: Zeros = None, frozen: Frozen = ()) -> Self:
        """A network with the probabilities, structural zeros, dtype, labels and step of `model`.

        `zeros` adds to the model's own, and the rest of their rows is rescaled.
        """
        if not isinstance(model, HMM):
            raise TypeError(f"model is a {type(model).__name__}; give an hmrnn_core.HMM")
        net = cls(1, 1, seed=0)
        _adopt(net, model, zeros, frozen, getattr(torch, model.dtype.name))
        return net

    @property
    def labels(self) -> Labels | None:
        """What each symbol stands for, if they have names."""
        return self.alphabet.labels

    @property
    def step(self) -> Step | None:
        """The time that one transition takes, if it is known."""
        return self.alphabet.step

    def _save_to_state_dict(
        self, destination: dict[str, Tensor], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        checkpoints.save(destination, prefix, self.alphabet, self.emission_zeros.device)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """torch passes a copy of the caller's dict, and last a list that collects errors."""
        try:
            self.alphabet = checkpoints.load(state_dict, prefix, self.alphabet, self.n_symbols)
        except ValueError as error:
            rest[-1].append(str(error))
        else:
            super()._load_from_state_dict(state_dict, prefix, *rest)

    def _normalised(self, part: str, supplied: Tensor | None = None) -> Tensor:
        name = f"{part}_logits"
        zeros = getattr(self, f"{part}_zeros")
        if supplied is None:
            return (getattr(self, name) + zeros).log_softmax(-1)
        zeros, supplied = check_alike(**{"the network": zeros, name: supplied})
        if supplied.ndim not in (zeros.ndim, 2 * zeros.ndim) or (
            supplied.shape[-zeros.ndim :] != zeros.shape
        ):
            k = self.n_states
            varying = f"(N, {k})" if part == "initial" else f"(N or 1, T - 1 or 1, {k}, {k})"
            raise ValueError(
                f"{name} has shape {tuple(supplied.shape)}; give {tuple(zeros.shape)} or {varying}"
            )
        logits = supplied.where(zeros == 0, zeros)
        # A row with no softmax is NaN, and passes back the gradient that it gets: 0 if it is
        # padding, where a softmax would send NaN to the caller's network, and NaN if it is read.
        usable = logits.amax(-1, keepdim=True).isfinite()
        return logits.where(usable, 0).log_softmax(-1).where(usable, logits + torch.nan)

    def log_parameters(
        self, *, initial_logits: Tensor | None = None, transition_logits: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The normalised log_initial, log_transition and log_emission that `forward` uses."""
        return (
            self._normalised("initial", initial_logits),
            self._normalised("transition", transition_logits),
            self._normalised("emission"),
        )

    def to_hmm(self) -> HMM:
        """The model that the network's own parameters stand for now."""
        logs = [log.detach().cpu() for log in self.log_parameters()]
        dtype = DTYPES.get(logs[0].dtype, "float32")
        # A finite logit is no structural zero, though its exponential may underflow.
        rows = (log.double().exp().clamp_min(math.ulp(0.0)) * (log > -torch.inf) for log in logs)
        kept = (without_underflow(each.numpy(), dtype) for each in rows)
        return HMM(*kept, dtype=dtype, normalize=True, labels=self.labels, step=self.step)

    def forward(
        self,
        observations: TorchData,
        lengths: Lengths = None,
        *,
        initial_logits: Tensor | None = None,
        transition_logits: Tensor | None = None,
        weighted: bool | None = None,
    ) -> Tensor:
        """Each sequence's negative log-likelihood, (N,): the paper's output unit.

        `initial_logits`, (K,) or (N, K), and `transition_logits`, (K, K) or
        (N or 1, T - 1 or 1, K, K), take the place of the parameters of those names. Whatever they
        hold at structural zeros is ignored, and a softmax normalises the rest.

        For a `Sequences` with weights, `weighted` must say whether the losses are multiplied by
        them, as they must be to train on what `fit` maximises.
        """
        weights = read_weighted(weighted, observations, self.emission_zeros.device)
        logs = self.log_parameters(
            initial_logits=initial_logits, transition_logits=transition_logits
        )
        observations, lengths = match_to_alphabet(self.alphabet, observations, lengths)
        return apply_weights(-log_likelihood(*logs, observations, lengths=lengths), weights)

    def extra_repr(self) -> str:
        frozen = tuple(p for p in PARTS if not getattr(self, f"{p}_logits").requires_grad)
        sizes = f"n_states={self.n_states}, n_symbols={self.n_symbols}"
        return f"{sizes}, frozen={frozen}" if frozen else sizes
