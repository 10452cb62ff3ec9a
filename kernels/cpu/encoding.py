"""Fill the tables on the CPU. An encoder is called as a sweep is: on a frame, task by task."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.cpu import calling, launch
from hmrnn_core.kernels.cpu.compile import aligned, task_address
from hmrnn_core.kernels.cpu.machine import machine, register_bytes
from hmrnn_core.kernels.jit import compiled, inline


def _task(kind: str, dtype: str, logs: bool, width: int) -> Any:
    encode = tables.encoder(machine("float64", width), kind, dtype, logs)
    pointers = [types.CPointer(getattr(types, name)) for name in (dtype, *["float64"] * 3)]
    read = calling.reader(types.Tuple(pointers + [types.int64] * 5))

    def task(name: str, arguments: tuple[int, int]) -> None:
        address, index = arguments
        out, initial, moves, emission, k, n_cells, n_codes, span, n_tasks = read(address)
        share = (3 * k + n_codes) // n_tasks + 1
        sizes = k, n_cells, n_codes, span
        encode(out, initial, moves, emission, sizes, (index * share, (index + 1) * share, 1))

    return task


@cache
def encoder_address(kind: str, dtype: str, logs: bool, span: int) -> int:
    width = register_bytes() // 8 if span > 1 else 4  # few states need few lanes
    return task_address(lambda: _task(kind, dtype, logs, width), "tables", kind, dtype, logs, width)


@inline
def encode(frame: Any, out: Any, parts: Any, form: Any, pool: int, n_tasks: int) -> None:
    """Fill `out` from the three `parts`. `form` is the encoder's address, n_cells and span."""
    initial, transition, emission = parts
    frame[0], frame[1] = out.ctypes.data, initial.ctypes.data
    frame[2], frame[3] = transition.ctypes.data, emission.ctypes.data
    frame[4], frame[5], frame[6] = emission.shape[0], form[1], emission.shape[1] + 1
    frame[7], frame[8] = form[2], n_tasks
    frame[launch.FUNCTION], frame[launch.N_TASKS] = form[0], n_tasks
    launch.run_tasks(frame, pool)


@compiled
def build_tables(initial: Any, transition: Any, emission: Any, settings: Any) -> tuple[Any, Any]:
    """New tables and their address. `settings` is the `form`, their bytes, the pool and tasks."""
    out, frame = aligned(settings[3] // 8 + 1, np.float64), np.empty(launch.FRAME_SIZE, np.int64)
    encode(frame, out, (initial, transition, emission), settings, settings[4], settings[5])
    return out, np.int64(out.ctypes.data)
