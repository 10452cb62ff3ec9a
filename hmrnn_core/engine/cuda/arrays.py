"""The CUDA engine's tensors, and its kernels other than the sweep."""

import torch
from numba import types
from torch import Tensor

from hmrnn_core.engine.cuda import gpu
from hmrnn_core.engine.protocol import Arguments
from hmrnn_core.kernels.cpu.tasks import TaskKernel
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.compile import loop_kernel
from hmrnn_core.results import Array


def _kind(argument: object) -> types.Type:
    if isinstance(argument, Tensor):
        return types.CPointer(getattr(types, gpu.dtype_name(argument)))
    return types.float64 if isinstance(argument, float) else types.int64


class Gpu:
    """The `Device` whose arrays are tensors on a GPU. Its work is queued on torch's stream."""

    team_size = 32
    is_synchronous = False

    def __init__(self, name: str | torch.device) -> None:
        self.device = torch.device(name)

    @property
    def may_wait(self) -> bool:
        return not gpu.is_capturing()

    def launch(
        self,
        kernel: device.CudaKernel,
        n_blocks: int,
        arguments: tuple[object, ...],
        shared_bytes: int = 0,
    ) -> None:
        kernel.launch(gpu.current_stream(self.device), n_blocks, shared_bytes, arguments)

    def for_each(
        self,
        kernel: TaskKernel[Arguments],
        n_tasks: int,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        loop = loop_kernel(kernel.function, tuple(map(_kind, arguments)))
        given = tuple(gpu.pointer(each) if isinstance(each, Tensor) else each for each in arguments)
        self.launch(loop, -(-n_tasks // loop.width), (n_tasks, given))

    def asarray(self, array: object) -> Tensor:
        if not isinstance(array, Tensor):
            return gpu.upload(self.device, array)
        tensor = array.detach().resolve_neg().contiguous()
        if not tensor.data_ptr():  # autograd's implicit zeros have no memory
            return torch.zeros_like(tensor)
        return tensor

    def to_numpy(self, array: Tensor) -> Array:
        return array.contiguous().cpu().numpy()

    def empty(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return gpu.empty(self.device, shape, dtype)

    def full(self, shape: tuple[int, ...], value: float, dtype: str) -> Tensor:
        return self.empty(shape, dtype).fill_(value)

    def keep(self, owner: object) -> None:
        gpu.keep_if_captured(owner)
