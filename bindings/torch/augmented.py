"""The paper's augmented HMRNN: covariates on the initial state, and a head for a second outcome."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from hmrnn_core.bindings.torch import devices, functions
from hmrnn_core.bindings.torch.arguments import TorchData, check_alike, check_device
from hmrnn_core.bindings.torch.modes import is_transformed
from hmrnn_core.bindings.torch.modules import HMRNN, match_to_alphabet
from hmrnn_core.bindings.torch.weights import apply_weights, read_weighted
from hmrnn_core.data.forms import LabelsLike, Lengths, Seed, StepLike
from hmrnn_core.data.values import check_count
from hmrnn_core.fitting.options import Frozen, Zeros
from hmrnn_core.model.hmm import HMM


class Losses(NamedTuple):
    """Each sequence's negative log-likelihoods, (N,). An impossible one has inf and 0."""

    observation: Tensor
    head: Tensor

    @property
    def total(self) -> Tensor:
        return self.observation + self.head


def _checked(name: str, values: Tensor, wrong: Tensor, mend: str) -> Tensor:
    """`values`, unless one is `wrong`: that raises, or is NaN where values cannot be inspected."""
    if (
        torch.compiler.is_compiling()
        or is_transformed()
        or not devices.engine_for(values.device).may_wait
    ):
        return values.masked_fill(wrong, torch.nan)
    if wrong.any():
        index = wrong.nonzero()[0].tolist()
        raise ValueError(f"{name}{index} is {values[tuple(index)].item()}; {mend}")
    return values


def _adopt(net: "AugmentedHMRNN", chain: HMRNN, n_covariates: int, head_state: int) -> None:
    """Give `net` its `chain`, with a covariate layer and a head of the sizes to suit."""
    k = chain.n_states
    bias = chain.initial_logits
    if check_count(head_state, "head_state", -k) >= k:
        raise ValueError(
            f"head_state is {head_state}; there are {k} states, so use {-k} to {k - 1}"
        )
    net.n_covariates = check_count(n_covariates, "n_covariates", 0)
    net.head_state = int(head_state) % k
    net.chain = chain
    net.covariate_weight = nn.Parameter(bias.new_zeros(k, n_covariates), bias.requires_grad)
    net.head_intercept = nn.Parameter(bias.new_zeros(()))
    net.head_slope = nn.Parameter(bias.new_ones(()))


class AugmentedHMRNN(nn.Module):
    """An `HMRNN`, `chain`, that a layer of covariates feeds and a sigmoid head reads.

    A sequence's initial logits are `chain.initial_logits + covariate_weight @ covariates`, so
    `chain` alone is the model at covariates of 0. The chance of an outcome at step t is
    `sigmoid(head_intercept + head_slope * p)`, where p is the probability of `head_state` given
    the observations before t: the paper's h1, normalised. Outcomes do not update the filter.

    The keywords are those of `HMRNN`. Freezing "initial" freezes `covariate_weight` too.
    """

    chain: HMRNN
    n_covariates: int
    head_state: int
    covariate_weight: nn.Parameter
    head_intercept: nn.Parameter
    head_slope: nn.Parameter

    def __init__(
        self,
        n_states: int,
        n_symbols: int,
        n_covariates: int,
        head_state: int = -1,
        *,
        zeros: Zeros = None,
        frozen: Frozen = (),
        seed: Seed = None,
        dtype: torch.dtype | None = None,
        labels: LabelsLike = None,
        step: StepLike = None,
    ) -> None:
        super().__init__()
        chain = HMRNN(
            n_states,
            n_symbols,
            zeros=zeros,
            frozen=frozen,
            seed=seed,
            dtype=dtype,
            labels=labels,
            step=step,
        )
        _adopt(self, chain, n_covariates, head_state)

    @classmethod
    def from_hmm(
        cls,
        model: HMM,
        n_covariates: int,
        head_state: int = -1,
        *,
        zeros: Zeros = None,
        frozen: Frozen = (),
    ) -> Self:
        """A network that starts as `model`, with covariates that have no effect yet."""
        net = cls(1, 1, 0, seed=0)
        _adopt(net, HMRNN.from_hmm(model, zeros=zeros, frozen=frozen), n_covariates, head_state)
        return net

    def log_parameters(self, covariates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """log_initial, (N, K), for (N, n_covariates) `covariates`; log_transition; log_emission."""
        weight, covariates = check_alike(
            **{"the network": self.covariate_weight, "covariates": covariates}
        )
        if covariates.ndim != 2 or covariates.shape[1] != self.n_covariates:
            raise ValueError(
                f"covariates has shape {tuple(covariates.shape)}; give (N, {self.n_covariates})"
            )
        wrong = ~covariates.isfinite()
        if covariates.requires_grad:  # a network's output, which has overflowed: no fault of data
            covariates = covariates + torch.zeros_like(covariates).masked_fill(wrong, torch.nan)
        else:
            mend = "impute it, or drop the sequence"
            covariates = _checked("covariates", covariates, wrong, mend)
        logits = self.chain.initial_logits + (covariates[:, None] * weight).sum(-1)  # not autocast
        return self.chain.log_parameters(initial_logits=logits)

    def _head(
        self, observations: TorchData, covariates: Tensor, lengths: Lengths
    ) -> tuple[Tensor, ...]:
        """Log-likelihoods; the head's (N, T) logits; and the steps that have a prediction."""
        observations, lengths = match_to_alphabet(self.chain.alphabet, observations, lengths)
        scores, predicted, _ = functions.filter(
            *self.log_parameters(covariates), observations, lengths=lengths
        )
        if isinstance(predicted, list):
            none = scores.new_zeros(0, 0, self.chain.n_states)
            predicted = pad_sequence(predicted, batch_first=True) if predicted else none
        real = predicted.sum(-1) > 0  # padding is 0, and an impossible sequence NaN
        impaired = predicted[..., self.head_state].where(real, 0)
        return scores, self.head_intercept + self.head_slope * impaired, real

    def predict(
        self, observations: TorchData, covariates: Tensor, lengths: Lengths = None
    ) -> Tensor:
        """The chance of an outcome, (N, T): 0 past each length, NaN for an impossible sequence."""
        scores, logits, real = self._head(observations, covariates, lengths)
        return logits.sigmoid().where(real, 0).where(scores.isfinite()[:, None], torch.nan)

    def forward(
        self,
        observations: TorchData,
        covariates: Tensor,
        outcomes: Tensor | None = None,
        lengths: Lengths = None,
        *,
        weighted: bool | None = None,
    ) -> Losses:
        """The observation and head terms of the loss. Without `outcomes`, the head term is 0.

        `outcomes` is an (N, T) tensor of 0 and 1, in which -1 or NaN is missing. Whatever it holds
        past each sequence's length is ignored. `weighted` is as for `HMRNN`, and covers both terms.
        """
        weights = read_weighted(weighted, observations, self.head_slope.device)
        losses = self._losses(observations, covariates, outcomes, lengths)
        return Losses(*[apply_weights(term, weights) for term in losses])

    def _losses(
        self, observations: TorchData, covariates: Tensor, outcomes: Tensor | None, lengths: Lengths
    ) -> Losses:
        if outcomes is None:
            observations, lengths = match_to_alphabet(self.chain.alphabet, observations, lengths)
            scores = functions.log_likelihood(
                *self.log_parameters(covariates), observations, lengths=lengths
            )
            # DistributedDataParallel waits for a gradient of every parameter, so the head gets 0.
            unused = 0 * (self.head_intercept + self.head_slope)
            return Losses(-scores, torch.zeros_like(scores) + unused)
        if not isinstance(outcomes, Tensor):
            raise TypeError(f"outcomes is a {type(outcomes).__name__}; give an (N, T) tensor")
        scores, logits, real = self._head(observations, covariates, lengths)
        check_device("outcomes", outcomes, "the network", logits)
        if outcomes.shape != logits.shape:
            raise ValueError(
                f"outcomes has shape {tuple(outcomes.shape)}; give one for each step, "
                f"{tuple(logits.shape)}"
            )
        outcomes = outcomes.to(logits.dtype)
        known = real & (outcomes != -1) & ~outcomes.isnan()
        outcomes = outcomes.where(known, 0)
        wrong = (outcomes != 0) & (outcomes != 1)
        outcomes = _checked(
            "outcomes", outcomes, wrong, "use 0 or 1, or -1 or NaN if it is missing"
        )
        terms = functional.binary_cross_entropy_with_logits(logits, outcomes, reduction="none")
        head = terms.where(known, 0).sum(1)
        return Losses(-scores, scores.where(scores.isnan(), head))

    def extra_repr(self) -> str:
        return f"n_covariates={self.n_covariates}, head_state={self.head_state}"
