"""The shared kernels as CUDA kernels."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels import sweep, workspace
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.device import Kernel, block, count_blocks, thread
from hmrnn_core.kernels.cuda.machine import machine, private
from hmrnn_core.kernels.encoder import encoder
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.job import Spec, job_type

_INT = types.int64


def _sweep(spec: Spec, shares: bool) -> Any:
    shape, m = spec.shape, machine(spec.dtype, spec.shape.width)
    run, regions, sizes = (
        sweep.build(spec, m),
        workspace.carver(spec, m).regions,
        workspace.sizing(spec),
    )
    reserved = device.RESERVED_BYTES // np.dtype(spec.dtype).itemsize
    in_registers = shape.layout == "lanes"

    @inline
    def task(arguments: Any, memory: Any) -> None:
        job, n_tasks, gated, gate = arguments
        if block() >= n_tasks or (gated and not gate[0]):
            return
        scratch = m.view_of(job.scratch, block() * job.scratch_size)
        near, square, symbols, far = regions(scratch, job.n_cells, job.n_codes)
        registers, shared = private(memory[2]), m.view_of(memory[3], reserved)
        if in_registers:
            own = private(memory[0]), private(memory[1]), shared if shares else symbols
            run(job, block(), own + (far, registers))  # noqa: RUF005
        else:
            run(job, block(), (shared if shares else near, square, symbols, far, registers))

    cells = (
        (sizes.near_ends(shape.cells)[-1], sizes.square_ends(shape.cells)[-1])
        if in_registers
        else (0, 0)
    )
    return device.with_fast_memory(
        task, np.dtype(spec.dtype).type, (*cells, workspace.count_registers(spec))
    )


@cache
def sweep_kernel(spec: Spec, shares: bool) -> Kernel:
    """A block for each task, on (job, n_tasks, gated, gate): nothing is done if `gate` is false.

    If it `shares`, shared memory holds the lanes layout's symbols or the rows layout's near views.
    """
    kinds = job_type(spec), _INT, _INT, types.CPointer(types.uint8)
    return Kernel(lambda: _sweep(spec, shares), kinds, spec.shape.width, spec, shares)


def _encode(kind: str, dtype: str, logs: bool, width: int) -> Any:
    encode = encoder(machine("float64", width), kind, dtype, logs)

    @inline
    def encode_share(out: Any, initial: Any, moves: Any, emission: Any, sizes: Any) -> None:
        encode(out, initial, moves, emission, sizes, (block(), count_blocks()))

    return encode_share


@cache
def table_kernel(kind: str, dtype: str, logs: bool, given_dtype: str, width: int) -> Kernel:
    """On (tables, initial, transition, emission, sizes): see `encoder`."""
    out, given = (types.CPointer(getattr(types, name)) for name in (dtype, given_dtype))
    kinds = out, given, given, given, types.UniTuple(_INT, 4)
    settings = "tables", kind, dtype, logs, given_dtype
    return Kernel(lambda: _encode(kind, dtype, logs, width), kinds, width, *settings)


@cache
def loop_kernel(function: Any, kinds: tuple[Any, ...], variant: str) -> Kernel:
    """On (count, arguments): a thread for each index calls `function(index, *arguments)`."""
    width = device.WARP

    @inline
    def loop(count: int, arguments: Any) -> None:
        index = block() * width + thread()
        if index < count:
            function(*((index,) + arguments))  # noqa: RUF005

    elements = tuple(getattr(kind, "dtype", kind) for kind in kinds)
    settings = function.__name__, variant, elements
    return Kernel(lambda: loop, (_INT, types.BaseTuple.from_types(kinds)), width, *settings)
