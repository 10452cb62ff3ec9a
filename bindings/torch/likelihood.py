"""The log-likelihood as one node of the autograd graph."""

from typing import Any

import torch
from torch import Tensor

from hmrnn_core.batch import Batch
from hmrnn_core.bindings.torch.arguments import read_arguments
from hmrnn_core.bindings.torch.cpu import Pass


class _FirstOrderOnly(torch.autograd.Function):
    """Ties a gradient to what it depends on, so that differentiating it raises.

    `once_differentiable` does not: it lets autograd treat the gradient as a constant.
    """

    @staticmethod
    def forward(_: Any, gradient: Tensor, *__: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(*_: Any) -> Any:
        raise NotImplementedError("log_likelihood has no second derivatives")


class LogLikelihood(torch.autograd.Function):
    """Forward runs the forward-backward kernel, so backward usually only scales its counts."""

    @staticmethod
    def forward(
        ctx: Any, initial: Tensor, transition: Tensor, emitted: Tensor, batch: Batch, recorded: bool
    ) -> Tensor:
        ctx.sweep = Pass(initial, transition, emitted, batch)
        ctx.save_for_backward(initial, transition, emitted)
        scores: Tensor = ctx.sweep.forward(emitted, recorded and any(ctx.needs_input_grad))
        return scores

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        inputs = ctx.saved_tensors
        if torch.autograd.forward_ad.unpack_dual(upstream).tangent is not None:
            raise NotImplementedError("log_likelihood has no forward-mode derivatives")
        gradients = ctx.sweep.backward(inputs[2], upstream, any(ctx.needs_input_grad[:2]))
        if torch.is_grad_enabled():
            gradients = [_FirstOrderOnly.apply(g, upstream, *inputs) for g in gradients]
        return *gradients, None, None


def log_likelihood(
    log_initial: Tensor,
    log_transition: Tensor,
    log_emission: Tensor | None = None,
    observations: Any = None,
    *,
    lengths: Any = None,
    log_density: Tensor | None = None,
) -> Tensor:
    """Each sequence's log-likelihood, (N,).

    `log_initial` is (K,) and `log_transition` (K, K), from row to column. Give `log_emission`,
    (K, C), with `observations`, an (N, T) tensor or a `Sequences`; or give `log_density`,
    (N, T, K). Steps past `lengths` are ignored.

    -inf is a structural zero. Nothing need be normalised: the result is the log of the sum over
    all paths. An impossible sequence scores -inf and has gradient 0.
    """
    if torch.compiler.is_compiling():
        outside = torch.compiler.disable(log_likelihood)
        given = log_initial, log_transition, log_emission, observations
        return outside(*given, lengths=lengths, log_density=log_density)
    emitted, batch = read_arguments(
        log_initial, log_transition, log_emission, observations, lengths, log_density
    )
    return LogLikelihood.apply(log_initial, log_transition, emitted, batch, torch.is_grad_enabled())
