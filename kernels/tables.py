"""The parameters as a sweep reads them: in its arithmetic, cut into cells, in one buffer.

    initial      cell j
    forward      cell j of transition[i, :] at j * n_states + i
    backward     cell i of transition[:, j] at i * n_states + j
    moves        as forward, but without floors
    emission     cell j of a code's column at code * n_cells + j
    constants    plain elements, named below

Each of initial, transition and an emission column is divided by exp(shift) for a whole shift of
its own, so that its largest entry is near 1. The sweep adds the shifts back to the likelihood.
A NaN or +inf entry makes its shift +inf, and so the score of each sequence that meets it NaN.
"""

from typing import Any, NamedTuple

import numpy as np

from hmrnn_core.kernels import arithmetic
from hmrnn_core.kernels.jit import Namespace, Pointer, Value, inline
from hmrnn_core.kernels.job import count_parts

INITIAL_SHIFT = 0
TRANSITION_SHIFT = 1
SPREAD = 2  # the largest transition entry over the smallest
SHIFTS = 3  # one for each code


@inline
def forward_at(n_cells: int) -> int:
    return n_cells


@inline
def backward_at(n_states: int, n_cells: int) -> int:
    return (1 + n_states) * n_cells


@inline
def moves_at(n_states: int, n_cells: int) -> int:
    return (1 + 2 * n_states) * n_cells


@inline
def emission_at(n_states: int, n_cells: int) -> int:
    return (1 + 3 * n_states) * n_cells


@inline
def constants_at(n_states: int, n_cells: int, n_codes: int, cell_size: int) -> int:
    """In elements, of which a cell has `cell_size`; the other places are in cells."""
    return (emission_at(n_states, n_cells) + n_codes * n_cells) * cell_size


class Format(NamedTuple):
    """What tables depend on, besides the parameters."""

    arithmetic: str
    dtype: str
    n_cells: int
    span: int


def count_elements(form: Format, n_states: int, n_codes: int) -> int:
    cell_size = form.span * count_parts(form.arithmetic)
    return int(constants_at(n_states, form.n_cells, n_codes, cell_size) + SHIFTS + n_codes)


def encoder(m: Namespace, kind: str, dtype: str, logs: bool) -> Any:
    """The function that fills the tables, on a float64 machine whose lanes take a state each.

    The parameters are flat, and are log-probabilities if `logs`. `sizes` is (n_states, n_cells,
    n_codes, span). A worker encodes the vectors in `range(*share)`; the first starts at 0.
    """
    numbers, parts, width = arithmetic.build(kind, m, dtype), count_parts(kind), m.width
    certain, impossible = (0.0, -np.inf) if logs else (1.0, 0.0)
    shifts = logs or kind == "scaled"

    @inline
    def extremes(values: Pointer, first: int, stride: int, count: int) -> tuple[Value, Value]:
        """The logs of the least and the largest value; the latter is +inf if any is NaN."""
        least, largest = m.real(np.inf), m.real(-np.inf)
        for base in range(0, count, width):
            index = m.integer(m.lane()) + base
            value = m.real(m.gather(values, m.where(index < count, index, 0) * stride, first))
            least, largest = m.minimum(value, least), m.maximum(m.minimum(value, np.inf), largest)
        least, largest = -m.max_lanes(-least), m.max_lanes(largest)
        if logs:
            return least, largest
        return m.log(m.where(least > 1e-300, least, 0.0)), m.log(m.maximum(largest, 1e-300))

    @inline
    def shift_for(largest: Value, slack: float) -> Value:
        needed = (largest > 0.0) | ((largest < -slack) & (largest > -np.inf))
        return m.where(needed & shifts, m.nearest(largest + 0.5), 0.0)

    @inline
    def write(
        tables: Pointer, sizes: Any, source: Any, shift: Value, place: Any, floored: bool
    ) -> None:
        """Encode one vector. A stride of 0 stands for a vector of ones."""
        n_states, n_cells, _, span = sizes
        (values, first, stride), (cell, cell_stride) = source, place
        factor = m.real(1.0) if logs else m.exp(-shift)
        for base in range(0, n_cells * span, width):
            state = m.integer(m.lane()) + base
            value = m.real(certain)
            if stride:
                value = m.real(
                    m.gather(values, m.where(state < n_states, state, 0) * stride, first)
                )
            value = m.where(state < n_states, value, impossible)
            number = (
                numbers.from_log(value - shift)
                if logs
                else numbers.from_probability(value * factor)
            )
            if floored:
                number = numbers.as_move(number)
            lane = state & (span - 1)
            at = (state - lane) * (cell_stride * parts) + lane
            for part in range(parts):
                x = numbers.part(number, part)
                m.scatter(tables, at, (cell * parts + part) * span, x, state < n_cells * span)

    @inline
    def encode(
        tables: Pointer, initial: Pointer, moves: Pointer, emission: Pointer, sizes: Any, share: Any
    ) -> None:
        k, n_cells, n_codes, span = sizes
        constants = constants_at(k, n_cells, n_codes, span * parts)
        least, largest = extremes(moves, 0, 1, k * k)
        # Ordinary distributions get no shift, which would only be cancelled again with rounding.
        move_shift, start_shift = (
            shift_for(largest, 8.0),
            shift_for(extremes(initial, 0, 1, k)[1], 8.0),
        )
        if share[0] == 0:
            m.put(tables, constants + INITIAL_SHIFT, start_shift)
            m.put(tables, constants + TRANSITION_SHIFT, move_shift)
            spread = m.exp(m.minimum(largest - least, 80.0))
            m.put(tables, constants + SPREAD, m.where(largest - least < 80.0, spread, np.inf))
        for vector in range(share[0], min(share[1], 1 + 3 * k + n_codes), share[2]):
            i, code, shift = (vector - 1) % k, vector - 1 - 3 * k, move_shift
            if vector == 0:
                source, place, shift = (initial, 0, 1), (0, 1), start_shift
            elif vector <= k:
                source, place = (moves, i * k, 1), (forward_at(n_cells) + i, k)
            elif vector <= 2 * k:
                source, place = (moves, i, k), (backward_at(k, n_cells) + i, k)
            elif code < 0:
                source, place = (moves, i * k, 1), (moves_at(k, n_cells) + i, k)
            else:
                source = (emission, code - 1, n_codes - 1 if code else 0)
                place, shift = (emission_at(k, n_cells) + code * n_cells, 1), m.real(0.0)
                if code:
                    shift = shift_for(extremes(emission, code - 1, n_codes - 1, k)[1], 0.0)
                m.put(tables, constants + SHIFTS + code, shift)
            write(tables, sizes, source, shift, place, 0 < vector <= 2 * k)

    return encode
