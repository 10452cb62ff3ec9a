"""The paper's ReLU-masked block for one step."""

from typing import Any

import torch
from torch import Tensor

from hmrnn_core.bindings.torch import devices, modes
from hmrnn_core.bindings.torch.arguments import check_alike
from hmrnn_core.bindings.torch.modes import with_batch_axis
from hmrnn_core.data.masks import MASK_RULE
from hmrnn_core.engine.masked_block import masked_block as run_masked_block


@torch.library.custom_op("hmrnn::masked_block", mutates_args=(), tags=modes.OPERATOR_TAGS)
def operator(h1: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
    engine = devices.engine_for(h1.device)
    given = [devices.to_engine(engine, tensor) for tensor in (h1, emission, mask)]
    found = run_masked_block(engine, given[0], given[1], given[2], devices.DTYPES[h1.dtype])
    h3, ones = map(devices.to_tensor, found)
    if engine.may_wait and not ones.all():
        row = int(ones.argmin())
        raise ValueError(f"mask has the row {mask[row].tolist()} at sequence {row}; {MASK_RULE}")
    return h3


@operator.register_fake
def _(h1: Tensor, _: Tensor, __: Tensor) -> Tensor:
    return h1.new_empty(h1.shape)


def _observed(mask: Tensor) -> Tensor:
    """`mask` without the rows of missing observations, which do not depend on the emissions."""
    return mask * (mask == 0).any(1, keepdim=True)


def _product(a: Tensor, b: Tensor) -> Tensor:
    with torch.autocast(a.device.type, enabled=False):
        return a @ b


class MaskedBlock(torch.autograd.Function):
    """h3 is linear in h1 and in emission, so its derivatives are products, to any order."""

    @staticmethod
    def forward(h1: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
        return operator(h1, emission, mask)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        h1, emission, mask = ctx.saved_tensors
        return _block(upstream, emission, mask), _product((upstream * h1).T, _observed(mask)), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Tensor:
        with modes.saved_for_jvp(ctx) as (h1, emission, mask):
            return _block(tangents[0], emission, mask) + h1 * _product(
                _observed(mask), tangents[1].T
            )

    @staticmethod
    def vmap(info: Any, axes: Any, *inputs: Tensor) -> Any:
        h1, emission, mask = (
            with_batch_axis(*pair, info.batch_size) for pair in zip(inputs, axes, strict=True)
        )
        if axes[1] is None:
            return _block(h1.flatten(0, 1), inputs[1], mask.flatten(0, 1)).view(h1.shape), 0
        return torch.stack(list(map(_block, h1, emission, mask))), 0


operator.register_autograd(
    MaskedBlock.backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)


def _block(h1: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
    if modes.is_transformed():
        return modes.untraced(MaskedBlock.apply)(h1, emission, mask)
    return operator(h1, emission, mask)


def masked_block(h1: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
    """Equations 3 and 4, fused: h3, (N, K), from probabilities h1, (N, K), and emission, (K, C).

    `mask` is (N, C). One 1 in a row is an observation, several mean "one of these symbols", and
    all ones is a missing observation, which leaves h1 as it is.
    """
    if isinstance(mask, Tensor) and isinstance(h1, Tensor):
        if mask.requires_grad:
            raise ValueError("mask requires a gradient, but it is data; detach it")
        mask = mask.to(h1.dtype)
    h1, emission, mask = check_alike(h1=h1, emission=emission, mask=mask)
    if h1.ndim != 2 or emission.ndim != 2 or len(emission) != h1.shape[1]:
        shapes = f"h1 has shape {tuple(h1.shape)} and emission {tuple(emission.shape)}"
        raise ValueError(f"{shapes}; give (N, K) and (K, C)")
    if mask.shape != (len(h1), emission.shape[1]):
        raise ValueError(
            f"mask has shape {tuple(mask.shape)}; give ({len(h1)}, {emission.shape[1]})"
        )
    return _block(h1, emission, mask)
