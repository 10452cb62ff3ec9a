"""The memory that one task of a sweep works in."""

from typing import NamedTuple

from hmrnn_core.kernels.jit import Namespace, View, inline
from hmrnn_core.kernels.job import Spec

# What a row keeps in `Work.tallies`.
LOG_SCALE = 0  # the log of everything that was divided out
LOG_SCALE_ERROR = 1  # its rounding error so far, by Kahan's summation
LEAK = 2  # a bound on the posterior weight that rests on floors, in floors
WEIGHT = 3
NEXT_STATE = 4  # on the best path
N_TALLIES = 5


class Work(NamedTuple):
    """Views of a task's memory, named for what they hold at step t."""

    # Near: touched at every step. In the lanes layout these live in registers.
    filtered: View  # tile: the paper's h3, rescaled
    predicted: View  # tile: the paper's h1
    message: View  # tile: the derivative of the log-likelihood by `filtered`
    pulled: View  # tile: its derivative by `predicted`. When tracking: the error of `filtered`
    posterior: View  # row: the smoothed state, weighted. On the way forward: h3 without floors
    starts: View  # row: the sum of posteriors at step 0
    pairs: View  # the sum of filtered[t - 1, i] * pulled[t, j], laid out as the forward table
    recent: View  # weighted `pulled` tiles that are not yet in `pairs`
    mass: View  # by row: the sum of `filtered` at the last step
    closing: View  # by row: the sum of filtered * exit at the last step, later its reciprocal
    tallies: View
    palette: View  # for few symbols: a cell of emissions for each state, and one of shifts
    # Far: streamed through the cache.
    history: View  # `filtered` before the window, then at each of its steps
    scales: View  # by step and row: the factor that rescaled `filtered`
    kept: View  # tile by step: emissions that are dear to find twice
    symbols: View  # for few symbols: a row of summed posteriors for each code
    checkpoints: View  # `filtered` before each window
    # The block of a matrix product, always in registers.
    registers: View


def pair_depth(spec: Spec) -> int:
    """Steps whose transition counts are added at once: one matrix product in the rows layout."""
    return 1 if spec.shape.layout == "lanes" else max(1, 128 // spec.shape.rows)


def keeps_emissions(spec: Spec) -> bool:
    """Whether the backward sweep reads emissions from `Work.kept`."""
    dear = spec.source == "density" or (spec.source, spec.shape.layout) == ("symbols", "lanes")
    return dear and spec.remembers and spec.call != "viterbi"


def count_registers(spec: Spec) -> int:
    """Cells in `Work.registers`."""
    shape = spec.shape
    return spec.parts * max(shape.block_rows, shape.pair_rows) * shape.block_cells


def sizing(spec: Spec) -> Namespace:
    """Where each view ends, in cells. These functions also run as plain Python."""
    shape, parts = spec.shape, spec.parts
    rows, span, fixed_cells = shape.rows, shape.span, shape.cells
    counts = int(spec.call == "counts")
    depth = counts * pair_depth(spec)
    few = int(spec.source == "few_symbols")
    remembers, keeps = int(spec.remembers), int(keeps_emissions(spec))

    @inline
    def pitch(n_cells: int) -> int:
        """Cells from a row to the next. An odd number spreads long rows over the cache's sets."""
        return fixed_cells if fixed_cells else n_cells | 1

    @inline
    def near_ends(n_cells: int) -> tuple[int, ...]:
        row = pitch(n_cells) * parts
        tile = rows * row
        posterior = 4 * tile + row
        starts = posterior + row
        pairs = starts + counts * n_cells * span * row
        recent = pairs + depth * tile
        mass = recent + rows * parts
        closing = mass + rows * parts
        tallies = closing + rows * N_TALLIES
        tiles = (tile, 2 * tile, 3 * tile, 4 * tile)
        rest = (posterior, starts, pairs, recent, mass, closing, tallies, tallies + few * (row + 1))
        return tiles + rest

    @inline
    def far_ends(n_cells: int, n_codes: int, window: int) -> tuple[int, ...]:
        """The last is the size of a checkpoint; they follow the others."""
        tile = rows * pitch(n_cells) * parts
        history = remembers * (window + 1) * tile
        scales = history + remembers * window * rows * parts
        kept = scales + keeps * window * tile
        return history, scales, kept, kept + few * counts * n_codes * n_cells, remembers * tile

    return Namespace(pitch, near_ends, far_ends)


def carver(spec: Spec, m: Namespace) -> Namespace:
    """Functions that lay the views out."""
    sizes = sizing(spec)

    @inline
    def carve(
        near: View, far: View, registers: View, n_cells: int, n_codes: int, window: int
    ) -> Work:
        n = sizes.near_ends(n_cells)
        f = sizes.far_ends(n_cells, n_codes, window)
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
            far,
            m.onward(far, f[0]),
            m.onward(far, f[1]),
            m.onward(far, f[2]),
            m.onward(far, f[3]),
            registers,
        )

    return Namespace(carve, sizes.pitch)
