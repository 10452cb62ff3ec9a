"""The log-likelihood in eager mode: the usual training step, in one pass.

Forward runs the forward-backward kernel, so backward usually only scales its counts. Where
the last backward had a different weight for each sequence, counting waits for those weights.
"""

from typing import Any

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import devices, evaluation, symbols
from hmrnn_core.bindings.torch.arguments import Arguments
from hmrnn_core.bindings.torch.derivatives import if_possible
from hmrnn_core.bindings.torch.modes import is_transformed, refuse_old_vmap
from hmrnn_core.bindings.torch.operator import sweep
from hmrnn_core.bindings.torch.spoiled import taint
from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.kernels.job import MISSING_CODE, Arrays


def _as(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """`tensor.to(dtype)` takes microseconds even when it has nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def _keep(ctx: Any, outcome: tuple[Tensor, Any, bool], dtype: torch.dtype) -> Tensor:
    scores, ctx.counts, finite = outcome
    ctx.scores = None if finite else scores.clone()
    return _as(scores, dtype)


def _weights(ctx: Any, upstream: Tensor) -> Tensor:
    refuse_old_vmap(upstream)
    return upstream if ctx.scores is None else if_possible(upstream, ctx.scores)


def _is_recorded() -> bool:
    """Whether this backward pass may itself be differentiated. Counts are constants to autograd."""
    return torch.is_grad_enabled() or is_transformed()


def _reweigh(
    ctx: Any, upstream: Tensor, weights: Tensor, job: devices.Job, arrays: Arrays | None
) -> Any:
    if weights is not upstream and upstream.stride(0) == 0:
        # That of a sum: one number. It can stay so, as impossible sequences have no counts.
        weights = upstream[:1].where(weights.any(), 0).expand_as(upstream)
    return devices.engine_for(upstream.device).reweigh(ctx.counts, weights, job, arrays)


def _shaped_as(gradients: Any, inputs: Any) -> list[Tensor]:
    return [gradient.view(like.shape) for gradient, like in zip(gradients, inputs, strict=True)]


class LogLikelihoodOfDensities(torch.autograd.Function):
    """For parameters of any shape."""

    @staticmethod
    def forward(ctx: Any, lengths: Tensor | None, *inputs: Tensor) -> Tensor:
        run = evaluation.Run("gradient", lengths, evaluation.with_all_axes(*inputs))
        scores = _keep(ctx, run.count(None), inputs[0].dtype)
        ctx.save_for_backward(lengths, *inputs, *run.own_counts)
        return scores

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        (lengths, *saved), weights = ctx.saved_tensors, _weights(ctx, upstream)
        inputs, own, summed = saved[:3], saved[3:], ctx.counts
        if _is_recorded():
            return None, *_shaped_as(sweep("gradient", lengths, *inputs, weights), inputs)
        three = evaluation.with_all_axes(*inputs)
        if own[1] is None and any(ctx.needs_input_grad[1:3]):
            run = evaluation.Run("gradient", lengths, three)
            run.give(initial_counts=own[0], results=own[2])  # a second pass writes the same there
            summed = _reweigh(ctx, upstream, weights, run.job, run.arrays)
        counts = evaluation.weigh(three, own, summed, weights, keep=True)
        spoiled = None if ctx.scores is None else ctx.scores.isnan()
        return None, *_shaped_as(evaluation.as_gradients(three, counts, spoiled, weights), inputs)


class LogLikelihood(torch.autograd.Function):
    """For shared parameters and symbols, which need no log-densities."""

    @staticmethod
    def forward(ctx: Any, data: tuple[Batch, Codes], recorded: bool, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        engine = devices.engine_for(inputs[0].device)
        ctx.job = engine.share(*inputs), *data
        if recorded and engine.counts_pay(ctx.job):
            return _keep(ctx, engine.run("counts", ctx.job, None, None), inputs[0].dtype)
        scores, _, finite = engine.run("score", ctx.job, None, None)
        return _keep(ctx, (scores, None, finite), inputs[0].dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        (initial, transition, emission), weights = ctx.saved_tensors, _weights(ctx, upstream)
        if not _is_recorded():
            counts = _reweigh(ctx, upstream, weights, ctx.job, None)
            if counts is ctx.counts:  # autograd may change them, so another pass must count again
                ctx.counts = None
            if ctx.scores is not None:
                added = taint(ctx.scores.isnan(), weights).sum()
                counts = [count + added for count in counts]
            return None, None, *[_as(count, upstream.dtype) for count in counts]
        _, batch, codes = ctx.job
        at = symbols.codes_of_batch(batch, codes, emission.device)
        three = initial, transition, symbols.look_up(emission, at)
        *chain, by_density = _shaped_as(
            sweep("gradient", torch.from_numpy(batch.lengths), *three, weights), three
        )
        rows = emission.new_zeros((emission.shape[1] + 1, len(emission)), dtype=torch.float64)
        rows = rows.index_put((at.flatten(),), by_density.flatten(0, 1).double(), accumulate=True)
        return None, None, *chain, rows[1:].T.to(emission.dtype)


def log_likelihood(given: Arguments) -> Tensor:
    initial, transition, emitted, observations, lengths = given
    wanted = initial.requires_grad or transition.requires_grad or emitted.requires_grad
    recorded = wanted and torch.is_grad_enabled()
    if observations is None or (initial.ndim, transition.ndim, emitted.ndim) != (1, 2, 2):
        lengths, *three = given.as_densities()
        if recorded:
            return LogLikelihoodOfDensities.apply(lengths, *three)
        return evaluation.evaluate("value", lengths, evaluation.with_all_axes(*three))[0]
    spoiled = None
    if isinstance(observations, Sequences):
        data = observations.batch, observations.codes
    else:
        batch = symbols.batch_for(lengths, *observations.shape)
        data = batch, symbols.pack(observations, batch, emitted.shape[1])
        if not devices.engine_for(initial.device).checks:
            # A capture must launch the kernels that its warm-up did, so bad codes are set aside.
            bad = data[1].flat > emitted.shape[1]
            data[1].flat.masked_fill_(bad, MISSING_CODE)
            spoiled = symbols.pad_codes(bad, batch, observations.shape[1]).any(1)
    scores = LogLikelihood.apply(data, recorded, initial, transition, emitted)
    if spoiled is None:
        return scores
    return scores * torch.ones_like(scores).masked_fill_(spoiled, torch.nan)
