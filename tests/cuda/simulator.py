"""numba-cuda's simulator, completed, behind the real launchers. CPU tensors are its memory."""

import operator
import threading
from functools import partial

import numpy as np
import torch
from numba import cuda, types

from hmrnn_core.engine.cuda import gpu
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.sweep import task
from tests.cuda.blocks import Block
from tests.cuda.memory import Memory

_as_array = torch.Tensor.numpy  # as it is before any test forbids it
_launch = device.CudaKernel.launch
_empty = gpu.empty


def _spoiled_empty(*arguments):
    """New memory holds what no kernel should read: NaN, or an index that is out of bounds."""
    tensor = _empty(*arguments)
    return tensor.fill_(torch.nan if tensor.is_floating_point() else -(2**30))


def _pointer(tensor):
    if tensor is None:
        return 0
    assert tensor.is_contiguous(), f"a kernel is given strides {tensor.stride()}"
    return _as_array(tensor.detach()).reshape(-1)


def _marshal(kind, value, name):
    """`value` as a kernel that declares `kind` sees it."""
    if isinstance(kind, types.BaseTuple):
        names = getattr(kind, "fields", [f"{name}.{i}" for i in range(len(kind))])
        members = [_marshal(*each) for each in zip(kind, value, names, strict=True)]
        return getattr(value, "_make", tuple)(members)
    if isinstance(kind, types.CPointer):
        if isinstance(value, int):
            assert value == 0, f"{name} is {value}: {kind}"
            return Memory((), name)
        assert value.dtype == str(kind.dtype), f"{name} is {value.dtype}: {kind}"
        return Memory(value, name)
    return operator.index(value) if kind == types.int64 else np.float64(value)


def _checked_launch(kernel, where, n_blocks, shared_bytes, arguments):
    assert device.RESERVED_BYTES + shared_bytes <= 48 * 1024
    _launch(kernel, where, n_blocks, shared_bytes, _marshal(*kernel.signature, arguments, "given"))


def _run_block(manager, grid_point, *arguments):
    block = Block(
        partial(manager._f, *arguments), grid_point[0], manager._block_dim[0], device.WARP
    )
    block.shared = {}
    block.run()


def _shared_array(allocator, size, dtype):
    """All of a block's dynamic shared memory, which starts as NaN in either precision."""
    assert size == 0
    views = threading.current_thread().block.shared
    if not views:
        raw = np.full(allocator._dynshared_size, 0xFF, np.uint8)
        for real in (np.float32, np.float64):
            views[real] = Memory(raw[: len(raw) - len(raw) % real().itemsize].view(real), "shared")
    return views[dtype]


def _shuffle(_, members, value, lane_mask):
    assert members == 0xFFFFFFFF
    return threading.current_thread().shuffle(value, lane_mask)


def install():
    from numba.cuda.simulator import kernel, kernelapi

    device.compile_kernel = lambda given: cuda.jit(given.signature)(given.entry)
    kernel.BlockManager.run = _run_block
    kernelapi.FakeCUDAModule.shfl_xor_sync = _shuffle
    kernelapi.FakeCUDAShared.array = _shared_array
    kernelapi.FakeCUDALocal.array = lambda _, size, dtype: np.full(size, np.nan, dtype)
    device.CudaKernel.launch = _checked_launch
    device.LEAST_BLOCKS = 3  # still more than some launches need
    task.TERMS_PER_FLUSH = 16  # so that short inputs flush their counts midway
    gpu.pointer = _pointer
    gpu.empty = _spoiled_empty
    gpu.current_stream = lambda _: (0, 0)
    gpu.is_capturing = lambda: False
    gpu.find_device = lambda _: torch.device("cpu")
