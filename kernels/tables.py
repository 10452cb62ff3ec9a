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

from typing import NamedTuple

from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.job import count_parts

INITIAL_SHIFT = 0
TRANSITION_SHIFT = 1
SPREAD = 2  # the largest transition entry over the smallest; inf if that is past 1 / floor
OWN_FLOOR = 3  # the lowest floor that still gives a normal number times any transition
BELOW, ABOVE = 4, 5  # how far from the diagonal the transitions that are not zero reach
SHIFTS = 6  # one for each code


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
