"""The log-likelihood in eager mode: the usual training step, in one pass.

Forward runs the forward-backward kernel, so backward usually only scales its counts. If the loss
weighs the sequences differently, the counts that they share take a second pass.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import devices, evaluation, symbols
from hmrnn_core.bindings.torch.arguments import Arguments
from hmrnn_core.bindings.torch.derivatives import if_possible
from hmrnn_core.bindings.torch.devices import DTYPES, to_engine, to_tensor
from hmrnn_core.bindings.torch.modes import is_transformed, refuse_old_vmap
from hmrnn_core.bindings.torch.operator import sweep
from hmrnn_core.bindings.torch.spoiled import are_valid, refuse_lost_answers, taint
from hmrnn_core.data.batch import MISSING_CODE, Batch, Codes
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.engine.inputs import EmissionTable, Inputs, SharedChain, Symbols
from hmrnn_core.engine.protocol import Counts

Gradients = tuple[Tensor | None, ...]


def _weights(upstream: Tensor, scores: Tensor | None) -> Tensor:
    """`scores` is None if all are finite."""
    refuse_old_vmap(upstream)
    return upstream if scores is None else if_possible(upstream, scores)


def _is_recorded() -> bool:
    """Whether this backward pass may itself be differentiated. Counts are constants to autograd."""
    return torch.is_grad_enabled() or is_transformed()


def _reweigh(
    counts: Counts, inputs: Inputs, batch: Batch, upstream: Tensor, weights: Tensor
) -> Counts:
    if upstream.stride(0) == 0:
        # That of a sum: one number. It can stay so, as impossible sequences have no counts.
        weights = upstream[:1] if weights is upstream else upstream[:1].where(weights.any(), 0)
    engine = devices.engine_for(upstream.device)
    return engine.reweigh(counts, inputs, batch, to_engine(engine, weights))


def _shaped_as(gradients: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    return [gradient.view(like.shape) for gradient, like in zip(gradients, inputs, strict=True)]


class LogLikelihoodOfDensities(torch.autograd.Function):
    """For parameters of any shape."""

    @staticmethod
    def forward(ctx: Any, lengths: Tensor | None, *inputs: Tensor) -> Tensor:
        run = evaluation.Run("gradient", lengths, evaluation.with_all_axes(*inputs))
        scores, finite, (own, ctx.summed) = run.count(None)
        ctx.scores = None if finite else scores.clone()
        ctx.save_for_backward(lengths, *inputs, *own)
        return scores.to(inputs[0].dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Gradients:
        lengths, *saved = ctx.saved_tensors
        inputs = saved[:3]
        weights = _weights(upstream, ctx.scores)
        if _is_recorded():
            return None, *_shaped_as(sweep("gradient", lengths, *inputs, weights), inputs)
        three = evaluation.with_all_axes(*inputs)
        summed = ctx.summed
        needed = zip(summed, ctx.needs_input_grad[1:], strict=True)
        if any(part is not None and is_needed for part, is_needed in needed):
            run = evaluation.Run("gradient", lengths, three)
            summed = _reweigh(summed, run.inputs, run.batch, upstream, weights)
        counts = evaluation.weigh(three, evaluation.Counted(saved[3:], summed), weights, keep=True)
        spoiled = None if ctx.scores is None else ctx.scores.isnan()
        return None, *_shaped_as(evaluation.as_gradients(three, counts, spoiled, weights), inputs)


class LogLikelihood(torch.autograd.Function):
    """For shared parameters and symbols, which need no log-densities."""

    @staticmethod
    def forward(ctx: Any, data: tuple[Batch, Codes], recorded: bool, *logs: Tensor) -> Tensor:
        # The engine reads their memory again in backward, which autograd refuses after a change.
        ctx.save_for_backward(*logs)
        engine = devices.engine_for(logs[0].device)
        initial, transition, emission = (to_engine(engine, tensor) for tensor in logs)
        ctx.batch, ctx.codes = data
        chain = SharedChain(initial, transition, logs=True)
        observed = Symbols(EmissionTable(emission, logs=True), ctx.codes)
        ctx.inputs = Inputs(chain, observed, DTYPES[logs[0].dtype])
        outputs = engine.run("counts" if recorded else "score", ctx.inputs, ctx.batch)
        scores = to_tensor(outputs.scores)
        if not outputs.finite and engine.is_synchronous and are_valid(*logs):
            refuse_lost_answers(scores.isnan())
        ctx.counts = outputs.counts
        ctx.scores = None if outputs.finite else scores.clone()
        return scores.to(logs[0].dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Gradients:
        initial, transition, emission = ctx.saved_tensors
        weights = _weights(upstream, ctx.scores)
        if not _is_recorded():
            found = _reweigh(ctx.counts, ctx.inputs, ctx.batch, upstream, weights)
            counts = list(map(to_tensor, found))
            if ctx.scores is not None:
                added = taint(ctx.scores.isnan(), weights).sum()
                counts = [count + added for count in counts]
            return None, None, *counts  # autograd converts them to the inputs' dtype
        at = symbols.codes_of_batch(ctx.batch, ctx.codes, emission.device)
        three = initial, transition, symbols.look_up(emission, at)
        lengths = torch.from_numpy(ctx.batch.lengths)
        *chain, by_density = _shaped_as(sweep("gradient", lengths, *three, weights), three)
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
        batch = observations.batch
        codes = observations.codes
    else:
        batch = symbols.batch_for(lengths, *observations.shape)
        codes = symbols.pack(observations, batch, emitted.shape[1])
        if not devices.engine_for(initial.device).may_wait:
            # A capture must launch the kernels that its warm-up did, so bad codes are set aside.
            bad = codes.flat > emitted.shape[1]
            codes.flat.masked_fill_(bad, MISSING_CODE)
            spoiled = symbols.pad_codes(bad, batch, observations.shape[1]).any(1)
    scores = LogLikelihood.apply((batch, codes), recorded, initial, transition, emitted)
    if spoiled is None:
        return scores
    return scores * torch.ones_like(scores).masked_fill_(spoiled, torch.nan)
