"""A GPU as torch sees it: its memory, its current stream, and kernels launched on that."""

from functools import cache
from typing import Any

import torch
from numba import types
from torch import Tensor

from hmrnn_core.kernels.cuda.compile import loop_kernel
from hmrnn_core.kernels.cuda.device import Kernel
from hmrnn_core.results import Array

# What captured graphs read without owning it. Nothing tells when a graph is gone.
_CAPTURED: dict[int, Any] = {}


@cache
def count_multiprocessors(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).multi_processor_count


def current_stream(device: torch.device) -> tuple[int, int]:
    """The device's index, and the handle of the stream that torch is using on it."""
    return device.index, torch.cuda.current_stream(device).cuda_stream


def is_capturing() -> bool:
    return torch.cuda.is_current_stream_capturing()


def keep_if_captured(*owners: Any) -> None:
    """Keep memory from before the capture alive, so that replaying the graph stays safe."""
    if is_capturing():
        _CAPTURED.update({id(owner): owner for owner in owners})


def empty(device: torch.device, size: int, dtype: str) -> Tensor:
    return torch.empty(size, dtype=getattr(torch, dtype), device=device)


def upload(device: torch.device, array: Array) -> Tensor:
    """A copy that any stream may read at once."""
    return torch.tensor(array, device=device)


def pointer(tensor: Tensor | None) -> Any:
    """A contiguous tensor as a kernel's argument."""
    return 0 if tensor is None else tensor.data_ptr()


def launch(
    kernel: Kernel, device: torch.device, n_blocks: int, arguments: Any, shared_bytes: int = 0
) -> None:
    kernel.launch(current_stream(device), n_blocks, shared_bytes, arguments)


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _kind(argument: Any) -> types.Type:
    if isinstance(argument, Tensor):
        return types.CPointer(getattr(types, dtype_name(argument)))
    if isinstance(argument, tuple):
        return types.UniTuple(types.int64, len(argument))
    return types.float64 if isinstance(argument, float) else types.int64


def for_each(function: Any, count: int, *arguments: Any, variant: str = "") -> None:
    """As `kernels.cpu.compile.for_each`, on tensors, of which the last argument must be one."""
    kernel = loop_kernel(function, tuple(map(_kind, arguments)), variant)
    given = tuple(pointer(a) if isinstance(a, Tensor) else a for a in arguments)
    launch(kernel, arguments[-1].device, -(-count // kernel.width), (count, given))
