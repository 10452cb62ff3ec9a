"""Fill the tables on the CPU. An encoder is called as a sweep is: on a frame, task by task."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels.cpu import calling, launch
from hmrnn_core.kernels.cpu.compile import task_address
from hmrnn_core.kernels.cpu.machine import machine, register_bytes
from hmrnn_core.kernels.encoder import encoder
from hmrnn_core.kernels.jit import compiled, inline


def _task(kind: str, dtype: str, logs: bool, width: int) -> Any:
    encode = encoder(machine("float64", width), kind, dtype, logs)
    pointers = [types.CPointer(getattr(types, name)) for name in (dtype, *["float64"] * 3)]
    read = calling.reader(types.Tuple(pointers + [types.int64] * 5))

    def task(name: str, arguments: tuple[int, int]) -> None:
        address, index = arguments
        out, initial, moves, emission, k, n_cells, n_codes, span, n_tasks = read(address)
        encode(out, initial, moves, emission, (k, n_cells, n_codes, span), (index, n_tasks))

    return task


@cache
def encoder_address(kind: str, dtype: str, logs: bool, span: int) -> int:
    width = register_bytes() // 8 if span > 1 else 4  # few states need few lanes
    return task_address(lambda: _task(kind, dtype, logs, width), "tables", kind, dtype, logs, width)


@inline
def encode(frame: Any, places: Any, shape: Any, form: Any, pool: int, n_tasks: int) -> None:
    """`places` are the addresses of the tables, then of the three parameters.

    `shape` is that of the emissions, and `form` the encoder's address, n_cells and span.
    """
    frame[0], frame[1], frame[2], frame[3] = places
    frame[4], frame[5], frame[6], frame[7] = shape[0], form[1], shape[1] + 1, form[2]
    frame[8] = frame[launch.N_TASKS] = n_tasks
    frame[launch.FUNCTION] = form[0]
    launch.run_tasks(frame, pool)


@compiled
def build_tables(memory: Any, initial: Any, transition: Any, emission: Any, settings: Any) -> Any:
    """Fill `memory` from its first whole cache line on, and return that address.

    `settings` is the `form`, then the pool and the number of tasks.
    """
    out = memory.ctypes.data + (-memory.ctypes.data & np.uint64(63))
    places = out, initial.ctypes.data, transition.ctypes.data, emission.ctypes.data
    frame = np.empty(launch.FRAME_SIZE, np.int64)
    encode(frame, places, emission.shape, settings, settings[3], settings[4])
    return np.int64(out)
