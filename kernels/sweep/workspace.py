"""The memory that one task of a sweep works in.

It has four regions, which follow each other in `KernelArgs.scratch`. A machine may keep any of the
first three somewhere faster.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, cast

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.config import Variant
from hmrnn_core.kernels.jit import View, add, inline
from hmrnn_core.kernels.sweep.conditions import (
    caches_emissions,
    counts,
    has_buffered_symbols,
    has_few_symbols,
    is_filter_vjp,
    stores_history,
    tracks_error,
)

# What each row keeps in `Workspace.accumulators`.
LOG_SCALE = 0  # the log of what rescaling divided out, in the semiring's unit; then its rounding
LOG_SHIFT = 2  # the same, in nats, for what the parameters and densities were divided by
ERROR_BOUND = 4  # see error_bounds.py
WEIGHT = 5  # of the sequence in the counts
NEXT_STATE = WEIGHT  # on the best path
CHAIN_SHIFT = 6  # the log of what `Workspace.matrix` was divided by
N_ACCUMULATORS = 7


class Workspace(NamedTuple):
    """Views of a task's memory, named for what they hold at step t."""

    # Near: touched at every step.
    filtered: View  # tile: the paper's h3, rescaled once `pending` is applied
    predicted: View  # tile: the paper's h1, before `pending` is applied
    backward: View  # tile: the derivative of the log-likelihood by `filtered`
    predicted_grad: View  # tile: its derivative by `predicted`
    filtered_error: View  # tile: what floors have added to `filtered`
    predicted_error: View
    posterior: View  # row: the smoothed state
    spare: View  # row
    starts: View  # row: the sum of weighted posteriors at step 0
    mass: View  # by row: the sum of `filtered` at the last step
    closing: View  # by row: the sum of filtered * exit at the last step, later its reciprocal
    pending: View  # by row: the factor that `filtered` has yet to be rescaled by
    accumulators: View
    staged: View  # row of plain values, on its way from or to memory
    staged_tangents: View
    palette: View  # for few symbols: a vector of emissions for each state, and one of shifts
    # Square: as large as the transition matrix.
    pairs: View  # the sum of filtered[t - 1, i] * predicted_grad[t, j]
    matrix: View  # the step's transitions, unless they are read from the table
    recent: View  # weighted `predicted_grad` tiles that are not yet in `pairs`
    # Symbols.
    symbol_counts: View  # for few or buffered symbols: a row of summed posteriors for each code
    # Far: streamed through the cache.
    history: View  # `filtered` before the window, then at each of its steps
    scales: View  # by step and row: the factor that rescaled `filtered`
    predicted_history: View  # tile by step, for a filter's gradient
    emitted_history: View  # tile by step, if emissions are cached
    checkpoints: View  # `filtered` before each window
    # The block of a matrix product, always in registers.
    registers: View
    totals: int  # where the task's part of `KernelArgs.totals` starts


class Regions(NamedTuple):
    """Where each region starts, or ends."""

    near: View
    square: View
    symbols: View
    far: View
    registers: View


Partition = Callable[[KernelArgs, Regions, int], tuple[Workspace, Regions]]


def partitioner(variant: Variant, onward: Callable[[View, int], View]) -> Partition:
    """The function that lays a task's views out, given how to move on by so many vectors."""
    parts = variant.parts
    span = variant.span
    is_scaled = int(variant.semiring == "scaled")
    has_tangents = int(variant.tangent)
    across_states = variant.layout == "across_states"

    @inline
    def take(free: View, size: int) -> tuple[View, View]:
        return free, onward(free, size)

    @inline
    def partition_workspace(
        args: KernelArgs, regions: Regions, task: int
    ) -> tuple[Workspace, Regions]:
        """The views, and where each region ends. The checkpoints lie past that."""
        near, square, symbols, far, registers = regions
        row = args.pitch * parts
        tile = args.tile_rows * row
        by_row = args.tile_rows * parts

        filtered, near = take(near, tile)
        predicted, near = take(near, tile)
        backward, near = take(near, tile * stores_history(args))
        predicted_grad, near = take(near, tile * stores_history(args))
        filtered_error, near = take(near, tile * is_scaled * tracks_error(args))
        predicted_error, near = take(near, tile * is_scaled * tracks_error(args))
        posterior, near = take(near, row)
        spare, near = take(near, row)
        starts, near = take(near, row)
        mass, near = take(near, by_row)
        closing, near = take(near, by_row)
        pending, near = take(near, by_row)
        accumulators, near = take(near, args.tile_rows * N_ACCUMULATORS)
        staged, near = take(near, args.pitch)
        staged_tangents, near = take(near, args.pitch * has_tangents)
        palette, near = take(near, (row + 1) * has_few_symbols(args))

        whole = args.n_vectors * span * args.n_vectors * parts
        shared = args.indexed == 0
        pairs, square = take(square, whole * counts(args) * (shared or args.steady != 0))
        matrix, square = take(square, whole * (not (shared and across_states)))
        recent, square = take(square, args.pair_depth * tile * counts(args) * shared)

        buffers_counts = counts(args) and (has_few_symbols(args) or has_buffered_symbols(args))
        symbol_counts, symbols = take(symbols, args.n_codes * args.n_vectors * buffers_counts)

        # Across sequences, `Layout.summed` copies K + 1 rows to the history.
        n_tiles = 1 + (args.window if across_states else max(args.window, args.n_states))
        history, far = take(far, n_tiles * tile * stores_history(args))
        scales, far = take(far, args.window * by_row * stores_history(args))
        predicted_history, far = take(far, args.window * tile * is_filter_vjp(args))
        emitted_history, far = take(far, args.window * tile * caches_emissions(args))

        block = max(args.block_rows, args.pair_rows) * args.block_vectors * parts
        work = Workspace(
            filtered=filtered,
            predicted=predicted,
            backward=backward,
            predicted_grad=predicted_grad,
            filtered_error=filtered_error,
            predicted_error=predicted_error,
            posterior=posterior,
            spare=spare,
            starts=starts,
            mass=mass,
            closing=closing,
            pending=pending,
            accumulators=accumulators,
            staged=staged,
            staged_tangents=staged_tangents,
            palette=palette,
            pairs=pairs,
            matrix=matrix,
            recent=recent,
            symbol_counts=symbol_counts,
            history=history,
            scales=scales,
            predicted_history=predicted_history,
            emitted_history=emitted_history,
            checkpoints=far,
            registers=registers,
            totals=task * args.totals_size,
        )
        return work, Regions(near, square, symbols, far, onward(registers, block))

    return partition_workspace


class WorkspaceSizes(NamedTuple):
    """The vectors in each region. `far` is without the checkpoints, which take a tile each."""

    near: int
    square: int
    symbols: int
    far: int
    registers: int


@cache
def _counting_partitioner(variant: Variant) -> Partition:
    return partitioner(variant, add)


def measure_workspace(variant: Variant, args: KernelArgs) -> WorkspaceSizes:
    """Run the partition as plain Python, on numbers in place of views."""
    origins = Regions._make([cast(View, 0)] * len(Regions._fields))
    _, ends = _counting_partitioner(variant)(args, origins, 0)
    return WorkspaceSizes._make(ends)
