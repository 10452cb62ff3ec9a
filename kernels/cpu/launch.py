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
FUNCTION, N_TASKS, ROW_SIZE = range(len(Job._fields), len(Job._fields) + 3)
FRAME_SIZE = ROW_SIZE + 1
_PARTIAL_SIZE = Job._fields.index("partial_size")
AGAIN, _WEIGHTED, _WEIGHTS, _CODES, _TABLES, _SCORES, _PARTIAL, _SCRATCH = range(
    Job._fields.index("again"), len(Job._fields)
)

# What `run` returns, added up.
DOUBTFUL = 1  # a score is NaN
IMPOSSIBLE = 2  # a score is -inf

_read_frame = calling.reader(numba.types.UniTuple(numba.types.int64, FRAME_SIZE))


def _in_parallel(frame: int, n_tasks: int) -> None:
    function = _read_frame(frame)[FUNCTION]
    for task in numba.prange(n_tasks):
        calling.call(function, frame, np.int64(task))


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
def run_tasks(frame: Any, pool: int) -> None:
    """Call the frame's function for each of its tasks, through the `pool` unless that is 0."""
    address = np.int64(frame.ctypes.data)
    if pool:
        calling.call(pool, address, frame[N_TASKS])
    else:
        for task in range(frame[N_TASKS]):
            calling.call(frame[FUNCTION], address, task)


@inline
def verdict(scores: Any) -> int:
    """`DOUBTFUL` and `IMPOSSIBLE`, if they apply."""
    found = 0
    for n in range(scores.size):
        found |= DOUBTFUL * (scores[n] != scores[n]) | IMPOSSIBLE * (scores[n] == -np.inf)
    return found


@inline
def add_counts(partial: Any, row: int, initial: Any, transition: Any, emission: Any) -> None:
    """Add a task's counts, whose rows have `row` elements, to the arrays."""
    k, n_symbols = emission.shape
    for i in range(k):
        initial[i] += partial[i]
    for i in range(len(transition)):
        for j in range(k):
            transition[i, j] += partial[(1 + i) * row + j]
    for block in range(0, n_symbols, 8):  # in blocks, because this transposes
        for i in range(k):
            for symbol in range(block, min(block + 8, n_symbols)):
                emission[i, symbol] += partial[(2 + k + symbol) * row + i]


@inline
def fill(template: Any, memory: Any, tables: int, codes: int, weights: int, scores: Any) -> Any:
    """The frame `template`, completed. See `run`."""
    frame = template.copy()
    frame[_WEIGHTED], frame[_WEIGHTS] = weights != 0, weights
    frame[_TABLES], frame[_CODES] = tables, codes
    frame[_SCORES], frame[_PARTIAL] = scores.ctypes.data, memory.ctypes.data
    frame[_SCRATCH] = frame[_PARTIAL] + 8 * template[N_TASKS] * template[_PARTIAL_SIZE]
    return frame


@compiled
def run(
    template: Any,
    memory: Any,
    pool: int,
    tables: int,
    codes: int,
    weights: int,
    scores: Any,
    initial: Any,
    transition: Any,
    emission: Any,
) -> int:
    """Run the frame `template`, fill in its segments' `scores`, and add any counts to the arrays.

    `memory` holds every task's partial counts, then every task's scratch. The next four are
    addresses, or 0 for none. Returns the `verdict`; doubtful segments are left out of the counts.
    """
    n_tasks, size = template[N_TASKS], template[_PARTIAL_SIZE]
    frame = fill(template, memory, tables, codes, weights, scores)
    while True:
        run_tasks(frame, pool)
        found = verdict(scores)
        if frame[AGAIN] or not (size and found & DOUBTFUL):
            break
        frame[AGAIN] = 1
    for task in range(1, n_tasks):
        for i in range(size):
            memory[i] += memory[np.uint64(task * size + i)]
    if size:
        add_counts(memory, template[ROW_SIZE], initial, transition, emission)
    return found
