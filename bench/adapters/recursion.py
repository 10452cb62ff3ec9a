"""The scaled recursions as Python loops over batched torch operations, for autograd to trace.

Steps come as sequences of tensors, from `unbind`. Slicing a tensor at each step instead would make
backward quadratic in the number of steps.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Steps = Sequence[Tensor]
Product = Callable[[Tensor, Tensor], Tensor]


class Forward(NamedTuple):
    """The recursion so far. States are along the last axis."""

    joint: Tensor  # the last step's filtered state, before division by its scale
    scales: list[Tensor]
    earlier: list[Tensor]  # the filtered states of the other steps

    def filtered(self) -> Tensor:
        return torch.stack([*self.earlier, self.joint / self.scales[-1]])


def advance(
    joint: Tensor, transitions: Steps, densities: Steps, product: Product = torch.mm
) -> Forward:
    """Go on from one step's `joint`, through a transition and a density for each later step."""
    scales = [joint.sum(-1, keepdim=True)]
    earlier = []
    for transition, density in zip(transitions, densities, strict=True):
        earlier.append(joint / scales[-1])
        joint = product(earlier[-1], transition) * density
        scales.append(joint.sum(-1, keepdim=True))
    return Forward(joint, scales, earlier)


def smooth(forward: Forward, transition: Tensor, densities: Tensor) -> Tensor:
    """The (T, N, K) posteriors of a whole forward recursion under one transition matrix."""
    _, *ratios = (densities / torch.stack(forward.scales)).unbind()
    backwards = transition.T
    futures = [torch.ones_like(forward.joint)]
    for ratio in reversed(ratios):
        futures.append(torch.mm(futures[-1] * ratio, backwards))
    return forward.filtered() * torch.stack(futures[::-1])
