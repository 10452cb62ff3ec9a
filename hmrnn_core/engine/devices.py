"""The engine for a device."""

from hmrnn_core.engine.cpu.engine import CpuEngine
from hmrnn_core.engine.protocol import Engine

CPU = CpuEngine()


def engine_on(device: object) -> Engine:
    """`device` is a name such as "cpu" or "cuda:0", or a `torch.device`."""
    name = str(device)
    if name == "cpu":
        return CPU
    if not name.startswith("cuda"):
        raise ValueError(f'device is {device!r}; use "cpu" or "cuda"')
    from hmrnn_core.engine.cuda import engine, gpu  # these import torch and numba-cuda

    return engine.CudaEngine(gpu.find_device(name))
