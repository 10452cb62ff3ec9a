"""The shared kernels as CUDA kernels."""

from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np
from numba import types

from hmrnn_core.kernels.arguments import IO_DTYPE, KernelArgs
from hmrnn_core.kernels.compile import frames
from hmrnn_core.kernels.config import KernelConfig, SemiringName
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.device import CudaKernel, FastMemory, block, thread
from hmrnn_core.kernels.cuda.machine import machine, private
from hmrnn_core.kernels.jit import Pointer, Value, inline
from hmrnn_core.kernels.sweep.task import sweep_task
from hmrnn_core.kernels.sweep.workspace import Regions, measure_workspace
from hmrnn_core.kernels.tables.encoding import GIVEN_DTYPE, Encoding, encoder


def _sweep(config: KernelConfig, shares: bool) -> Callable[..., None]:
    simd = machine(config.dtype, config.shape.width)
    sweep = sweep_task([config], simd)
    constants: tuple[Value, ...] = tuple(config.constants().values())
    sizes = measure_workspace(config.variant, KernelArgs._make(constants + _blanks(config)))
    reserved = device.RESERVED_BYTES // np.dtype(config.dtype).itemsize
    in_registers = config.shape.layout == "across_sequences"

    @inline
    def task(arguments: tuple[tuple[Value, ...], int, int, Pointer], memory: FastMemory) -> None:
        given, n_tasks, gated, gate = arguments
        if block() >= n_tasks or (gated and not gate[0]):
            return
        args = KernelArgs(*(constants + given))
        scratch = simd.view_of(args.scratch, block() * args.scratch_size)
        shared = simd.view_of(memory.shared, reserved)
        symbols = simd.onward(scratch, args.symbols_at)
        far = simd.onward(scratch, args.far_at)
        registers = private(memory.registers)
        if in_registers:
            near = private(memory.near)
            square = private(memory.square)
            counts = shared if shares else symbols
            sweep(args, block(), Regions(near, square, counts, far, registers))
        else:
            tiles = shared if shares else scratch
            matrices = simd.onward(scratch, args.square_at)
            sweep(args, block(), Regions(tiles, matrices, symbols, far, registers))

    near_size, square_size = (sizes.near, sizes.square) if in_registers else (0, 0)
    real = np.dtype(config.dtype).type
    return device.with_fast_memory(task, real, near_size, square_size, sizes.registers)


def _blanks(config: KernelConfig) -> tuple[int, ...]:
    return (0,) * len(given_fields(config))


def given_fields(config: KernelConfig) -> tuple[str, ...]:
    """The fields of `KernelArgs` that a launch passes. The others are compiled in."""
    return KernelArgs._fields[len(config.constants()) :]


def _count_resident(config: KernelConfig) -> int:
    """Twelve warps leave a thread 168 registers. That is enough for the counts of a small model.

    Left to itself, ptxas takes some 200 for sm_80, with which only eight warps fit.
    """
    shape = config.shape
    is_small = shape.layout == "across_sequences" and shape.vectors <= 5
    is_plain = not (config.chain.indexed or config.chunked or config.source == "densities")
    return 12 if is_small and is_plain and config.counts and config.dtype == "float32" else 1


@cache
def sweep_kernel(config: KernelConfig, shares: bool) -> CudaKernel:
    """A block for each task, on (the `given_fields`, n_tasks, gated, gate).

    Nothing is done if it is gated and `gate` is false. If it `shares`, shared memory holds the
    symbols' counts across sequences, or the near region across states.
    """
    parameters = frames.parameters_of(KernelArgs)
    dtypes: frames.Dtypes = {None: config.dtype, IO_DTYPE: config.io_dtype}
    given = [frames.numba_type(parameters[name], dtypes) for name in given_fields(config)]
    kinds = types.Tuple(given), types.int64, types.int64, types.CPointer(types.uint8)
    body = _sweep(config, shares)
    n_resident = _count_resident(config)
    return CudaKernel(body, kinds, config.shape.width, config, shares, n_resident=n_resident)


@cache
def table_kernel(
    table: Literal["chain", "emissions"],
    semiring: SemiringName,
    dtype: str,
    given_dtype: str,
    width: int,
) -> CudaKernel:
    """A block for each task, on an `Encoding`."""
    functions = encoder(machine("float64", width), semiring, dtype)
    encode = functions.encode_chain if table == "chain" else functions.encode_emissions

    @inline
    def encode_share(args: Encoding) -> None:
        if block() < args.n_tasks:
            encode(block(), args)

    record = frames.Record(Encoding, frames.parameters_of(Encoding))
    kind = frames.numba_type(record, {None: dtype, GIVEN_DTYPE: given_dtype})
    return CudaKernel(encode_share, (kind,), width, table, semiring, dtype, given_dtype)


@cache
def loop_kernel(function: Callable[..., None], kinds: tuple[types.Type, ...]) -> CudaKernel:
    """On (count, arguments): a thread for each index calls `function(index, *arguments)`."""
    width = device.WARP

    @inline
    def loop(count: int, arguments: tuple[Value, ...]) -> None:
        index = block() * width + thread()
        if index < count:
            function(*((index,) + arguments))  # noqa: RUF005

    name = function.__module__, function.__qualname__
    return CudaKernel(loop, (types.int64, types.Tuple(kinds)), width, name, str(kinds))
