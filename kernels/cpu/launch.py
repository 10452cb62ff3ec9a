"""Run a job's tasks on the CPU and add up their counts."""

import threading
from functools import cache
from typing import Any

import numba
import numpy as np

from hmrnn_core.kernels.cpu import calling
from hmrnn_core.kernels.cpu.compile import aligned, c_address
from hmrnn_core.kernels.jit import compiled, inline
from hmrnn_core.kernels.job import Job

# A frame is an int64 array: the fields of a `Job`, then these.
SWEEP, N_TASKS, ROW_SIZE = range(len(Job._fields), len(Job._fields) + 3)
_FRAME_SIZE = ROW_SIZE + 1
_WEIGHTED, _WEIGHTS, _TABLES, _SCORES, _PARTIAL, _SCRATCH, _PARTIAL_SIZE = map(
    Job._fields.index,
    ("weighted", "weights", "tables", "scores", "partial", "scratch", "partial_size"),
)

# What `run` returns, added up.
DOUBTFUL = 1  # a score is NaN
IMPOSSIBLE = 2  # a score is -inf

_read_frame = calling.reader(numba.types.UniTuple(numba.types.int64, _FRAME_SIZE))


def _in_parallel(frame: int, n_tasks: int) -> None:
    sweep = _read_frame(frame)[SWEEP]
    for task in numba.prange(n_tasks):
        calling.call(sweep, frame, np.int64(task))


_parallel_loop = compiled(_in_parallel, parallel=True)


@cache
def pool_address() -> int:
    """The address of the loop that spreads a frame's tasks over Numba's threads."""
    return c_address(_parallel_loop)


class _Arena(threading.local):
    memory = np.empty(0)


_arena = _Arena()
_LARGEST_KEPT = 2**24  # elements: 128 MiB


def working_memory(size: int) -> Any:
    """At least `size` float64s, which this thread reuses: fresh pages can cost more than a pass."""
    memory = _arena.memory
    if memory.size < size:
        memory = aligned(size, np.float64)
        if size <= _LARGEST_KEPT:
            _arena.memory = memory
    return memory


@inline
def verdict(scores: Any) -> int:
    """`DOUBTFUL` and `IMPOSSIBLE`, if they apply."""
    found = 0
    for n in range(scores.size):
        found |= DOUBTFUL * (scores[n] != scores[n]) | IMPOSSIBLE * (scores[n] == -np.inf)
    return found


@compiled
def run(
    template: Any,
    memory: Any,
    pool: int,
    tables: int,
    weights: int,
    scores: Any,
    initial: Any,
    transition: Any,
    emission: Any,
) -> int:
    """Run the frame `template`, fill in its segments' `scores`, and add any counts to the arrays.

    `memory` holds every task's partial counts, then every task's scratch.
    `pool`, `tables` and `weights` are addresses; the first and last may be 0 for none.
    """
    n_tasks, size, row = template[N_TASKS], template[_PARTIAL_SIZE], template[ROW_SIZE]
    frame = np.empty(_FRAME_SIZE, np.int64)
    for i in range(_FRAME_SIZE):
        frame[i] = template[i]
    frame[_WEIGHTED], frame[_WEIGHTS], frame[_TABLES] = weights != 0, weights, tables
    frame[_SCORES], frame[_PARTIAL] = scores.ctypes.data, memory.ctypes.data
    frame[_SCRATCH] = frame[_PARTIAL] + 8 * n_tasks * size
    address = np.int64(frame.ctypes.data)
    if pool:
        calling.call(pool, address, n_tasks)
    else:
        for task in range(n_tasks):
            calling.call(frame[SWEEP], address, task)
    for task in range(1, n_tasks):
        for i in range(size):
            memory[i] += memory[np.uint64(task * size + i)]
    if size:
        k, n_symbols = emission.shape
        for i in range(k):
            initial[i] += memory[i]
            for j in range(k):
                transition[i, j] += memory[(1 + i) * row + j]
        for block in range(0, n_symbols, 8):  # in blocks, because this transposes
            for i in range(k):
                for symbol in range(block, min(block + 8, n_symbols)):
                    emission[i, symbol] += memory[(2 + k + symbol) * row + i]
    frame[0] = 0  # keeps the frame alive until here
    return verdict(scores)
