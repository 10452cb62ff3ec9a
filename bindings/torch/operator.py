"""Every kind of sweep as one operator, for `torch.compile`, and one autograd Function.

An operator alone would give zero in forward mode without a word, and a Function with a rule for
that mode cannot be compiled. Both take their derivatives from derivatives.py.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import derivatives, evaluation, modes
from hmrnn_core.bindings.torch.derivatives import Derivatives, Run, Tensors
from hmrnn_core.bindings.torch.modes import with_batch_axis


@torch.library.custom_op("hmrnn::sweep", mutates_args=(), tags=modes.OPERATOR_TAGS)
def operator(kind: str, lengths: Tensor | None, inputs: list[Tensor]) -> list[Tensor]:
    return evaluation.evaluate(kind, lengths, inputs)


@operator.register_fake
def _(kind: str, _: Tensor | None, inputs: list[Tensor]) -> list[Tensor]:
    return evaluation.allocate_outputs(kind, inputs)


def _save(
    ctx: Any, kind: str, lengths: Tensor | None, inputs: Tensors, outputs: Tensors
) -> tuple[Tensor | None, ...]:
    ctx.kind = kind
    ctx.n_inputs = len(inputs)
    saved = lengths, *inputs, *(outputs if kind in evaluation.PLAIN else ())
    ctx.save_for_backward(*saved)
    return saved


def _follow(
    rule: Callable[..., Derivatives], run: Run, ctx: Any, saved: Any, given: Tensors
) -> Derivatives:
    lengths, *saved = saved
    return rule(
        partial(run, lengths), ctx.kind, saved[: ctx.n_inputs], saved[ctx.n_inputs :], given
    )


def _run_operator(lengths: Tensor | None, kind: str, *inputs: Tensor) -> Tensors:
    return operator(kind, lengths, list(inputs))


operator.register_autograd(
    lambda ctx, cotangents: (
        None,
        None,
        list(_follow(derivatives.pull_back, _run_operator, ctx, ctx.saved_tensors, cotangents)),
    ),
    setup_context=lambda ctx, inputs, output: _save(ctx, inputs[0], inputs[1], inputs[2], output),
)


class Sweep(torch.autograd.Function):
    @staticmethod
    def forward(lengths: Tensor | None, kind: str, *inputs: Tensor) -> Tensors:
        run = operator if modes.needs_operator(*inputs) else evaluation.evaluate
        return tuple(run(kind, lengths, list(inputs)))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Tensors) -> None:
        lengths, kind, *tensors = inputs
        ctx.save_for_forward(*_save(ctx, kind, lengths, tensors, outputs))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> Derivatives:
        modes.refuse_old_vmap(*cotangents)
        saved = ctx.saved_tensors
        return None, None, *_follow(derivatives.pull_back, Sweep.apply, ctx, saved, cotangents)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Derivatives:
        with modes.saved_for_jvp(ctx) as saved:
            return tuple(_follow(derivatives.push_forward, Sweep.apply, ctx, saved, tangents[2:]))

    @staticmethod
    def vmap(
        info: Any, axes: Sequence[int | None], lengths: Tensor | None, kind: str, *inputs: Tensor
    ) -> tuple[Tensors, int]:
        """The mapped axis joins that of the sequences."""
        size = info.batch_size
        stacks = [with_batch_axis(*pair, size) for pair in zip(inputs, axes[2:], strict=True)]
        counts = None if lengths is None else with_batch_axis(lengths, axes[0], size)
        n = stacks[2].shape[1]
        transition = stacks[1]
        if transition.shape[1] < n and transition.shape[2] > 1:  # joining would take N x T x K x K
            each = [
                Sweep.apply(
                    None if counts is None else counts[i], kind, *(stack[i] for stack in stacks)
                )
                for i in range(size)
            ]
            return tuple(map(torch.stack, zip(*each, strict=True))), 0
        joined = [stack.expand(size, n, *stack.shape[2:]).flatten(0, 1) for stack in stacks]
        for place in (0, 1):  # what every sequence shares can stay shared
            if kind in evaluation.PLAIN and axes[2 + place] is None and len(inputs[place]) == 1:
                joined[place] = inputs[place]
        outputs = Sweep.apply(None if counts is None else modes.join_lengths(counts), kind, *joined)
        outputs = [output.unflatten(0, (size, n)) for output in outputs]
        for place in (0, 1):
            if kind in evaluation.SUMMING and stacks[place].shape[1] != n:
                outputs[place] = outputs[place].sum(1, keepdim=True)
        return tuple(outputs), 0


def sweep(kind: str, lengths: Tensor | None, *inputs: Tensor) -> Tensors:
    """The outputs of `kind`, differentiable in whatever mode torch is in."""
    inputs = (*evaluation.with_all_axes(inputs[0], inputs[1], inputs[2]), *inputs[3:])
    if torch.compiler.is_compiling() and not modes.is_transformed():
        return _run_operator(lengths, kind, *inputs)
    return modes.untraced(Sweep.apply)(lengths, kind, *inputs)
