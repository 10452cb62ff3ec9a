"""A GPU as torch sees it."""

from functools import cache

import torch
from torch import Tensor

# What captured graphs read without owning it. Nothing tells when a graph is gone.
_CAPTURED: dict[int, object] = {}


def find_device(name: str) -> torch.device:
    device = torch.device(name)
    if not torch.cuda.is_available():
        raise ValueError(f'device is {name!r}, but torch finds no GPU; use "cpu"')
    return device if device.index is not None else torch.device("cuda", torch.cuda.current_device())


@cache
def count_multiprocessors(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).multi_processor_count


def current_stream(device: torch.device) -> tuple[int, int]:
    """The device's index, and the handle of the stream that torch is using on it."""
    return device.index, torch.cuda.current_stream(device).cuda_stream


def is_capturing() -> bool:
    return torch.cuda.is_current_stream_capturing()


def keep_if_captured(*owners: object) -> None:
    """Keep memory from before the capture alive, so that replaying the graph stays safe."""
    if is_capturing():
        _CAPTURED.update({id(owner): owner for owner in owners})


def empty(device: torch.device, shape: tuple[int, ...], dtype: str) -> Tensor:
    return torch.empty(shape, dtype=getattr(torch, dtype), device=device)


def upload(device: torch.device, array: object) -> Tensor:
    """A copy of an array in host memory, which any stream may read at once."""
    return torch.tensor(array, device=device).contiguous()


def pointer(tensor: Tensor | None) -> int:
    """A contiguous tensor as a kernel's argument."""
    return 0 if tensor is None else tensor.data_ptr()


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")
