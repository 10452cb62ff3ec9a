"""The launches that the real engine makes for a job on a GPU of 132 multiprocessors.

Its tensors are on torch's meta device, which has shapes but no memory.
"""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

from hmrnn_core.cuda import engine, gpu, launch
from hmrnn_core.cuda.parameters import Parameters
from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.kernels.packing import SPARE_CODES

META = torch.device("meta")


@contextmanager
def recording():
    """Yields a launch of each kernel: by spec for a sweep, and otherwise by name."""
    launches, specs, build = {}, {}, launch.sweep_kernel

    def note_spec(spec, shares):
        specs[build(spec, shares)] = spec
        return build(spec, shares)

    def note_launch(kernel, _, n_blocks, arguments, shared_bytes=0):
        key = specs.get(kernel, kernel.entry.__qualname__)
        launches.setdefault(key, (kernel, n_blocks, shared_bytes, arguments))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "sweep_kernel", note_spec)
        patch.setattr(gpu, "launch", note_launch)
        patch.setattr(gpu, "count_multiprocessors", lambda _: 132)
        patch.setattr(gpu, "is_capturing", lambda: False)
        yield launches


def launches_for(call, model, n, t, logs=True):
    """Those of `call` on n sequences of t steps."""
    dtype, k, c, chain, tangent = model
    given, codes = model, None
    if chain == "shared" and not tangent:
        arrays = (gpu.empty(META, shape, dtype) for shape in ((k,), (k, k), (k, c)))
        given = Parameters(*arrays, dtype, logs)
    if c:
        codes = Codes(gpu.empty(META, n * t + SPARE_CODES, "int32"))
    with recording() as launches:
        engine.run(META, call, given, Batch(np.full(n, t), t), codes)
    return launches
