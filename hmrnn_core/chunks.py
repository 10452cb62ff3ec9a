"""Cut long sequences into chunks, so that even one sequence keeps every lane busy.

A chunk needs the filtered state that enters it and the message that comes back to its end. The
chunks' transfer matrices give both, at the price of a forward sweep from each state.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from hmrnn_core.kernels import transfers
from hmrnn_core.kernels.arithmetic import FLOOR, TOLERATED_WEIGHT
from hmrnn_core.lazy import lazy_property
from hmrnn_core.plan import Plan, Request
from hmrnn_core.results import Array
from hmrnn_core.schedule import Segments

FAN_OUT = 32  # chunks in a run, and runs in a run of the next level


def _number(pieces: Array) -> tuple[Array, Array]:
    """For sequences of so many pieces: each piece's sequence, and its place in that."""
    owners = np.repeat(np.arange(pieces.size), pieces)
    return owners, np.arange(owners.size) - (pieces.cumsum() - pieces)[owners]


class Chunks(ABC):
    """The part of a plan that sweeps its long `sequences`, in chunks of at most `size` steps."""

    def __init__(self, plan: Plan, sequences: Array, size: int) -> None:
        self.plan, self.sequences = plan, sequences
        self.name = "chunks", sequences.size, size
        self.best = plan.kind.call == "viterbi"
        lengths = plan.batch.lengths[sequences]
        pieces = np.maximum(-(-lengths // size), 2)
        owners, rank = _number(pieces)
        firsts, stops = ((rank + i) * lengths[owners] // pieces[owners] for i in (0, 1))
        self.chunks = Segments(np.arange(owners.size), sequences[owners], firsts, stops - firsts)
        self.sweep = plan.launch(self.chunks, self.name)
        self.most_pieces = int(pieces.max())
        self._firsts = self.upload(firsts)
        # The bounds of each level's runs. A run of the last level is a sequence.
        self.levels: list[Any] = []
        while pieces.max() > 1:
            rank = _number(pieces)[1]
            self.levels.append(
                self.upload(np.append(np.flatnonzero(rank % FAN_OUT == 0), rank.size))
            )
            pieces = -(-pieces // FAN_OUT)

    @abstractmethod
    def upload(self, array: Array) -> Any:
        """`array` on the plan's device."""

    @abstractmethod
    def zeros(self, *shape: int) -> Any:
        """float64 zeros on the plan's device."""

    @abstractmethod
    def for_each(self, function: Any, count: int, *arguments: Any) -> None:
        """Run one of kernels/transfers.py's functions on the plan's device."""

    @lazy_property
    def _transfer(self) -> Any:
        return self.plan.launch(self.chunks, self.name, call="transfer")

    def find_links(self, request: Request) -> Any:
        """`Job.links`, with every chunk's entry and exit."""
        n, k = self.chunks.ids.size, self.plan.kind.model.n_states
        join = transfers.joining(self.best)
        links, matrices = self.zeros(4, n, k), [self.zeros(n, k, k)]
        scores, row_scores = self.zeros(n), self.zeros(n, k)
        for state in range(-1, k):
            if state >= 0:
                self._transfer(request._replace(scores=scores, weights=None), links)
            self.for_each(join.collect, n, n, k, state, links, scores, row_scores, matrices[0])
        for bounds in self.levels[:-1]:
            merged, spare = self.zeros(2, len(bounds) - 1, k, k)
            self.for_each(join.merge, len(merged) * k, k, bounds, matrices[-1], merged, spare)
            matrices.append(merged)
        outer = self.zeros(2, self.sequences.size, k)
        for bounds, level in zip(self.levels[::-1], matrices[::-1], strict=True):
            inner = self.zeros(2, len(level), k)
            self.for_each(join.spread, len(bounds) - 1, k, bounds, level, *outer, *inner)
            outer = inner
        self.for_each(join.link, n, n, k, FLOOR[self.plan.dtype], *outer, links)
        return links

    def add_up(self, links: Any, scores: Any) -> Any:
        """Each sequence's score, from the `scores` and `links` that the chunks' sweep has left."""
        if not self.best:  # the best path crosses each seam in one state, so its scores just add
            n, k = self.chunks.ids.size, self.plan.kind.model.n_states
            tolerated = TOLERATED_WEIGHT[self.plan.dtype] / FLOOR[self.plan.dtype]
            self.for_each(transfers.cross_seam, n, n, k, tolerated, self._firsts, links, scores)
        for bounds in self.levels:
            sums = self.zeros(len(bounds) - 1)
            self.for_each(transfers.add_up, len(sums), bounds, scores, sums)
            scores = sums
        return scores
