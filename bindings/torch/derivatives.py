"""Each kind of sweep's derivatives, as other kinds. evaluation.py lists the kinds.

A rule takes `run(kind, *inputs)`, the inputs and outputs, and the outputs' cotangents or the
inputs' tangents. Smoothed states are the gradient by the log-densities and a Hessian is
symmetric, so one Hessian-vector product serves both, forward and in reverse.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Run = Callable[..., Sequence[Tensor]]
Tensors = Sequence[Tensor]

_UNBUILT = {
    "viterbi": "a path has no derivatives",
    "curvature": "log_likelihood has no third derivatives, and smooth no second ones",
    "filter_tangent": "filter has no second derivatives",
    "filter_gradient": "filter has no second derivatives",
}


def if_possible(weights: Tensor, scores: Tensor) -> Tensor:
    """An impossible sequence has gradient 0, even under an infinite weight."""
    return weights.masked_fill(scores == -torch.inf, 0)


def pull_back(
    run: Run, kind: str, inputs: Tensors, outputs: Tensors, cotangents: Tensors
) -> Tensors:
    """The inputs' cotangents."""
    three = initial, moves, density = inputs[:3]
    if kind == "value":
        return run("gradient", *three, if_possible(cotangents[0], outputs[0]))
    if kind == "gradient":
        return run("curvature", *inputs, *cotangents)
    if kind == "smooth":
        direction = cotangents[0].masked_fill(outputs[0].isnan(), 0)
        zeros = torch.zeros_like(initial), torch.zeros_like(moves)
        return run("curvature", *three, density.new_ones(density.shape[0]), *zeros, direction)[:3]
    if kind == "filter":
        weights = if_possible(cotangents[0], outputs[0])
        return run("filter_gradient", *three, weights, *cotangents[1:])
    raise NotImplementedError(_UNBUILT[kind])


def _slopes(run: Run, three: Tensors, tangents: Tensors) -> Tensor:
    """Each log-likelihood's tangent, from its own gradient so that it can be differentiated."""
    initial, moves, density = three
    n, ones = density.shape[0], density.new_ones(density.shape[0])
    if len(moves) < n and moves.shape[1] > 1:  # their gradients would take N x T x K x K
        return run("curvature", *three, ones, *tangents)[3]
    own = run("gradient", initial.expand(n, -1), moves.expand(n, -1, -1, -1), density, ones)
    # Padding and structural zeros have gradient 0, and may have any tangent.
    first, second, third = (
        (gradient * tangent.nan_to_num(0, 0, 0).where(gradient == 0, tangent)).flatten(1).sum(1)
        for gradient, tangent in zip(own, tangents, strict=True)
    )
    return first + second + third


def push_forward(
    run: Run, kind: str, inputs: Tensors, outputs: Tensors, tangents: Tensors
) -> Tensors:
    """The outputs' tangents."""
    three, density = inputs[:3], inputs[2]
    if kind == "value":
        return [_slopes(run, three, tangents)]
    if kind == "gradient":
        curved = run("curvature", *inputs, *tangents[:3])[:3]
        return list(map(torch.add, curved, run("gradient", *three, tangents[3])))
    if kind == "smooth":
        return [run("curvature", *three, density.new_ones(density.shape[0]), *tangents)[2]]
    if kind == "filter":
        pairs = zip(run("filter_tangent", *three, *tangents), outputs, strict=True)
        return [tangent.masked_fill(output.isnan(), 0) for tangent, output in pairs]
    raise NotImplementedError(_UNBUILT[kind])
