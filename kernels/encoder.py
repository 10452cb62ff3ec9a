"""Fill the tables that tables.py lays out.

A matrix is read in *strips* of as many columns as the machine has lanes, row after row. So every
read is contiguous, and each entry is converted once however many tables hold it.
"""

import math
from typing import Any

import numpy as np

from hmrnn_core.kernels import arithmetic, tables
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, inline
from hmrnn_core.kernels.job import count_parts

# Ordinary distributions get no shift, which would only be cancelled again with rounding.
SLACK = 8.0


def encoder(m: Namespace, kind: str, dtype: str, logs: bool) -> Any:
    """The function that fills the tables, on a float64 machine.

    The parameters are flat, and are log-probabilities if `logs`. `sizes` is (n_states, n_cells,
    n_codes, span). `share` is a worker's number and how many there are.
    """
    numbers, parts, width = arithmetic.build(kind, m, dtype), count_parts(kind), m.width
    certain, impossible = (0.0, -np.inf) if logs else (1.0, 0.0)
    shifts, log_floor = logs or kind == "scaled", math.log(arithmetic.FLOOR[dtype])

    @inline
    def read(values: Pointer, shape: Any, row: int, base: int, fill: float) -> Value:
        """A row of the strip that starts at column `base`; `fill` outside the matrix."""
        inside = (m.lane() < shape[1] - base) & (row < shape[0])
        return m.real(m.load_where(m.view_of(values, row * shape[1] + base), inside, fill))

    @inline
    def raised(largest: Value, value: Value) -> Value:
        """The larger one, or +inf for a NaN."""
        return m.maximum(m.minimum(value, np.inf), largest)

    @inline
    def shift_for(largest: Value, slack: float) -> Value:
        if not logs:
            largest = m.log(m.maximum(largest, 1e-300))
        needed = (largest > 0.0) | ((largest < -slack) & (largest > -np.inf))
        return m.where(needed & shifts, m.nearest(largest + 0.5), 0.0)

    @inline
    def divisor(shift: Value) -> Value:
        return shift if logs else m.exp(-shift)

    @inline
    def convert(value: Value, by: Value) -> Number:
        if logs:
            return numbers.from_log(value, by)
        divided = value * by
        return numbers.from_probability(m.where(divided > 0.0, divided, value))  # no new zeros

    @inline
    def survey(values: Pointer, shape: Any) -> tuple[Value, Value, Value, Value]:
        """The least and largest entries, and how far those that count lie below and above."""
        least, largest, below, above = m.real(np.inf), m.real(impossible), m.real(0), m.real(0)
        for row in range(shape[0]):
            for base in range(0, shape[1], width):
                least = m.minimum(read(values, shape, row, base, np.inf), least)
                value = read(values, shape, row, base, impossible)
                offset = m.where(value > impossible, m.real(m.lane() + (base - row)), 0.0)
                largest = raised(largest, value)
                below, above = m.maximum(-offset, below), m.maximum(offset, above)
        return -m.max_lanes(-least), m.max_lanes(largest), m.max_lanes(below), m.max_lanes(above)

    @inline
    def place(state: Value, stride: int, span: int) -> Value:
        """The element that holds a `state` of the vector whose cells are `stride` apart."""
        lane = state & (span - 1)
        return (state - lane) * (stride * parts) + lane

    @inline
    def write(out: Pointer, at: Value, offset: int, span: int, a: Number, flag: Value) -> None:
        for part in range(parts):
            m.scatter(out, at, offset + part * span, numbers.part(a, part), flag)

    @inline
    def encode_chain(out: Pointer, initial: Pointer, sizes: Any, found: Any, shift: Value) -> None:
        """The initial distribution, the missing observation and the constants."""
        (k, n_cells, n_codes, span), (least, largest, below, above) = sizes, found
        start_shift = shift_for(survey(initial, (1, k))[1], SLACK)
        for base in range(0, n_cells * span, width):
            state = m.integer(m.lane()) + base
            at, inside = place(state, 1, span), state < n_cells * span
            start = convert(read(initial, (1, k), 0, base, impossible), divisor(start_shift))
            write(out, at, 0, span, start, inside)
            ones = convert(m.where(state < k, m.real(certain), impossible), m.real(certain))
            write(out, at, tables.emission_at(k, n_cells) * span * parts, span, ones, inside)
        if not logs:
            least, largest = m.log(m.where(least > 1e-300, least, 0.0)), m.log(largest)
        gap = largest - least
        spread = m.where(gap < -log_floor, m.exp(m.minimum(gap, -log_floor)), np.inf)
        floor = m.exp(2.0 * log_floor - m.maximum(least - shift, log_floor))
        constants = start_shift, shift, spread, floor, below, above, m.real(0)
        for i in range(tables.SHIFTS + 1):
            m.put(out, tables.constants_at(k, n_cells, n_codes, span * parts) + i, constants[i])

    @inline
    def encode_moves(out: Pointer, moves: Pointer, sizes: Any, base: int, shift: Value) -> None:
        k, n_cells, _, span = sizes
        size, to, by = span * parts, m.integer(m.lane()) + base, divisor(shift)
        for i in range(n_cells * span):
            move = convert(read(moves, (k, k), i, base, impossible), by)
            floored = numbers.as_move(move)
            at = tables.backward_at(k, n_cells) * size + place(i, k, span)
            write(out, to * size, at, span, floored, to < k)
            if i < k:
                at, inside = place(to, k, span), to < n_cells * span
                write(out, at, (tables.forward_at(n_cells) + i) * size, span, floored, inside)
                write(out, at, (tables.moves_at(k, n_cells) + i) * size, span, move, inside)

    @inline
    def encode_symbols(out: Pointer, emission: Pointer, sizes: Any, base: int) -> None:
        k, n_cells, n_codes, span = sizes
        shape, code, largest = (k, n_codes - 1), m.integer(m.lane()) + base + 1, m.real(impossible)
        for i in range(k):
            largest = raised(largest, read(emission, shape, i, base, impossible))
        shift, size = shift_for(largest, 0.0), span * parts
        at = tables.constants_at(k, n_cells, n_codes, size) + tables.SHIFTS
        m.scatter(out, code, at, shift, code < n_codes)
        by = divisor(shift)
        for i in range(n_cells * span):
            emitted = convert(read(emission, shape, i, base, impossible), by)
            at = tables.emission_at(k, n_cells) * size + place(i, 1, span)
            write(out, code * (n_cells * size), at, span, emitted, code < n_codes)

    @inline
    def own_strips(n_columns: int, share: Any) -> Any:
        count = (n_columns + width - 1) // width
        return range(count * share[0] // share[1], count * (share[0] + 1) // share[1])

    @inline
    def encode(
        out: Pointer, initial: Pointer, moves: Pointer, emission: Pointer, sizes: Any, share: Any
    ) -> None:
        k, n_cells, n_codes, span = sizes
        found = survey(moves, (k, k))
        shift = shift_for(found[1], SLACK)
        if share[0] == 0:
            encode_chain(out, initial, sizes, found, shift)
        for strip in own_strips(n_cells * span, share):
            encode_moves(out, moves, sizes, strip * width, shift)
        for strip in own_strips(n_codes - 1, share):
            encode_symbols(out, emission, sizes, strip * width)

    return encode
