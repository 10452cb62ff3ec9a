"""Sweep a few steps of a large alphabet as if it had only the symbols that they show."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.engine import cache
from hmrnn_core.engine.inputs import EmissionTable, Symbols
from hmrnn_core.kernels.batching.codes import renumber
from hmrnn_core.results import Array

LEAST_ENTRIES = 4096  # in an emission matrix; fewer cost less than picking among them
LEAST_SYMBOLS = 256
COLUMNS = 64  # a reduced alphabet has a multiple of so many, so that minibatches share plans


class Vocabulary(NamedTuple):
    codes: Codes  # in which symbol s stands for `used[s]`
    used: Array

    def select(self, table: EmissionTable) -> Symbols:
        """The table of these symbols, and some spare ones. The last selection is kept."""
        used, reduced = table.derived.get("selection", (None, None))
        if used is not self.used:
            columns = np.resize(self.used, self.used.size + -self.used.size % COLUMNS)
            reduced = EmissionTable(table.matrix.take(columns, axis=1), table.logs)
            table.derived["selection"] = self.used, reduced
        return Symbols(reduced, self.codes)

    def spread(self, counts: Array, n_symbols: int, dtype: str) -> Array:
        """The counts for the whole alphabet."""
        whole = np.zeros((len(counts), n_symbols), dtype)
        whole[:, self.used] = counts[:, : self.used.size]
        return whole


def _vocabulary_of(codes: Codes, n_symbols: int) -> Vocabulary:
    renumbered = np.empty(codes.flat.size, np.int32)
    used = np.empty(min(codes.flat.size, n_symbols), np.int64)
    count = renumber(codes.flat, np.zeros(n_symbols + 1, np.int32), renumbered, used)
    return Vocabulary(Codes(renumbered), used[:count])


def find(n_states: int, n_symbols: int, batch: Batch, codes: Codes) -> Vocabulary | None:
    """None unless most of the alphabet is unused, and would take much of the time."""
    if n_symbols * n_states < LEAST_ENTRIES or n_symbols < max(LEAST_SYMBOLS, batch.n_steps // 16):
        return None
    found = cache.derived_from(codes).once("vocabulary", lambda: _vocabulary_of(codes, n_symbols))
    return found if 0 < found.used.size <= n_symbols // 2 else None
