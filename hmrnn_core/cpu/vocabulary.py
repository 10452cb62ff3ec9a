"""Sweep a few steps of a large alphabet as if it had only the symbols that they show."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.kernels.packing import renumber
from hmrnn_core.plan import Model
from hmrnn_core.results import Array

LEAST_ENTRIES = 4096  # in an emission matrix; fewer cost less than picking among them
LEAST_SYMBOLS = 256
COLUMNS = 64  # a reduced alphabet has a multiple of so many, so that minibatches share plans


class Vocabulary(NamedTuple):
    codes: Codes  # in which symbol s stands for `used[s]`
    used: Array

    def select(self, given: Parameters) -> Parameters:
        """`given` for these symbols, and some spare ones. The last selection is kept."""
        kept = given.selection
        if kept is None or kept[0] is not self.used:
            columns = np.resize(self.used, self.used.size + -self.used.size % COLUMNS)
            chain, emission = (
                (given.initial, given.transition),
                given.emission.take(columns, axis=1),
            )
            reduced = Parameters(*chain, emission, given.model.dtype, given.logs)
            given.selection = kept = self.used, reduced
        return kept[1]

    def spread(self, counts: Array, model: Model) -> Array:
        """The counts for the whole alphabet, already in the model's dtype."""
        whole = np.zeros((model.n_states, model.n_symbols), model.dtype)
        whole[:, self.used] = counts[:, : self.used.size]
        return whole


def find(n_states: int, n_symbols: int, batch: Batch, codes: Codes) -> Vocabulary | None:
    """None unless most of the alphabet is unused, and would take much of the time."""
    if n_symbols * n_states < LEAST_ENTRIES or n_symbols < max(LEAST_SYMBOLS, batch.n_steps // 16):
        return None
    if "vocabulary" not in codes.cache:
        flat, used = renumber(codes.flat, n_symbols)
        codes.cache["vocabulary"] = Vocabulary(Codes(flat), used)
    found: Vocabulary = codes.cache["vocabulary"]
    return found if 0 < found.used.size <= n_symbols // 2 else None
