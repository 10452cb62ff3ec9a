"""The memory that one task of a sweep works in. Its regions follow each other in `Job.scratch`.

A machine may keep any of the first three somewhere faster.
"""

from functools import cache
from typing import NamedTuple

from hmrnn_core.kernels.jit import Namespace, View, inline
from hmrnn_core.kernels.job import Spec

# What a row keeps in `Work.tallies`.
SCALED = 0  # the log of what rescaling divided out, in the arithmetic's unit; then its rounding
SHIFTED = 2  # the same, in nats, for what the parameters and densities were divided by
LEAK = 4  # a bound on the posterior weight on floors, in floors. If extended: the fall so far
WEIGHT = 5
NEXT_STATE = WEIGHT  # on the best path
MOVE_SHIFT = 6  # the log of what `Work.matrix` was divided by
N_TALLIES = 7


class Work(NamedTuple):
    """Views of a task's memory, named for what they hold at step t."""

    # Near: touched at every step.
    filtered: View  # tile: the paper's h3, rescaled once `pending` is applied
    predicted: View  # tile: the paper's h1
    message: View  # tile: the derivative of the log-likelihood by `filtered`
    pulled: View  # tile: its derivative by `predicted`. When tracking: the error of `filtered`
    posterior: View  # row: the smoothed state, weighted. On the way forward: h3 without floors
    starts: View  # row: the sum of posteriors at step 0
    mass: View  # by row: the sum of `filtered` at the last step
    closing: View  # by row: the sum of filtered * exit at the last step, later its reciprocal
    tallies: View
    pending: View  # by row: the factor that `filtered` has yet to be rescaled by
    staged: View  # row of plain values, on its way from or to memory
    palette: View  # for few symbols: a cell of emissions for each state, and one of shifts
    # Square: as large as the transition matrix.
    pairs: View  # the sum of filtered[t - 1, i] * pulled[t, j], laid out as the forward table
    matrix: View  # the step's transitions, unless the rows layout reads them from the tables
    recent: View  # weighted `pulled` tiles that are not yet in `pairs`
    # Symbols.
    symbols: View  # for few or tallied symbols: a row of summed posteriors for each code
    # Far: streamed through the cache.
    history: View  # `filtered` before the window, then at each of its steps
    scales: View  # by step and row: the factor that rescaled `filtered`
    forecasts: View  # tile by step, for a filter's gradient: `predicted`
    kept: View  # tile by step: emissions that are dear to find twice
    checkpoints: View  # `filtered` before each window
    # The block of a matrix product, always in registers.
    registers: View


def pair_depth(spec: Spec) -> int:
    """Steps whose transition counts are added at once, as one matrix product."""
    if spec.shape.layout == "rows":
        return max(1, 128 // spec.shape.rows)
    return 16 if spec.shape.block_cells > 1 else 1


def keeps_emissions(spec: Spec) -> bool:
    """Whether the backward sweep reads emissions from `Work.kept`."""
    dear = spec.source == "density" or (spec.source, spec.shape.layout) == ("symbols", "lanes")
    return dear and spec.remembers and spec.call != "viterbi"


def count_registers(spec: Spec) -> int:
    """Cells in `Work.registers`."""
    shape = spec.shape
    return spec.parts * max(shape.block_rows, shape.pair_rows) * shape.block_cells


@cache
def sizing(spec: Spec) -> Namespace:
    """Where each view ends within its region, in cells. These also run as plain Python."""
    shape, parts = spec.shape, spec.parts
    rows, span, fixed_cells = shape.rows, shape.span, shape.cells
    varies = int(spec.chain != "shared")
    holds_matrix = int(varies or shape.layout != "rows")
    pairs = int(spec.counts and spec.chain in ("shared", "by_sequence"))
    depth = pair_depth(spec) if spec.counts and not varies else 0
    few = int(spec.source == "few_symbols")
    tallied = int(spec.counts and spec.source in ("few_symbols", "tallied_symbols"))
    remembers, keeps = int(spec.remembers), int(keeps_emissions(spec))
    forecasts = int(spec.call == "filter_gradient")

    @inline
    def pitch(n_cells: int) -> int:
        """Cells from a row to the next. An odd number spreads long rows over the cache's sets."""
        return fixed_cells if fixed_cells else n_cells | 1

    @inline
    def near_ends(n_cells: int) -> tuple[int, ...]:
        row = pitch(n_cells) * parts
        tile = rows * row
        starts = 4 * tile + 2 * row
        closing = starts + 2 * rows * parts
        tallies = closing + rows * N_TALLIES
        states = (tile, 2 * tile, 3 * tile, 4 * tile, starts - row, starts)
        staged = tallies + rows * parts + pitch(n_cells)
        last = (tallies, tallies + rows * parts, staged, staged + few * (row + 1))
        return states + (closing - rows * parts, closing) + last  # noqa: RUF005

    @inline
    def square_ends(n_cells: int) -> tuple[int, ...]:
        square = n_cells * span * n_cells * parts
        matrix = (pairs + holds_matrix) * square
        return pairs * square, matrix, matrix + depth * rows * pitch(n_cells) * parts

    @inline
    def far_ends(n_cells: int, window: int) -> tuple[int, ...]:
        """The last is the size of a checkpoint; they follow the others."""
        tile = rows * pitch(n_cells) * parts
        history = remembers * (max(window, fixed_cells) + 1) * tile  # see `lanes.sums`
        scales = history + remembers * window * rows * parts
        predicted = scales + forecasts * window * tile
        return history, scales, predicted, predicted + keeps * window * tile, remembers * tile

    @inline
    def region_ends(n_cells: int, n_codes: int) -> tuple[int, ...]:
        near = near_ends(n_cells)[11]
        square = near + square_ends(n_cells)[2]
        return near, square, square + tallied * n_codes * n_cells

    return Namespace(pitch, near_ends, square_ends, far_ends, region_ends)


def carver(spec: Spec, m: Namespace) -> Namespace:
    """Functions that lay the views out."""
    sizes = sizing(spec)

    @inline
    def regions(scratch: View, n_cells: int, n_codes: int) -> tuple[View, ...]:
        """Near, square, symbols and far."""
        near, square, symbols = sizes.region_ends(n_cells, n_codes)
        return (
            scratch,
            m.onward(scratch, near),
            m.onward(scratch, square),
            m.onward(scratch, symbols),
        )

    @inline
    def carve(memory: tuple[View, ...], n_cells: int, window: int) -> Work:
        """`memory` is the four regions, then the registers."""
        near, square, symbols, far, registers = memory
        n, s = sizes.near_ends(n_cells), sizes.square_ends(n_cells)
        f = sizes.far_ends(n_cells, window)
        return Work(
            near,
            m.onward(near, n[0]),
            m.onward(near, n[1]),
            m.onward(near, n[2]),
            m.onward(near, n[3]),
            m.onward(near, n[4]),
            m.onward(near, n[5]),
            m.onward(near, n[6]),
            m.onward(near, n[7]),
            m.onward(near, n[8]),
            m.onward(near, n[9]),
            m.onward(near, n[10]),
            square,
            m.onward(square, s[0]),
            m.onward(square, s[1]),
            symbols,
            far,
            m.onward(far, f[0]),
            m.onward(far, f[1]),
            m.onward(far, f[2]),
            m.onward(far, f[3]),
            registers,
        )

    return Namespace(regions, carve)
