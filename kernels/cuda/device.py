"""Everything that touches numba-cuda.

It is one module because the simulator replaces `cuda` only in the module of the launched kernel.
"""

import importlib
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels.jit import Value, as_body, call_body, inline, name_body, versioned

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
def count_blocks() -> Value:
    return np.int64(cuda.gridDim.x)


@inline
def sync() -> None:
    cuda.syncthreads()


def reduction(combine: Any, dtype: Any, width: int) -> Any:
    """The function that combines a value over a block's `width` threads, in a fixed order."""
    warp, n_warps, rounds = WARP, width // WARP, WARP.bit_length() - 1

    @inline
    def reduce_warp(x: Value) -> Value:
        for bit in range(rounds):
            x = combine(x, cuda.shfl_xor_sync(0xFFFFFFFF, x, 1 << bit))
        return x

    @inline
    def reduce_block(x: Value) -> Value:
        x, results = reduce_warp(x), cuda.shared.array(0, dtype)
        if thread() % warp == 0:
            results[thread() // warp] = x
        sync()
        x = results[0]
        for other in range(1, n_warps):
            x = combine(x, results[other])
        sync()
        return x

    return reduce_warp if n_warps == 1 else reduce_block


def with_fast_memory(body: Any, dtype: Any, sizes: tuple[int, ...]) -> Any:
    """`body(*arguments)` given one more: three arrays of the thread's own, and the shared array."""
    first, second, third = (max(size, 1) for size in sizes)

    @inline
    def allocating(*arguments: Any) -> None:
        memory = (
            cuda.local.array(first, dtype),
            cuda.local.array(second, dtype),
            cuda.local.array(third, dtype),
            cuda.shared.array(0, dtype),
        )
        body(arguments, memory)

    return allocating


@cache
def _stream(handle: int, _: int) -> Any:
    return cuda.external_stream(handle) if handle else 0


class Kernel:
    """A kernel of `width` threads to a block, whose body `build` returns.

    Arguments are numbers, addresses and tuples of those, of the given Numba `kinds`. `settings`
    must determine the body and the kinds: processes that cache two signatures under one name at
    once can overwrite each other's code. It is compiled when it is first launched.
    """

    def __init__(
        self, build: Callable[[], Any], kinds: tuple[Any, ...], width: int, *settings: Any
    ) -> None:
        name = name_body(lambda: as_body(build()), "cuda", WARP, width, *settings)

        def entry(arguments: Any) -> None:
            call_body(name, arguments)

        self.entry, self.width = versioned(entry, name), width
        self.bounds = width, 1  # asking for one block at a time lets a thread have every register
        self.signature = (types.BaseTuple.from_types(kinds),)
        self._compiled: Any = None
        self._compiling = threading.Lock()

    def _compile(self) -> Any:
        with self._compiling:
            if self._compiled is None:
                # There is nothing to link with, and LTO would compile the kernel a second time.
                options = {"launch_bounds": self.bounds, "lto": False}
                try:
                    self._compiled = cuda.jit(self.signature, cache=True, **options)(self.entry)
                except RuntimeError:  # no folder is writable; any other cause will show again
                    self._compiled = cuda.jit(self.signature, **options)(self.entry)
        return self._compiled

    def launch(
        self, where: tuple[int, int], n_blocks: int, shared_bytes: int, arguments: Any
    ) -> None:
        """Queue the kernel. `where` is a device's index and the handle of one of its streams."""
        device, handle = where
        with cuda.gpus[device]:
            kernel, stream = self._compiled or self._compile(), _stream(handle, device)
            kernel[max(n_blocks, LEAST_BLOCKS), self.width, stream, RESERVED_BYTES + shared_bytes](
                arguments
            )
