"""Each kind of sweep's derivatives, as other kinds. evaluation.py lists the kinds.

A rule takes `run(kind, *inputs)`, the inputs and outputs, and the outputs' cotangents or the
inputs' tangents. Smoothed states are the gradient by the log-densities and a Hessian is
symmetric, so one Hessian-vector product serves both, forward and in reverse.

The kinds of the highest order are linear in a direction, so their derivatives by it are known.
That is all that `torch.autograd.functional` asks of them for `jvp` and `hvp`. Their other inputs
pass through `_LastOrder`, which raises if a derivative by those is wanted.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import paths
from hmrnn_core.bindings.torch.spoiled import by_sequence, in_use, taint

Run = Callable[..., Sequence[Tensor]]
Tensors = Sequence[Tensor]
Derivatives = Sequence[Tensor | None]  # None where there is none

_NO_THIRD = "log_likelihood has no third derivatives, and smooth no second ones"
_NO_SECOND = "filter has no second derivatives"


class _LastOrder(torch.autograd.Function):
    """The identity, without derivatives. torch asks for them only if its result needs them."""

    generate_vmap_rule = True

    @staticmethod
    def forward(_: str, *tensors: Tensor) -> Tensors:
        return tuple(tensor.view_as(tensor) for tensor in tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[object, ...], _: object) -> None:
        ctx.refusal = inputs[0]

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise NotImplementedError(ctx.refusal)

    @staticmethod
    def jvp(ctx: Any, *_: Tensor) -> NoReturn:
        raise NotImplementedError(ctx.refusal)


def if_possible(weights: Tensor, scores: Tensor) -> Tensor:
    """An impossible sequence has gradient 0, even under an infinite weight."""
    return weights.masked_fill(scores == -torch.inf, 0)


def _curvature(run: Run, three: Tensors, weights: Tensor, direction: Tensors) -> Tensors:
    return run("curvature", *_LastOrder.apply(_NO_THIRD, *three, weights), *direction)


def _filter_tangents(run: Run, three: Tensors, scores: Tensor, tangents: Tensors) -> Tensors:
    found = run("filter_tangent", *_LastOrder.apply(_NO_SECOND, *three), *tangents)
    return [each.masked_fill(by_sequence(scores == -torch.inf, each), 0) for each in found]


def _filter_gradient(run: Run, three: Tensors, scores: Tensor, cotangents: Tensors) -> Tensors:
    weights = if_possible(cotangents[0], scores)
    return run("filter_gradient", *_LastOrder.apply(_NO_SECOND, *three), weights, *cotangents[1:])


def _smooth_gradient(run: Run, three: Tensors, smoothed: Tensor, cotangent: Tensor) -> Tensors:
    initial, transition, density = three
    lost = smoothed[:, :1, :1].isnan().flatten(1).any(1)  # all of its rows are NaN, or none
    # A sequence without a posterior counts only if it is used, and then only to be found spoiled.
    counted = ~lost | in_use(cotangent)
    direction = (
        torch.zeros_like(initial),
        torch.zeros_like(transition),
        cotangent.masked_fill(by_sequence(lost, cotangent), 0),
    )
    return _curvature(run, three, counted.to(density.dtype), direction)[:3]


def _path_gradient(three: Tensors, scores: Tensor, path: Tensor, weights: Tensor) -> Tensors:
    added = taint(scores.isnan(), weights)
    return [
        counts + (by_sequence(added, counts) if counts.shape[0] > 1 else added.sum())
        for counts in paths.count_along(path, three, weights)
    ]


def pull_back(
    run: Run, kind: str, inputs: Tensors, outputs: Tensors, cotangents: Tensors
) -> Derivatives:
    """The inputs' cotangents. Those that came through `_LastOrder` have None."""
    three = inputs[:3]
    if kind == "value":
        return run("gradient", *three, if_possible(cotangents[0], outputs[0]))
    if kind == "gradient":
        return _curvature(run, three, inputs[3], cotangents)
    if kind == "smooth":
        return _smooth_gradient(run, three, outputs[0], cotangents[0])
    if kind == "filter":
        return _filter_gradient(run, three, outputs[0], cotangents)
    if kind == "viterbi":
        return _path_gradient(three, outputs[0], outputs[1], cotangents[0])
    if kind == "curvature":
        curved = run("curvature", *inputs[:4], *cotangents[:3])[:3]
        return *[None] * 4, *map(torch.add, curved, run("gradient", *three, cotangents[3]))
    # filter_tangent and filter_gradient are each other's transposes.
    transposed = _filter_gradient if kind == "filter_tangent" else _filter_tangents
    return *[None] * 3, *transposed(run, three, run("value", *three)[0], cotangents)


def _slopes(run: Run, three: Tensors, scores: Tensor, tangents: Tensors) -> Tensor:
    """Each log-likelihood's tangent, from its own gradient so that it can be differentiated."""
    initial, transition, density = three
    n = density.shape[0]
    ones = density.new_ones(density.shape[0])
    if len(transition) < n and transition.shape[1] > 1:  # their gradients would take N x T x K x K
        # Neither a score nor a sweep with tangents notices a fall that is too deep. This does.
        (smoothed,) = run("smooth", *(tensor.detach() for tensor in three))
        lost = smoothed.isnan().flatten(1).any(1) & scores.isfinite()
        return _curvature(run, three, ones, tangents)[3].masked_fill(lost, torch.nan)
    own = run("gradient", initial.expand(n, -1), transition.expand(n, -1, -1, -1), density, ones)
    # Padding and structural zeros have gradient 0, and may have any tangent.
    first, second, third = (
        (gradient * tangent.nan_to_num(0, 0, 0).where(gradient == 0, tangent)).flatten(1).sum(1)
        for gradient, tangent in zip(own, tangents, strict=True)
    )
    return first + second + third


def push_forward(
    run: Run, kind: str, inputs: Tensors, outputs: Tensors, tangents: Tensors
) -> Derivatives:
    """The outputs' tangents. A path has None."""
    three = inputs[:3]
    density = inputs[2]
    if kind == "value":
        return [_slopes(run, three, outputs[0], tangents)]
    if kind == "gradient":
        curved = _curvature(run, three, inputs[3], tangents[:3])[:3]
        return list(map(torch.add, curved, run("gradient", *three, tangents[3])))
    if kind == "smooth":
        return [_curvature(run, three, density.new_ones(density.shape[0]), tangents)[2]]
    if kind == "filter":
        return _filter_tangents(run, three, outputs[0], tangents)
    if kind == "viterbi":
        scores, path = outputs
        return [paths.sum_along(path, tangents).masked_fill(scores.isnan(), torch.nan), None]
    # The rest are linear in their last three inputs, and the others came through `_LastOrder`.
    return run(kind, *inputs[:-3], *tangents[-3:])
