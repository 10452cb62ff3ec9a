"""The launches that the real engine makes for a job on a GPU of 132 multiprocessors.

Its tensors are on torch's meta device, which has shapes but no memory.
"""

from contextlib import contextmanager

import pytest

from hmrnn_core.data.batch import SPARE_CODES, Codes, unpadded_batch
from hmrnn_core.engine import cache
from hmrnn_core.engine.cuda import gpu, launch
from hmrnn_core.engine.cuda.arrays import Gpu
from hmrnn_core.engine.cuda.engine import CudaEngine
from hmrnn_core.engine.inputs import (
    Cotangent,
    Densities,
    EmissionTable,
    IndexedChain,
    Inputs,
    SharedChain,
    Symbols,
    Tangent,
)

META = CudaEngine("meta")


@contextmanager
def recording():
    """Yields a launch of each kernel: by configuration for a sweep, and otherwise by settings."""
    launches = {}
    configs = {}
    build = launch.sweep_kernel

    def note_config(config, shares):
        configs[build(config, shares)] = config
        return build(config, shares)

    def note_launch(_, kernel, n_blocks, arguments, shared_bytes=0):
        key = configs.get(kernel, kernel.settings)
        launches.setdefault(key, (kernel, n_blocks, shared_bytes, arguments))

    cache.plans.clear()  # a plan holds its kernels
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "sweep_kernel", note_config)
        patch.setattr(Gpu, "launch", note_launch)
        patch.setattr(gpu, "count_multiprocessors", lambda _: 132)
        patch.setattr(gpu, "is_capturing", lambda: False)
        yield launches


def launches_for(call, model, n, t, logs=True):
    """Those of `call` on n sequences of t steps."""
    dtype, k, c, kind, n_summed_matrices, has_tangent = model

    def reals(*shape):
        return META.empty(shape, dtype)

    n_choices = n if kind.steady else n * t
    matrices = reals(n_choices if kind.exclusive else n_summed_matrices, k, k)
    by_step = reals(n * t, k)
    chain = SharedChain(reals(k), reals(k, k), logs)
    if kind.indexed:
        index = META.empty((n_choices,), "int64")
        chain = IndexedChain(reals(n, k), matrices, index, kind.steady, kind.exclusive)
    emission = Densities(by_step)
    if c:
        codes = Codes(META.empty((n * t + SPARE_CODES,), "int32"))
        emission = Symbols(EmissionTable(reals(k, c), logs), codes)
    with recording() as launches:
        META.run(
            call,
            Inputs(chain, emission, dtype),
            unpadded_batch(n, t),
            tangent=Tangent(reals(n, k), matrices, by_step) if has_tangent else None,
            cotangent=Cotangent(by_step, by_step) if call == "filter_vjp" else None,
        )
    return launches
