"""The paper's 0/1 masks. A row with several ones becomes a symbol of its own: a set."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data.forms import Lengths
from hmrnn_core.data.values import as_numbers, lengths_within
from hmrnn_core.kernels.families import symbol_sets
from hmrnn_core.results import Array

MASK_RULE = "a row holds only 0 and 1, with at least one 1 (all ones for a missing observation)"


class SymbolSets(NamedTuple):
    """Set s is symbol `n_symbols + s`. Its members are `members[owners == s]`.

    In a fit with known states, a member may count in one state alone, and may be -1, missing.
    """

    n_symbols: int
    n_sets: int
    owners: Array
    members: Array
    states: Array  # -1 for any

    @property
    def entries(self) -> Array:
        return np.column_stack(self[2:])

    def _sizes(self, by_state: Array) -> tuple[int, int, int]:
        return len(by_state), self.n_symbols, self.n_symbols + self.n_sets

    def extend(self, emission: Array) -> Array:
        """`emission` with a further column for each set."""
        extended = np.empty((len(emission), self.n_symbols + self.n_sets))
        emission = np.ascontiguousarray(emission)
        symbol_sets.extend_emission(*self._sizes(emission), self.entries, emission, extended)
        return extended

    def fold(self, counts: Array, extended: Array) -> Array:
        """The symbols' counts, with each set's shared out among its members."""
        folded = np.empty((len(counts), self.n_symbols))
        counts = np.ascontiguousarray(counts, np.float64)
        symbol_sets.fold_counts(*self._sizes(counts), self.entries, counts, extended, folded)
        return folded


def read_masks(masks: ArrayLike, lengths: Lengths) -> tuple[Array, Array, SymbolSets]:
    """Padded symbols, their lengths, and the sets among them."""
    masks = as_numbers(masks, "masks")
    if masks.ndim != 3 or not masks.shape[2]:
        raise ValueError(f"masks has shape {masks.shape}; give (sequences, steps, symbols)")
    n, width, n_symbols = masks.shape
    lengths = lengths_within(lengths, np.full(n, width))
    inside = np.arange(width) < lengths[:, None]
    chosen = masks == 1
    ones = chosen.sum(axis=2)
    wrong = inside & ((ones == 0) | (ones + (masks == 0).sum(axis=2) < n_symbols))
    if wrong.any():
        n, t = np.argwhere(wrong)[0]
        raise ValueError(f"masks has the row {masks[n, t]} at sequence {n}, step {t}; {MASK_RULE}")
    symbols = np.where(ones == n_symbols, -1, chosen.argmax(axis=2))
    several = inside & (ones > 1) & (ones < n_symbols)
    found, which = np.unique(chosen[several], axis=0, return_inverse=True)
    symbols[several] = n_symbols + which.ravel()
    owners, members = np.nonzero(found)
    anywhere = np.full(owners.size, -1)
    return symbols, lengths, SymbolSets(n_symbols, len(found), owners, members, anywhere)
