"""What it takes for an autograd Function to be right in each of torch's modes.

The private names of torch that this library uses are all here.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from hmrnn_core.bindings.torch import devices
from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.engine import cache
from hmrnn_core.engine.cache import Memo

Result = TypeVar("Result")

# The operators plan on the host, which the compiler must keep out of its own CUDA graphs.
OPERATOR_TAGS = (torch.Tag.cudagraph_unsafe,)


def is_transformed() -> bool:
    """Whether `torch.func` or forward mode is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_traced() -> bool:
    """Whether torch is recording operators, and so would miss a kernel that is called directly."""
    if torch.compiler.is_compiling():
        return True
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None


def needs_operator(*tensors: Tensor) -> bool:
    """Whether torch must see a kernel as an operator. The first one called imports its compiler."""
    if is_traced() or is_transformed() or torch._C._len_torch_dispatch_stack():
        return True
    return any(type(tensor) not in (Tensor, torch.nn.Parameter) for tensor in tensors)


def refuse_jit_trace() -> None:
    if torch.jit.is_tracing():  # type: ignore[attr-defined]
        raise NotImplementedError(
            "torch.jit.trace cannot record hmrnn's kernels, and would keep this result as a "
            "constant; use torch.export.export"
        )


def untraced(function: Callable[..., Result]) -> Callable[..., Result]:
    """`function`, such that the compiler does not look into it."""
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function


@contextmanager
def saved_for_jvp(ctx: Any) -> Iterator[list[Any]]:
    """The saved tensors, for a `jvp` that an outer forward mode can differentiate.

    torch turns forward mode off inside a `jvp`, which silently drops terms of such a derivative.
    """
    with forward_ad._set_fwd_grad_enabled(True):
        yield [x if x is None else forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]


def refuse_old_vmap(*tensors: Tensor) -> None:
    if any(map(torch._C._functorch.is_legacy_batchedtensor, tensors)):
        raise NotImplementedError(
            "vectorize=True and is_grads_batched are not supported; use torch.func.jacrev, "
            "torch.func.hessian or torch.func.vmap"
        )


def with_batch_axis(tensor: Tensor, axis: int | None, size: int) -> Tensor:
    """For a vmap rule: `tensor` with the mapped axis first, repeated if it has none."""
    return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)


def join_lengths(lengths: Tensor) -> Tensor:
    """For a vmap rule: the first two axes as one. A mask keeps its others, and so is refused."""
    return lengths.reshape(-1, *lengths.shape[2:])


def _made_once(memo: Memo, name: str, device: torch.device, make: Callable[[], Tensor]) -> Tensor:
    """What `make` returns, in a form that any later mode can use."""
    with torch.inference_mode(False):
        tensor = memo.once((name, device), make)
    devices.engine_for(device).keep(tensor)
    return tensor


def kept_for_batch(
    batch: Batch, name: str, device: torch.device, make: Callable[[], Tensor]
) -> Tensor:
    """A tensor that depends on the lengths alone, made once. It is for use inside an operator."""
    return _made_once(cache.plans.of(batch), name, device, make)


def kept_for_codes(
    codes: Codes, name: str, device: torch.device, make: Callable[[], Tensor]
) -> Tensor:
    """A tensor that belongs to some data, made once, unless torch is tracing or transforming."""
    if is_traced() or is_transformed():
        return make()
    return _made_once(cache.derived_from(codes), name, device, make)
