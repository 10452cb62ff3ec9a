"""The paper's ReLU-masked block for one step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hmrnn_core.bindings.torch.arguments import check_alike
from hmrnn_core.kernels import masked_block as kernel
from hmrnn_core.masks import MASK_RULE


class MaskedBlock(torch.autograd.Function):
    """h3 is linear in h1 and in emission, so its backward is made of differentiable products."""

    @staticmethod
    def forward(ctx: Any, h1: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
        ctx.save_for_backward(h1, emission, mask)
        arrays = [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in (h1, emission, mask)]
        h3, ones = np.empty_like(arrays[0]), np.empty(len(mask), np.int64)
        kernel.masked_block(*arrays, h3, ones)
        if not ones.all():
            row = np.argmin(ones)
            raise ValueError(f"mask has the row {arrays[2][row]} at sequence {row}; {MASK_RULE}")
        ctx.observed = torch.from_numpy(ones < mask.shape[1])
        return torch.from_numpy(h3)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        h1, emission, mask = ctx.saved_tensors
        by_h1 = by_emission = None
        if ctx.needs_input_grad[0]:
            by_h1 = MaskedBlock.apply(upstream, emission, mask)
        if ctx.needs_input_grad[1]:
            by_emission = (upstream * h1).T @ (mask * ctx.observed[:, None])
        return by_h1, by_emission, None


def masked_block(h1: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
    """Equations 3 and 4, fused: h3, (N, K), from probabilities h1, (N, K), and emission, (K, C).

    `mask` is (N, C). One 1 in a row is an observation, several mean "one of these symbols", and
    all ones is a missing observation, which leaves h1 as it is.
    """
    if isinstance(mask, Tensor) and isinstance(h1, Tensor):
        if mask.requires_grad:
            raise ValueError("mask requires a gradient, but it is data; detach it")
        mask = mask.to(h1.dtype)
    check_alike(h1=h1, emission=emission, mask=mask)
    if h1.ndim != 2 or emission.ndim != 2 or len(emission) != h1.shape[1]:
        shapes = f"h1 has shape {tuple(h1.shape)} and emission {tuple(emission.shape)}"
        raise ValueError(f"{shapes}; give (N, K) and (K, C)")
    if mask.shape != (len(h1), emission.shape[1]):
        raise ValueError(
            f"mask has shape {tuple(mask.shape)}; give ({len(h1)}, {emission.shape[1]})"
        )
    return MaskedBlock.apply(h1, emission, mask)
