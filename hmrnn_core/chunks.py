"""Sweep long sequences in chunks, so that one sequence keeps every lane and thread busy.

A chunk needs the filtered state that enters it and the message that comes back to its end. Most
chains forget quickly, so short probes on either side of a seam guess both, and the sweep then
checks the guesses. If one fails, the chunks' transfer matrices give them exactly.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hmrnn_core import strategy
from hmrnn_core.kernels import seams
from hmrnn_core.kernels.arithmetic import FLOOR
from hmrnn_core.kernels.cpu.launch import DOUBTFUL
from hmrnn_core.kernels.job import ENTRY, FORWARD_ONLY, REACHED
from hmrnn_core.launch import Launch, Request
from hmrnn_core.results import Array
from hmrnn_core.schedule import Segments

if TYPE_CHECKING:
    from hmrnn_core.plan import Plan

# The relative error that a seam may add. It is less than the contract's 4 eps for each step of
# the shortest chunk, and over the most chunks that a dtype gets it stays within the contract.
SEAM_TOLERANCE = {"float64": 1e-13, "float32": 1e-5}


class Chunks:
    """The part of a plan that sweeps its long `sequences`."""

    def __init__(self, plan: "Plan", sequences: Array) -> None:
        self._plan, self._sequences = plan, sequences
        lengths = plan.batch.lengths[sequences]
        self._abreast = lengths.sum() / lengths.max()
        size, reach = strategy.choose_chunks(int(lengths.sum()), plan.capacity)
        pieces = np.maximum(-(-lengths // size), 2)
        self._heads = pieces.cumsum() - pieces  # each sequence's first chunk
        owner = np.repeat(np.arange(sequences.size), pieces)
        ids = np.arange(owner.size)
        rank = ids - self._heads[owner]
        firsts, stops = ((rank + i) * lengths[owner] // pieces[owner] for i in (0, 1))
        self._chunks = Segments(ids, sequences[owner], firsts, stops - firsts)
        self._opens = rank == 0
        self._sweep = plan.launch(self._chunks, "chunks")

        reach = min(reach, int(self._chunks.lengths.min()))
        starts = (firsts[rank > 0, None] - [reach, 0]).ravel()
        owners = np.repeat(self._chunks.sequences[rank > 0], 2)
        probes = Segments(np.arange(starts.size), owners, starts, np.full(starts.size, reach))
        self._n_probes, self._probe = starts.size, plan.launch(probes, "probes")

    @cached_property
    def _transfer(self) -> Launch:
        return self._plan.launch(self._chunks, "chunks", "transfer")

    @cached_property
    def _whole(self) -> Launch:
        return self._plan.launch(
            Segments.whole(self._plan.batch, self._sequences), "whole and long"
        )

    def _attempt(self, launch: Launch, request: Request, links: Array) -> Request:
        """Run `launch` into scores and counts of its own, which may be thrown away."""
        weights = request.weights
        if weights is not None:
            weights = weights[self._chunks.sequences] if launch is self._sweep else None
        initial, transition, emission = (np.zeros(counts.shape) for counts in request.counts)
        scores = np.empty(links.shape[1])
        own = Request(
            request.parameters, scores, (initial, transition, emission), weights, request.steps
        )
        launch(own, links)
        return own

    def _by_guessing(self, request: Request) -> Request | None:
        k, dtype = self._plan.kind.n_states, self._plan.dtype
        probes, links = np.ones((4, self._n_probes, k)), np.ones((4, self._opens.size, k))
        self._attempt(self._probe, request, probes)
        both_ways = self._plan.kind.call not in FORWARD_ONLY
        seams.guess(links, self._opens, probes, FLOOR[dtype], both_ways)
        done = self._attempt(self._sweep, request, links)
        agreed = seams.verify(links, self._opens, done.scores, both_ways, SEAM_TOLERANCE[dtype])
        return done if agreed else None

    def _by_transfer(self, request: Request) -> Request:
        k, n_chunks = self._plan.kind.n_states, self._opens.size
        links, reached, scores = (
            np.ones((4, n_chunks, k)),
            np.empty((k, n_chunks, k)),
            np.empty((k, n_chunks)),
        )
        for state in range(k):
            links[ENTRY] = np.arange(k) == state
            self._transfer(request._replace(scores=scores[state], weights=None), links)
            reached[state] = links[REACHED]
        seams.chain(links, self._opens, reached, scores, FLOOR[self._plan.dtype])
        return self._attempt(self._sweep, request, links)

    def __call__(self, request: Request) -> int:
        plan = self._plan
        done = self._by_guessing(request)
        if done is None:
            if not strategy.transfers_pay(
                plan.full_shape, plan.kind.n_states, plan.kind.n_threads, self._abreast
            ):
                return self._whole(request)
            done = self._by_transfer(request)
        for total, counts in zip(request.counts, done.counts, strict=True):
            total += counts
        scores = np.add.reduceat(done.scores, self._heads)
        possible = np.isfinite(scores)
        # The other chunks of an impossible sequence have left counts, so it too is done again.
        request.scores[self._sequences] = np.where(possible, scores, np.nan)
        return 0 if possible.all() else DOUBTFUL
