"""Run a sweep's tasks on the CPU and add up their counts."""

import ctypes
import threading
from typing import NamedTuple

import numpy as np

from hmrnn_core.kernels.arguments import IO_DTYPE, KernelArgs
from hmrnn_core.kernels.compile import frames
from hmrnn_core.kernels.compile.kernel import program_of
from hmrnn_core.kernels.cpu import calling, totals
from hmrnn_core.kernels.cpu.tasks import Tasks, run_tasks
from hmrnn_core.kernels.cpu.totals import TotalsShape
from hmrnn_core.kernels.jit import Pointer, inline
from hmrnn_core.kernels.signatures import Array, FloatPointer

# What `RUN_SWEEP` returns, added up.
DOUBTFUL = 1  # a score is NaN
IMPOSSIBLE = 2  # a score is -inf

LARGEST_KEPT = 2**27  # bytes of working memory
CACHE_LINE = 64


class Summing(NamedTuple):
    """Where a launch adds its counts."""

    n_scores: int
    n_summed_symbols: int  # none if the caller adds the symbols' counts itself
    row_size: int
    initial_sum: FloatPointer
    transition_sum: FloatPointer
    emission_sum: FloatPointer


class Frame(ctypes.Structure):
    """The frame of `RUN_SWEEP`. It starts with the sweep's own, and so serves as that too."""

    _fields_ = tuple(
        (name, ctypes.c_int64) for name in (*KernelArgs._fields, *Tasks._fields, *Summing._fields)
    )


_RETRY = KernelArgs._fields.index("retry")


@inline
def verdict(scores: Pointer, n_scores: int) -> int:
    """`DOUBTFUL` and `IMPOSSIBLE`, if they apply."""
    found = 0
    for n in range(n_scores):
        found |= DOUBTFUL * (scores[n] != scores[n]) | IMPOSSIBLE * (scores[n] == -np.inf)
    return found


def _run_sweep(frame_at: int, args: KernelArgs, tasks: Tasks, summing: Summing) -> int:
    """Returns the `verdict`. Doubtful segments are left out of the counts, by a second sweep."""
    frame = calling.as_pointer(frame_at)
    run_tasks(tasks, frame)
    found = verdict(args.scores, summing.n_scores)
    if args.totals_size:
        if found & DOUBTFUL and not args.retry:
            frame[_RETRY] = 1
            run_tasks(tasks, frame)
        n_symbols = summing.n_summed_symbols
        shape = TotalsShape(args.n_states, args.n_transition_rows, n_symbols, summing.row_size, 1)
        n_summed = (2 + args.n_transition_rows + n_symbols) * summing.row_size
        totals.merge(args.totals, tasks.n_tasks, args.totals_size, 0, n_summed)
        sums = summing.initial_sum, summing.transition_sum, summing.emission_sum
        totals.add_counts(args.totals, shape, sums[0], sums[1], sums[2])
    return found


# It is called with its frame's address as the index, since it writes there.
RUN_SWEEP = program_of(_run_sweep, {None: "float64", IO_DTYPE: "float64"}, indexed=True)


class Aligned(NamedTuple):
    """Uninitialised memory that starts on a cache line."""

    owner: Array
    address: int
    n_bytes: int

    @classmethod
    def of(cls, n_bytes: int) -> "Aligned":
        owner = np.empty(n_bytes + CACHE_LINE, np.uint8)
        start = frames.address(owner)
        return cls(owner, start + -start % CACHE_LINE, n_bytes)


class _Arena(threading.local):
    kept = Aligned.of(0)


_arena = _Arena()


def working_memory(n_bytes: int) -> Aligned:
    """At least `n_bytes`, which this thread reuses: fresh pages can cost more than a pass."""
    found = _arena.kept
    if found.n_bytes < n_bytes:
        found = Aligned.of(n_bytes)
        if n_bytes <= LARGEST_KEPT:
            _arena.kept = found
    return found
