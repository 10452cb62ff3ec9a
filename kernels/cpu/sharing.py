"""Spread work other than a sweep over the threads."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels.cpu import calling, launch, threads
from hmrnn_core.kernels.cpu.compile import task_address
from hmrnn_core.kernels.jit import compiled


def address(array: Any) -> int:
    """Where a contiguous NumPy array or tensor starts."""
    if not isinstance(array, np.ndarray):
        return int(array.data_ptr())
    if array.size and array.flags.writeable:  # in a third of the time
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return int(array.ctypes.data)


def _task(function: Any, dtypes: tuple[str | None, ...]) -> Any:
    kinds = [types.CPointer(getattr(types, dtype)) if dtype else types.int64 for dtype in dtypes]
    read = calling.reader(types.BaseTuple.from_types(kinds))

    def task(name: str, arguments: tuple[int, int]) -> None:
        address, index = arguments
        function(*((index,) + read(address)))  # noqa: RUF005

    return task


@cache
def _address(function: Any, dtypes: tuple[Any, ...]) -> int:
    names = tuple(None if dtype is None else dtype.name for dtype in dtypes)
    return task_address(lambda: _task(function, names), function.__name__, names)


@compiled
def _run(frame: Any, pool: int) -> None:
    launch.run_tasks(frame, pool)


def share_out(function: Any, count: int, *arguments: Any) -> None:
    """Call `function(index, count, *arguments)` for `count` indices, each on a thread of its own.

    The arguments are integers, and contiguous arrays, which it gets as pointers.
    """
    dtypes = (None, *[a.dtype if isinstance(a, np.ndarray) else None for a in arguments])
    frame = np.zeros(launch.FRAME_SIZE, np.int64)
    frame[: len(dtypes)] = count, *[a if type(a) is int else address(a) for a in arguments]
    frame[launch.FUNCTION], frame[launch.N_TASKS] = _address(function, dtypes), count
    with threads.borrow_pool(count) as lent:
        _run(frame, launch.pool_address() if lent else 0)
