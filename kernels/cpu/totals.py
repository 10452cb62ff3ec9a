"""Add up the counts of a sweep's tasks.

A task's totals are rows: one for the initial distribution, then those of the transitions, one for
the missing observation, and one for each symbol.
"""

from typing import NamedTuple

from hmrnn_core.kernels.cpu.tasks import task_kernel_for
from hmrnn_core.kernels.jit import Pointer, inline
from hmrnn_core.kernels.signatures import BuildPointer, FloatPointer

BLOCK = 16  # symbols that are transposed at once: a cache line of float32


class TotalsShape(NamedTuple):
    n_states: int
    n_transition_rows: int
    n_symbols: int
    row_size: int  # states in a row, with padding
    stride: int  # from one state's element to the next: the number of models


@inline
def merge(totals: Pointer, n_tasks: int, size: int, first: int, stop: int) -> None:
    """Add some elements of the other tasks, which have `size` each, to those of the first."""
    for task in range(1, n_tasks):
        for i in range(first, stop):
            totals[i] += totals[task * size + i]


@inline
def _add_rows(totals: Pointer, shape: TotalsShape, first: int, n_rows: int, out: Pointer) -> None:
    for i in range(n_rows):
        for j in range(shape.n_states):
            out[i * shape.n_states + j] += totals[((first + i) * shape.row_size + j) * shape.stride]


@inline
def _add_symbols(totals: Pointer, shape: TotalsShape, first: int, out: Pointer) -> None:
    """Add the block of symbols that starts at `first` to `out`, which is (K, C)."""
    for i in range(shape.n_states):
        for symbol in range(first, min(first + BLOCK, shape.n_symbols)):
            row = 2 + shape.n_transition_rows + symbol
            out[i * shape.n_symbols + symbol] += totals[(row * shape.row_size + i) * shape.stride]


@inline
def add_counts(
    totals: Pointer, shape: TotalsShape, initial: Pointer, transition: Pointer, emission: Pointer
) -> None:
    """Add one task's totals to arrays in the shapes of the parameters."""
    _add_rows(totals, shape, 0, 1, initial)
    _add_rows(totals, shape, 1, shape.n_transition_rows, transition)
    for first in range(0, shape.n_symbols, BLOCK):
        _add_symbols(totals, shape, first, emission)


@task_kernel_for("float32", "float64")
def add_many_symbols(
    task: int, n_tasks: int, totals: FloatPointer, size: int, shape: TotalsShape, out: BuildPointer
) -> None:
    """One share of the symbols, from the totals of as many tasks as there are shares."""
    n_blocks = -(-shape.n_symbols // BLOCK)
    first_row = 2 + shape.n_transition_rows
    for block in range(n_blocks * task // n_tasks, n_blocks * (task + 1) // n_tasks):
        first = block * BLOCK
        stop = min(first + BLOCK, shape.n_symbols)
        row = shape.row_size
        merge(totals, n_tasks, size, (first_row + first) * row, (first_row + stop) * row)
        _add_symbols(totals, shape, first, out)
