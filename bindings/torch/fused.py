"""The log-likelihood of shared parameters in eager mode: the usual training step, in one pass."""

from typing import Any

import torch
from torch import Tensor

from hmrnn_core.batch import Batch, Codes
from hmrnn_core.bindings.torch import devices, symbols
from hmrnn_core.bindings.torch.arguments import Arguments
from hmrnn_core.bindings.torch.derivatives import if_possible
from hmrnn_core.bindings.torch.modes import is_transformed, refuse_old_vmap
from hmrnn_core.bindings.torch.operator import sweep
from hmrnn_core.kernels.job import MISSING_CODE, Arrays
from hmrnn_core.sequences import Sequences


def _differentiable_gradients(
    inputs: Any, batch: Batch, codes: Codes | None, upstream: Tensor
) -> Any:
    """The gradients from the general operator, which can be differentiated again."""
    initial, transition, density = inputs
    if codes:
        at, emission = symbols.codes_of_batch(batch, codes, density.device), density
        density = symbols.look_up(emission, at)
    three = initial[None], transition[None, None], density
    by_initial, by_moves, by_density = sweep(
        "gradient", torch.from_numpy(batch.lengths), *three, upstream
    )
    if codes:
        rows = emission.new_zeros((emission.shape[1] + 1, len(emission)), dtype=torch.float64)
        rows = rows.index_put((at.flatten(),), by_density.flatten(0, 1).double(), accumulate=True)
        by_density = rows[1:].T.to(emission.dtype)
    return by_initial[0], by_moves[0, 0], by_density


class LogLikelihood(torch.autograd.Function):
    """Forward runs the forward-backward kernel, so backward usually only scales its counts."""

    @staticmethod
    def forward(
        ctx: Any,
        initial: Tensor,
        transition: Tensor,
        emitted: Tensor,
        data: tuple[Batch, Codes | None],
        recorded: bool,
    ) -> Tensor:
        (batch, codes), engine = data, devices.engine_for(initial.device)
        counting, arrays = recorded and any(ctx.needs_input_grad), None
        ctx.save_for_backward(initial, transition, emitted)
        if not codes:
            allocate = (
                emitted.new_empty
                if emitted.shape[:2].numel() == batch.n_steps
                else emitted.new_zeros
            )
            arrays = Arrays(
                devices.packed(emitted.detach()), allocate(emitted.shape) if counting else None
            )
            emitted = emitted.new_empty(len(initial), 0)
        ctx.job, ctx.arrays = (engine.share(initial, transition, emitted), batch, codes), arrays
        scores, ctx.counts, finite = engine.run(
            "counts" if counting else "score", ctx.job, None, arrays
        )
        ctx.scores = None if finite else scores.clone()
        return scores.to(initial.dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        refuse_old_vmap(upstream)
        inputs, weights = ctx.saved_tensors, upstream
        if ctx.scores is not None:
            weights = if_possible(upstream, ctx.scores)
        if torch.is_grad_enabled() or is_transformed():
            return *_differentiable_gradients(inputs, ctx.job[1], ctx.job[2], weights), None, None
        counts, arrays = ctx.counts, ctx.arrays
        if arrays is None or any(ctx.needs_input_grad[:2]):
            given = weights
            if ctx.scores is not None and upstream.stride(0) == 0:
                # That of a sum: one number. It can stay so, as impossible sequences have no counts.
                given = upstream[:1].where(weights.any(), 0).expand_as(upstream)
            counts = devices.engine_for(upstream.device).reweigh(counts, given, ctx.job, arrays)
        gradients = [count.to(upstream.dtype, copy=True) for count in counts]
        if arrays is not None:
            gradients[2] = arrays.results * weights[:, None, None]
        return *gradients, None, None


def suits(given: Arguments) -> bool:
    """Whether `log_likelihood` below can take these arguments, here and now."""
    if torch.compiler.is_compiling() or is_transformed():
        return False
    shared_emission = given.observations is None or given.emitted.ndim == 2
    return given.initial.ndim == 1 and given.transition.ndim == 2 and shared_emission


def log_likelihood(given: Arguments) -> Tensor:
    initial, transition, emitted, observations, lengths = given
    spoiled = None
    if isinstance(observations, Sequences):
        data: Any = observations._batch, observations._codes
    elif observations is None:
        data = symbols.batch_for(lengths, *emitted.shape[:2]), None
    else:
        batch = symbols.batch_for(lengths, *observations.shape)
        data = batch, symbols.pack(observations, batch, emitted.shape[1])
        if not devices.engine_for(initial.device).checks:
            # A capture must launch the kernels that its warm-up did, so bad codes are set aside.
            bad = data[1].flat > emitted.shape[1]
            data[1].flat.masked_fill_(bad, MISSING_CODE)
            spoiled = symbols.pad_codes(bad, batch, observations.shape[1]).any(1)
    scores = LogLikelihood.apply(initial, transition, emitted, data, torch.is_grad_enabled())
    if spoiled is None:
        return scores
    return scores * torch.ones_like(scores).masked_fill_(spoiled, torch.nan)
