"""What starts and reports need to know of the data, over all the ranks' shares of it."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.data.sequences import Sequences
from hmrnn_core.fitting.objective.communicator import Communicator
from hmrnn_core.fitting.objective.preparation import reweighted, steps_of
from hmrnn_core.kernels.batching.symbol_counts import count_codes, count_windows
from hmrnn_core.results import Array


class DataTotals(NamedTuple):
    """How much data there is, for a report. All but the first are weighted."""

    n_sequences: int
    total_weight: float
    n_missing: float  # steps
    symbols: Array  # those that occur
    counts: Array  # of each of them


class DataSummary:
    """The shares count as laid end to end by rank, without the sequences of weight 0."""

    def __init__(self, data: Sequences, n_symbols: int, communicator: Communicator) -> None:
        if data.raw_weights is not None and not data.raw_weights.all():
            data = reweighted(data, data.raw_weights)
        self._data = data
        self._communicator = communicator
        batch = data.batch
        weights = np.ones(batch.size) if data.raw_weights is None else data.raw_weights
        counts = np.zeros(n_symbols + 2)  # missing, each symbol, and all sets
        count_codes(steps_of(data), batch.offsets, weights, counts)
        counts = communicator.all_reduce(counts)
        self.symbols: Array = counts[1:-1]  # weighted, as are the next two
        self.n_observations = float(counts[1:].sum())
        self._n_missing = float(counts[0])
        own = batch.size, batch.n_steps, batch.longest, weights.max(initial=0), weights.sum()
        sizes, steps, longest, heaviest, sums = zip(*communicator.all_gather(own), strict=True)
        self._n_sequences = sum(sizes)
        self._total_weight = float(sum(sums))
        self.n_steps = sum(steps)
        self.longest = max(longest)
        self._first = sum(steps[: communicator.rank])
        # What counts as little of a likelihood shrinks with weights that are all below 1.
        self.unit = min(float(max(heaviest)), 1.0)
        # How common each symbol is, but never 0.
        self.shares: Array = (self.symbols + 0.5) / (self.symbols + 0.5).sum()

    @property
    def usual_length(self) -> float:
        """The mean steps in a sequence, and at least 1."""
        return max((self.n_observations + self._n_missing) / self._total_weight, 1.0)

    def totals(self, symbols: Array) -> DataTotals:
        """What a report says of the data. `symbols` has the user's number for each symbol here."""
        seen = self.symbols > 0
        sizes = self._n_sequences, self._total_weight, self._n_missing
        return DataTotals(*sizes, symbols[seen], self.symbols[seen])

    def count_windows(self, centres: Array, widths: Array) -> Array:
        """The symbols' counts in the stretch around each centre."""
        self._communicator.broadcast("count_windows", centres, widths)
        flat = self._data.codes.flat
        offsets = self._data.batch.offsets
        own = np.zeros((centres.size, self.symbols.size))
        count_windows(flat, offsets, centres - self._first, np.ascontiguousarray(widths), own)
        return self._communicator.all_reduce(own)
