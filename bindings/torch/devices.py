"""Tensors into and out of the engine of their device."""

from functools import cache

import torch
from torch import Tensor

from hmrnn_core.engine.devices import engine_on
from hmrnn_core.engine.inputs import DeviceArray
from hmrnn_core.engine.protocol import Engine

DTYPES = {torch.float64: "float64", torch.float32: "float32"}


@cache
def engine_for(device: torch.device) -> Engine:
    return engine_on(device)


def to_engine(engine: Engine, tensor: Tensor) -> DeviceArray:
    """It shares the tensor's memory if a kernel can read that."""
    tensor = tensor.resolve_neg().contiguous()
    if not tensor.data_ptr():  # autograd's implicit zeros have no memory
        tensor = torch.zeros_like(tensor)
    return engine.asarray(tensor)


def to_tensor(array: DeviceArray) -> Tensor:
    """An engine's array, sharing its memory."""
    return array if isinstance(array, Tensor) else torch.from_numpy(array)
