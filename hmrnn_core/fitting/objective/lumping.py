"""Search a large alphabet of which the data shows little, as if the rest were one symbol.

Only their total enters the likelihood, and no update changes their proportions.
"""

import numpy as np

from hmrnn_core.data.sequences import Sequences
from hmrnn_core.engine.cpu import vocabulary
from hmrnn_core.fitting.objective.preparation import packed
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import Array


class Lumping:
    """The `data` and `start` in an alphabet of the symbols `used`, and one more for the rest."""

    def __init__(
        self, data: Sequences, few: vocabulary.Vocabulary, c: int, start: HMM | None
    ) -> None:
        self.used = few.used
        self._rest = np.ones(c)
        self._rest[few.used] = 0
        codes = few.codes.flat[: data.batch.n_steps]
        self.data = packed(data.batch, codes, data.raw_weights, few.used.size + 1, None)
        self.start: tuple[Array, ...] | None = None
        self._shares = self._rest
        self.totals = np.array(c - few.used.size)
        if start is not None:
            emission = start.prepared.table.matrix
            rest = emission @ self._rest
            self._shares = start.emission
            self.totals = np.where(rest > 0, rest, 1)
            self.start = *start.arrays[:2], np.column_stack([emission[:, few.used], rest])

    def widen(self, emission: Array, dtype: np.dtype[np.floating] | type[np.floating]) -> Array:
        """`emission` for the whole alphabet, with no zeros that only underflow would make."""
        factors = (emission[:, -1] / self.totals)[:, None]
        whole: Array = self._shares * factors
        if factors.any() and whole.min() < (least := np.finfo(dtype).smallest_subnormal):
            np.maximum(whole, least, out=whole, where=(self._shares > 0) & (factors > 0))
        whole[:, self.used] = emission[:, :-1]
        return whole.astype(dtype, copy=False)

    def mark_unseen(self, unseen: Array) -> Array:
        """A mask of the lumped alphabet's `unseen` symbols, as one of the whole."""
        whole = self._rest > 0
        whole[self.used] = unseen[:-1]
        return whole


def find(data: Sequences, k: int, c: int, start: HMM | None) -> Lumping | None:
    """None where it would not pay. No option may tell the unseen symbols apart."""
    few = None if data.sets else vocabulary.find(k, c, data.batch, data.codes)
    found = few and Lumping(data, few, c, start)
    # Dividing by a subnormal total could overflow.
    return found if found and found.totals.min() >= np.finfo(np.float64).tiny else None
