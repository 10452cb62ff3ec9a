"""How one kind of call sweeps some of a batch's sequences: whole, or the long ones in chunks."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmrnn_core import strategy
from hmrnn_core.batch import Batch
from hmrnn_core.chunks import Chunks
from hmrnn_core.kernels.job import Arithmetic, Call, Shape, Spec
from hmrnn_core.launch import Launch, Request
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule, Segments


class Kind(NamedTuple):
    """What a plan depends on, besides its sequences."""

    call: Call
    arithmetic: Arithmetic
    dtype: str  # as asked for
    n_states: int
    n_symbols: int
    n_threads: int


class Plan:
    """Calling it sweeps `sequences`, or all of them for None, and returns the verdicts."""

    def __init__(self, batch: Batch, kind: Kind, sequences: Array | None = None) -> None:
        self.batch, self.kind = batch, kind
        # Plans for the whole batch share their schedules. Others are used once.
        self._schedules = batch.cache if sequences is None else {}
        if sequences is None:
            sequences = np.flatnonzero(batch.lengths)
        self.dtype = strategy.choose_dtype(kind.dtype, kind.arithmetic, batch.longest)
        self.parts: list[Callable[[Request], int]] = []
        if sequences.size:
            long = self._find_long(batch.lengths[sequences])
            if not long.all():
                self.parts.append(self.launch(Segments.whole(batch, sequences[~long]), "whole"))
            if long.any():
                self.parts.append(Chunks(self, sequences[long]))

    @cached_property
    def full_shape(self) -> Shape:
        """The shape when segments are plenty."""
        return strategy.choose_shape(self.kind.n_states, self.dtype, self.kind.arithmetic, np.inf)

    @property
    def capacity(self) -> int:
        """Segments that it takes to keep every lane of every thread busy."""
        return strategy.side_by_side(self.full_shape) * self.kind.n_threads

    def _find_long(self, lengths: Array) -> Array:
        """Which sequences would still be running long after the others have ended."""
        if self.kind.arithmetic != "scaled" or self.kind.call == "track":
            return np.zeros(lengths.size, bool)
        share = lengths.sum() / self.capacity
        return lengths >= max(strategy.SHORTEST_CHUNKED, strategy.IMBALANCE * share)

    def launch(self, segments: Segments, name: str, call: Call | None = None) -> Launch:
        """A launch over `segments`, which are whole sequences unless `name` says otherwise."""
        kind, n_segments = self.kind, segments.ids.size
        per_thread = segments.lengths.sum() / segments.lengths.max() / kind.n_threads
        shape = strategy.choose_shape(kind.n_states, self.dtype, kind.arithmetic, per_thread)
        fill = strategy.choose_fill(shape, n_segments, kind.n_threads)
        grouping = fill, shape.slots, strategy.choose_slack(shape)
        key = name, n_segments, self.capacity, grouping
        if key not in self._schedules:
            self._schedules[key] = Schedule(self.batch, segments, *grouping)
        source = strategy.choose_source(shape, kind.n_symbols)
        linked = not name.startswith("whole")
        spec = Spec(
            call or kind.call, source, kind.arithmetic, shape, self.dtype, kind.dtype, linked
        )
        return Launch(spec, self._schedules[key], kind.n_states, kind.n_symbols, kind.n_threads)

    def __call__(self, request: Request) -> int:
        verdict = 0
        for part in self.parts:
            verdict |= part(request)
        return verdict
