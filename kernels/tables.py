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

import math

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Pointer, inline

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


@inline
def count_vectors(n_states: int, n_codes: int) -> int:
    """How many vectors of states there are to encode."""
    return 1 + 2 * n_states + n_codes


@inline
def _extremes(values: Pointer, first: int, stride: int, count: int) -> tuple[float, float]:
    """The least and the largest value; the latter is +inf if any is NaN."""
    least, largest = np.inf, -np.inf
    for i in range(count):
        value = float(values[first + i * stride])
        least, largest = min(least, value), max(largest, value if value < np.inf else np.inf)
    return least, largest


@inline
def spread(moves: Pointer, n_states: int, logs: bool) -> float:
    """The largest transition entry over the smallest, or inf past what float32 holds."""
    least, largest = _extremes(moves, 0, 1, n_states * n_states)
    if logs:
        return math.exp(largest - least) if largest - least < 80.0 else np.inf
    return largest / least if largest < least * 1e35 else np.inf


def encoder(m: Namespace, numbers: Namespace, parts: int, logs: bool, scaled: bool) -> Namespace:
    """Functions that fill the tables, on a float64 machine of one lane.

    `sizes` is (n_states, n_cells, n_codes, span). The parameters are flat, and are log-
    probabilities if `logs`. `survey` comes first; then the vectors may be encoded in any order.
    """
    certain = 0.0 if logs else 1.0

    @inline
    def shift_for(largest: float, slack: float) -> float:
        if not logs:
            largest = max(math.log(largest), -700.0) if scaled and largest > 0.0 else 0.0
        return np.ceil(largest) if -np.inf < largest < -slack or largest > 0.0 else 0.0

    @inline
    def survey(tables: Pointer, sizes: tuple[int, ...], initial: Pointer, moves: Pointer) -> None:
        n_states, n_cells, n_codes, span = sizes
        at = constants_at(n_states, n_cells, n_codes, span * parts)
        start = _extremes(initial, 0, 1, n_states)[1]
        largest = _extremes(moves, 0, 1, n_states * n_states)[1]
        # Ordinary distributions get no shift, which would only be cancelled again with rounding.
        tables[at + INITIAL_SHIFT] = shift_for(start, 8.0)
        tables[at + TRANSITION_SHIFT] = shift_for(largest, 8.0)
        tables[at + SPREAD] = spread(moves, n_states, logs)

    @inline
    def encode(
        tables: Pointer,
        sizes: tuple[int, ...],
        initial: Pointer,
        moves: Pointer,
        emission: Pointer,
        vector: int,
    ) -> None:
        n_states, n_cells, n_codes, span = sizes
        at = constants_at(n_states, n_cells, n_codes, span * parts)
        code = vector - 1 - 2 * n_states
        # Where the vector's states come from, and where its cells go.
        values, first, stride, cell, cell_stride = moves, 0, 1, 0, n_states
        shift = float(tables[at + TRANSITION_SHIFT])
        if vector == 0:
            values, cell_stride, shift = initial, 1, float(tables[at + INITIAL_SHIFT])
        elif vector <= n_states:
            first, cell = (vector - 1) * n_states, forward_at(n_cells) + vector - 1
        elif code < 0:
            first, stride = code + n_states, n_states
            cell = backward_at(n_states, n_cells) + first
        else:
            values, first, stride, cell_stride = emission, code - 1, n_codes - 1, 1
            cell = emission_at(n_states, n_cells) + code * n_cells
            largest = _extremes(values, first, stride, n_states)[1] if code else certain
            shift = shift_for(largest, 0.0)
            tables[at + SHIFTS + code] = shift
        to_moves = (moves_at(n_states, n_cells) - forward_at(n_cells)) * parts * span
        factor = 1.0 if logs else math.exp(-shift)
        for j in range(n_cells):
            for lane in range(span):
                state = j * span + lane
                number = numbers.zero()
                if state < n_states:
                    value = m.real(certain if code == 0 else values[first + state * stride])
                    if logs:
                        number = numbers.from_log(value - shift)
                    else:
                        number = numbers.from_probability(value * factor)
                used = numbers.as_move(number) if vector > 0 > code else number
                for part in range(parts):
                    place = ((cell + j * cell_stride) * parts + part) * span + lane
                    tables[place] = m.uniform(numbers.part(used, part))
                    if 0 < vector <= n_states:
                        tables[place + to_moves] = m.uniform(numbers.part(number, part))

    return Namespace(survey, encode)
