"""Everything that touches numba-cuda.

It is one module because the simulator replaces `cuda` only in the module of the launched kernel.
"""

import importlib
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import types
from numba.extending import register_jitable

from hmrnn_core.kernels.compile import locks
from hmrnn_core.kernels.jit import HELPERS, Helper, Pointer, Value, inline

try:
    import numba_cuda  # noqa: F401  (without it, numba.cuda is Numba's deprecated one)
except ImportError:
    raise ImportError(
        'hmrnn needs numba-cuda to run on a GPU: pip install ".[cuda]" in a clone of hmrnn, or '
        'pip install "numba-cuda[cu13]" ([cu12] for a CUDA 12 build of torch)'
    ) from None
from numba import cuda

WARP = 32
# Shared memory starts with this much for reductions. A static array in a helper does not link.
RESERVED_BYTES = 128
LEAST_BLOCKS = 128  # numba-cuda warns of smaller grids; spare blocks return at once


def _allow_new_numpy() -> None:
    """numba-cuda 0.30 looks up `np.row_stack`, which NumPy 2.5 removed, when it first compiles."""
    if not hasattr(np, "row_stack") and not cuda.config.ENABLE_CUDASIM:
        vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
        try:
            importlib.import_module("numba.cuda.np.arrayobj")
        finally:
            del vars(np)["row_stack"]


_allow_new_numpy()


@inline
def thread() -> Value:
    return np.int64(cuda.threadIdx.x)


@inline
def block() -> Value:
    return np.int64(cuda.blockIdx.x)


@inline
def sync() -> None:
    cuda.syncthreads()


def reduction(
    combine: Callable[[Value, Value], Value], dtype: type, width: int
) -> Callable[[Value], Value]:
    """The function that combines a value over a block's `width` threads, in a fixed order."""
    warp = WARP
    n_warps = width // WARP
    rounds = WARP.bit_length() - 1

    @inline
    def reduce_warp(x: Value) -> Value:
        for bit in range(rounds):
            x = combine(x, cuda.shfl_xor_sync(0xFFFFFFFF, x, 1 << bit))
        return x

    @inline
    def reduce_block(x: Value) -> Value:
        x = reduce_warp(x)
        results = cuda.shared.array(0, dtype)
        if thread() % warp == 0:
            results[thread() // warp] = x
        sync()
        x = results[0]
        for other in range(1, n_warps):
            x = combine(x, results[other])
        sync()
        return x

    return reduce_warp if n_warps == 1 else reduce_block


class FastMemory(NamedTuple):
    """Three arrays of a thread's own, and the block's shared one."""

    near: Pointer
    square: Pointer
    registers: Pointer
    shared: Pointer


def with_fast_memory(
    body: Callable[[Value, FastMemory], None], dtype: type, *sizes: int
) -> Callable[..., None]:
    """The function that calls `body` on its arguments, and on memory of those three `sizes`."""
    near, square, registers = (max(size, 1) for size in sizes)

    @inline
    def allocating(*arguments: Value) -> None:
        memory = FastMemory(
            cuda.local.array(near, dtype),
            cuda.local.array(square, dtype),
            cuda.local.array(registers, dtype),
            cuda.shared.array(0, dtype),
        )
        body(arguments, memory)

    return allocating


@cache
def _stream(handle: int, _: int) -> object:
    return cuda.external_stream(handle) if handle else 0


@cache
def _register(helper: Helper) -> None:
    # Nothing calls these from C, and a wrapper for that would double the time to compile each.
    register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)(helper.function)


def compile_kernel(kernel: "CudaKernel") -> "cuda.dispatcher.CUDADispatcher":
    from hmrnn_core.kernels.cuda.cache import KernelCache  # the simulator has no dispatcher

    for helper in list(HELPERS):
        _register(helper)
    # There is nothing to link with, and LTO would compile the kernel a second time. As a
    # decorator without a signature, `cuda.jit` forgets that option.
    dispatcher = cuda.jit(kernel.entry, launch_bounds=(kernel.width, kernel.n_resident), lto=False)
    dispatcher._cache = KernelCache(kernel.settings)  # noqa: SLF001
    dispatcher.compile(kernel.signature)
    # As `cuda.jit(signature)` does, so that a launch takes an integer for a pointer.
    dispatcher._specialized = True  # noqa: SLF001
    dispatcher.disable_compile()
    return dispatcher


class CudaKernel:
    """A kernel of `width` threads to a block, which is compiled when it is first launched.

    The arguments of `body` are numbers, addresses and tuples of those, of the given Numba `kinds`.
    `settings` must determine the body and the kinds, since the kernel is cached by them.
    `n_resident` blocks must fit on a multiprocessor at once. With one, a thread may have every
    register.
    """

    def __init__(
        self,
        body: Callable[..., None],
        kinds: tuple[types.Type, ...],
        width: int,
        *settings: object,
        n_resident: int = 1,
    ) -> None:
        def entry(arguments: tuple[Value, ...]) -> None:
            body(*arguments)

        self.entry = entry
        self.width = width
        self.n_resident = n_resident
        self.settings = width, n_resident, *settings
        self.signature = (types.BaseTuple.from_types(kinds),)
        self.compiled: cuda.dispatcher.CUDADispatcher | None = None

    def launch(
        self,
        where: tuple[int, int],
        n_blocks: int,
        shared_bytes: int,
        arguments: tuple[object, ...],
    ) -> None:
        """Queue the kernel. `where` is a device's index and the handle of one of its streams."""
        device, handle = where
        with cuda.gpus[device]:
            if self.compiled is None:
                with locks.loading:
                    self.compiled = self.compiled or compile_kernel(self)
            grid = max(n_blocks, LEAST_BLOCKS)
            stream = _stream(handle, device)
            self.compiled[grid, self.width, stream, RESERVED_BYTES + shared_bytes](arguments)
