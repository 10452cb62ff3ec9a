"""Add up the counts of a job's tasks.

A task's counts are rows of `row` elements, `step` apart: one for the initial distribution, then
those of the transitions, one for the missing observation, and one for each symbol.
"""

from hmrnn_core.kernels.jit import Pointer, inline

BLOCK = 16  # symbols that are transposed at once: a cache line of float32


@inline
def merge(partial: Pointer, n_tasks: int, size: int, first: int, stop: int) -> None:
    """Add some elements of the other tasks, which have `size` each, to those of the first."""
    for task in range(1, n_tasks):
        for i in range(first, stop):
            partial[i] += partial[task * size + i]


@inline
def add_rows(partial: Pointer, step: int, row: int, n_rows: int, k: int, out: Pointer) -> None:
    """Add the first `n_rows` to `out`, which is (n_rows, k)."""
    for i in range(n_rows):
        for j in range(k):
            out[i * k + j] += partial[(i * row + j) * step]


@inline
def add_symbols(
    partial: Pointer, step: int, row: int, shape: tuple[int, int], first: int, out: Pointer
) -> None:
    """Add the block of symbols that starts at `first` to `out`, which has the `shape` (K, C)."""
    k, n_symbols = shape
    for i in range(k):
        for symbol in range(first, min(first + BLOCK, n_symbols)):
            out[i * n_symbols + symbol] += partial[((2 + k + symbol) * row + i) * step]


@inline
def share_of_symbols(
    index: int, count: int, partial: Pointer, size: int, row: int, k: int, c: int, out: Pointer
) -> None:
    """One of `count` shares of `merge` and `add_symbols`, for as many tasks."""
    n_blocks = -(-c // BLOCK)
    for block in range(n_blocks * index // count, n_blocks * (index + 1) // count):
        first, stop = block * BLOCK, min((block + 1) * BLOCK, c)
        merge(partial, count, size, (2 + k + first) * row, (2 + k + stop) * row)
        add_symbols(partial, 1, row, (k, c), first, out)
