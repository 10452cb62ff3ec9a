"""numba-cuda's real compiler, cache and launcher, over a stand-in for the driver of an sm_90 GPU.

NumPy lacks `row_stack` here, as it does from version 2.5 on. Nothing here needs torch.
"""

import importlib
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import numpy as np

_LAUNCHES = []


def install():
    importlib.import_module("numba.np.arrayobj")  # Numba itself goes by NumPy's version number
    vars(np).pop("row_stack", None)
    np.__all__[:] = [name for name in np.__all__ if name != "row_stack"]
    from numba import cuda
    from numba.cuda import dispatcher
    from numba.cuda.cudadrv import devices

    gpu = SimpleNamespace(id=0, compute_capability=(9, 0))
    context = SimpleNamespace(device=gpu, create_module_image=lambda *_: mock.Mock())
    devices.get_context = lambda: context
    dispatcher.get_current_device = lambda: gpu
    dispatcher.launch = lambda *given: _LAUNCHES.append(given)
    cuda.gpus = [nullcontext()]


def launch(kernel, n_blocks, shared_bytes, arguments):
    """What the driver is given for this launch, and the library that holds the kernel's code."""
    kernel.launch((0, 0), n_blocks, shared_bytes, arguments)
    _, config, _, *parameters = _LAUNCHES.pop()
    (compiled,) = kernel.compiled.overloads.values()
    return SimpleNamespace(config=config, parameters=parameters, library=compiled.library)
