"""Where things are in the two tables. Places count in numbers of the semiring, unless said.

The chain's table:

    initial      vector j
    forward      vector j of transition[i, :] at j * n_states + i
    backward     vector i of transition[:, j] at i * n_states + j
    unfloored    as forward, but without floors
    constants    plain elements, named below

The emissions' table:

    columns      vector j of a code's column at code * n_vectors + j
    shifts       a plain element for each code

Each of initial, transition and an emission column is divided by exp(shift) for a whole shift of
its own, so that its largest entry is near 1. The sweep adds the shifts back to the likelihood.
A NaN or +inf entry makes its shift +inf, and so the score of each sequence that meets it NaN.
"""

from typing import NamedTuple

from hmrnn_core.kernels.config import SemiringName, count_parts
from hmrnn_core.kernels.jit import inline

INITIAL_SHIFT = 0
TRANSITION_SHIFT = 1
SPREAD = 2  # the largest transition entry over the smallest; inf if that is past 1 / floor
OWN_FLOOR = 3  # the lowest floor that still gives a normal number times any transition
BELOW = 4  # how far below the diagonal the transitions that are not zero reach
ABOVE = 5
N_CONSTANTS = 6


@inline
def forward_at(n_vectors: int) -> int:
    return n_vectors


@inline
def backward_at(n_states: int, n_vectors: int) -> int:
    return (1 + n_states) * n_vectors


@inline
def unfloored_at(n_states: int, n_vectors: int) -> int:
    return (1 + 2 * n_states) * n_vectors


@inline
def constants_at(n_states: int, n_vectors: int, number_size: int) -> int:
    """In elements, of which a number has `number_size`."""
    return (1 + 3 * n_states) * n_vectors * number_size


@inline
def shifts_at(n_codes: int, n_vectors: int, number_size: int) -> int:
    """In elements, of which a number has `number_size`."""
    return n_codes * n_vectors * number_size


class TableFormat(NamedTuple):
    """What a table depends on, besides the parameters."""

    semiring: SemiringName
    dtype: str
    n_vectors: int
    span: int  # states in a vector

    @property
    def number_size(self) -> int:
        return self.span * count_parts(self.semiring)

    def count_chain_elements(self, n_states: int) -> int:
        return constants_at(n_states, self.n_vectors, self.number_size) + N_CONSTANTS

    def count_emission_elements(self, n_symbols: int) -> int:
        n_codes = n_symbols + 1
        return shifts_at(n_codes, self.n_vectors, self.number_size) + n_codes
