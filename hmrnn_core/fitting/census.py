"""What starts and reports need to know of the data, over all of a team's shares of it."""

import numpy as np

from hmrnn_core.fitting.preparation import reweighted, steps_of
from hmrnn_core.fitting.team import Team
from hmrnn_core.kernels.fitting.windows import count_codes, count_windows
from hmrnn_core.results import Array
from hmrnn_core.sequences import Sequences


class Census:
    """The shares count as laid end to end by rank, without the sequences of weight 0."""

    def __init__(self, data: Sequences, n_symbols: int, team: Team) -> None:
        if data._weights is not None and not data._weights.all():
            data = reweighted(data, data._weights)
        self._data, self._team, batch = data, team, data._batch
        weights = np.ones(batch.size) if data._weights is None else data._weights
        counts = team.add_up(count_codes(steps_of(data), batch.offsets, weights, n_symbols))
        self.symbols: Array = counts[1:-1]  # weighted, as is the next
        self.n_observations = float(counts[1:].sum())
        own = batch.n_steps, batch.longest, float(weights.max(initial=0))
        steps, longest, heaviest = zip(*team.gather(own), strict=True)
        self.n_steps, self.longest, self._first = sum(steps), max(longest), sum(steps[: team.rank])
        # What counts as little of a likelihood shrinks with weights that are all below 1.
        self.unit = min(max(heaviest), 1.0)

    def count_windows(self, centres: Array, widths: Array) -> Array:
        """The symbols' counts in the stretch around each centre."""
        self._team.summon("count_windows", centres, widths)
        flat, offsets = self._data._codes.flat, self._data._batch.offsets
        own = count_windows(flat, offsets, centres - self._first, widths, self.symbols.size)
        return self._team.add_up(own)
