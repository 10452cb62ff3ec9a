"""The engine for a device."""

from functools import cache

from hmrnn_core.engine.cpu.engine import CpuEngine
from hmrnn_core.engine.protocol import Engine

CPU = CpuEngine()


@cache
def _cuda_engine(name: str) -> Engine:
    from hmrnn_core.engine.cuda.engine import CudaEngine  # imports torch and numba-cuda

    return CudaEngine(name)


def engine_on(device: object) -> Engine:
    """`device` is a name such as "cpu" or "cuda:0", or a `torch.device`."""
    name = str(device)
    if name == "cpu":
        return CPU
    if not name.startswith("cuda"):
        raise ValueError(f'device is {device!r}; use "cpu" or "cuda"')
    from hmrnn_core.engine.cuda.gpu import find_device

    return _cuda_engine(str(find_device(name)))
