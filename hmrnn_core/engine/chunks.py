"""Cut long sequences into chunks, so that even one sequence keeps every lane busy.

A chunk needs the filtered state that enters it and the backward vector at its end. The chunks'
transfer matrices give both, at the price of a forward sweep from each state.
"""

from typing import Generic, Protocol, TypeVar

import numpy as np

from hmrnn_core.engine.inputs import DeviceArray
from hmrnn_core.engine.plan import Chunked, Plan, Request
from hmrnn_core.engine.protocol import Device
from hmrnn_core.engine.schedule import Segments
from hmrnn_core.kernels.chunks import transfers
from hmrnn_core.kernels.semirings.scaled import FLOOR, TOLERATED_WEIGHT
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array

FAN_OUT = 32  # chunks in a run, and runs in a run of the next level


class _Sweeps(Protocol):
    def __call__(self, request: Request, boundaries: DeviceArray = None) -> object: ...


Launch = TypeVar("Launch", bound=_Sweeps)


def _number(pieces: Array) -> tuple[Array, Array]:
    """For sequences of so many pieces: each piece's sequence, and its place in that."""
    owners = np.repeat(np.arange(pieces.size), pieces)
    return owners, np.arange(owners.size) - (pieces.cumsum() - pieces)[owners]


class Chunks(Generic[Launch]):
    """A plan's long `sequences`, in chunks of at most `size` steps."""

    def __init__(
        self, device: Device, plan: Plan[Launch, Chunked], sequences: Array, size: int
    ) -> None:
        self.device = device
        self.sequences = sequences
        self._launch = plan.launch
        self._dtype = plan.dtype
        self._n_states = plan.key.model.n_states
        self._best = int(plan.key.call == "viterbi")
        lengths = plan.batch.lengths[sequences]
        pieces = np.maximum(-(-lengths // size), 2)
        owners, rank = _number(pieces)
        firsts, stops = ((rank + i) * lengths[owners] // pieces[owners] for i in (0, 1))
        self.segments = Segments(
            name=("chunks", sequences.size, size),
            are_chunks=True,
            ids=np.arange(owners.size),
            sequences=sequences[owners],
            firsts=firsts,
            lengths=stops - firsts,
        )
        self.sweep = plan.launch(self.segments)
        self.most_pieces = int(pieces.max())
        self._firsts = device.asarray(firsts)
        # The bounds of each level's runs. A run of the last level is a sequence.
        self._levels: list[DeviceArray] = []
        while pieces.max() > 1:
            rank = _number(pieces)[1]
            bounds = np.append(np.flatnonzero(rank % FAN_OUT == 0), rank.size)
            self._levels.append(device.asarray(bounds))
            pieces = -(-pieces // FAN_OUT)

    def zeros(self, *shape: int) -> DeviceArray:
        return self.device.full(shape, 0.0, "float64")

    @lazy_property
    def _transfer(self) -> Launch:
        return self._launch(self.segments, "transfer")

    def find_boundaries(self, request: Request) -> DeviceArray:
        """`KernelArgs.boundaries`, with every chunk's entry and exit."""
        n = self.segments.ids.size
        k = self._n_states
        best = self._best
        for_each = self.device.for_each
        boundaries = self.zeros(4, n, k)
        matrices = [self.zeros(n, k, k)]
        scores = self.zeros(n)
        row_scores = self.zeros(n, k)
        for state in range(-1, k):
            if state >= 0:
                self._transfer(request._replace(scores=scores, weights=None), boundaries)
            for_each(
                transfers.collect, n, n, k, best, state, boundaries, scores, row_scores, matrices[0]
            )
        for bounds in self._levels[:-1]:
            merged, spare = self.zeros(2, len(bounds) - 1, k, k)
            for_each(transfers.merge, len(merged) * k, k, best, bounds, matrices[-1], merged, spare)
            matrices.append(merged)
        outer = self.zeros(2, self.sequences.size, k)
        for bounds, level in zip(self._levels[::-1], matrices[::-1], strict=True):
            inner = self.zeros(2, len(level), k)
            for_each(transfers.spread, len(bounds) - 1, k, best, bounds, level, *outer, *inner)
            outer = inner
        entries, exits = outer
        floor = FLOOR[self._dtype]
        for_each(transfers.write_boundaries, n, n, k, best, floor, entries, exits, boundaries)
        return boundaries

    def add_up(self, boundaries: DeviceArray, scores: DeviceArray) -> DeviceArray:
        """Each sequence's score, from what the chunks' sweep has left."""
        for_each = self.device.for_each
        if not self._best:  # the best path crosses each boundary in one state, so its scores add
            n = self.segments.ids.size
            k = self._n_states
            tolerated = TOLERATED_WEIGHT[self._dtype] / FLOOR[self._dtype]
            for_each(transfers.cross_boundary, n, n, k, tolerated, self._firsts, boundaries, scores)
        for bounds in self._levels:
            sums = self.zeros(len(bounds) - 1)
            for_each(transfers.add_up, len(sums), bounds, scores, sums)
            scores = sums
        return scores
