"""Run a job's tasks on the CPU and add up their counts."""

import threading
from functools import cache
from typing import Any

import numba
import numpy as np

from hmrnn_core.kernels.cpu import calling, totals
from hmrnn_core.kernels.cpu.compile import aligned, c_address
from hmrnn_core.kernels.cpu.memory import advance
from hmrnn_core.kernels.jit import Pointer, compiled, inline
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
def add_counts(partial: Pointer, step: int, row: int, sizes: Any, out: Any) -> None:
    """Add a task's counts to the three pointers of `out`. See totals.py.

    `sizes` is K, C and the rows of transitions.
    """
    k, n_symbols, n_moves = sizes
    totals.add_rows(partial, step, row, 1, k, out[0])
    totals.add_rows(advance(partial, row * step), step, row, n_moves, k, out[1])
    for first in range(0, n_symbols, totals.BLOCK):
        totals.add_symbols(partial, step, row, (k, n_symbols), first, out[2])


@inline
def fill(template: Any, memory: Any, tables: int, codes: int, weights: int, scores: Any) -> Any:
    """The frame `template`, completed. See `run`."""
    frame = np.empty(FRAME_SIZE, np.int64)
    for i in range(FRAME_SIZE):
        frame[i] = template[i]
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
    if size:
        (k, n_symbols), row = emission.shape, template[ROW_SIZE]
        partial, out = calling.as_pointers((memory,))[0], (initial, transition, emission)
        totals.merge(partial, n_tasks, size, 0, (2 + len(transition) + n_symbols) * row)
        add_counts(partial, 1, row, (k, n_symbols, len(transition)), calling.as_pointers(out))
    return found
