"""Long sequences on the CPU, where a guess that is checked afterwards can save the transfers.

Most chains forget quickly, so short probes on either side of a seam find what crosses it.
"""

from typing import Any

import numpy as np

from hmrnn_core import chunks
from hmrnn_core.cpu import strategy
from hmrnn_core.kernels import seams
from hmrnn_core.kernels.arithmetic import FLOOR
from hmrnn_core.kernels.cpu.compile import for_each
from hmrnn_core.kernels.cpu.launch import DOUBTFUL, IMPOSSIBLE
from hmrnn_core.kernels.job import FORWARD_ONLY, Call
from hmrnn_core.lazy import lazy_property
from hmrnn_core.plan import Plan, Request
from hmrnn_core.results import Array
from hmrnn_core.schedule import Segments

# The relative error that guesses may add: half of what a score is allowed for each step, and over
# all of a sequence's seams little enough for its posteriors.
EPS_PER_STEP = 2
ERROR_OF_ALL_SEAMS = {"float64": 1e-9, "float32": 2e-4}


class Chunks(chunks.Chunks):
    """One way to cut the long sequences, for a chain that forgets in `memory` steps."""

    def __init__(self, plan: Plan, sequences: Array, memory: int) -> None:
        lengths = plan.batch.lengths[sequences]
        size, self._reach = strategy.choose_chunks(plan.kind, plan.dtype, lengths, memory)
        self._transfers_pay = strategy.transfers_pay(plan.kind, plan.dtype, lengths)
        super().__init__(plan, sequences, size)
        self._opens = self.chunks.firsts == 0
        self._tolerance = min(
            EPS_PER_STEP * float(np.finfo(plan.dtype).eps) * int(self.chunks.lengths.min()),
            ERROR_OF_ALL_SEAMS[plan.dtype] / self.most_pieces,
        )

    def upload(self, array: Array) -> Array:
        return array

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape)

    def for_each(self, function: Any, count: int, *arguments: Any) -> None:
        for_each(function, count, *arguments, variant=str(self.best))

    @lazy_property
    def _probe(self) -> Any:
        reach = min(self._reach, int(self.chunks.lengths.min()))
        starts = (self.chunks.firsts[~self._opens, None] - [reach, 0]).ravel()
        owners = np.repeat(self.chunks.sequences[~self._opens], 2)
        probes = Segments(np.arange(starts.size), owners, starts, np.full(starts.size, reach))
        # Any call that sweeps both ways will do. The plan's own needs no further compiling.
        wasteful = self.plan.count_shapes and strategy.has_many_emissions(self.plan.kind.model)
        call: Call | None = "certify" if wasteful else None
        return self.plan.launch(probes, ("probes", *self.name, reach), call)

    @lazy_property
    def _whole(self) -> Any:
        return self.plan.launch(
            Segments.whole(self.plan.batch, self.sequences), ("long", self.sequences.size)
        )

    def _own(self, request: Request, scores: Array, weights: Array | None) -> Request:
        """`request` with scores and counts of its own, which may be thrown away."""
        counts = [np.zeros(total.shape) for total in request.counts]
        return request._replace(scores=scores, counts=counts, weights=weights)

    def _attempt(self, request: Request, links: Array, doubts: Array | None = None) -> Request:
        weights = None if request.weights is None else request.weights[self.chunks.sequences]
        own = self._own(request, np.zeros(self._opens.size) if doubts is None else doubts, weights)
        self.sweep(own, links, doubts is not None)
        return own

    def _guess(self, request: Request) -> tuple[Request, Array] | None:
        k, dtype = self.plan.kind.model.n_states, self.plan.dtype
        n_probes = 2 * (self._opens.size - self.sequences.size)
        probes, links = np.ones((4, n_probes, k)), np.ones((4, self._opens.size, k))
        self._probe(self._own(request, np.zeros(n_probes), None), probes)
        both_ways = self.plan.kind.call not in FORWARD_ONLY
        seams.guess(links, self._opens, probes, FLOOR[dtype], both_ways)
        done = self._attempt(request, links)
        agreed = seams.verify(links, self._opens, both_ways, self._tolerance)
        return (done, links) if agreed else None

    def __call__(self, request: Request) -> int:
        guessed = self._guess(request) if self._reach else None
        if guessed:
            done, links = guessed
        elif self._transfers_pay:
            links = self.find_links(request)
            done = self._attempt(request, links)
        else:
            return int(self._whole(request))
        request.scores[self.sequences] = scores = self.add_up(links, done.scores)
        verdict = 0
        if not np.isfinite(scores).all():
            verdict = DOUBTFUL * np.isnan(scores).any() | IMPOSSIBLE * np.isneginf(scores).any()
        if self.plan.count_shapes:
            if verdict & DOUBTFUL:  # a doubtful sequence's other chunks must not count either
                done = self._attempt(request, links, request.scores[self.chunks.sequences])
            for total, counts in zip(request.counts, done.counts, strict=True):
                total += counts
        return int(verdict)


class Long:
    """Calling it sweeps the long sequences, in chunks that suit the parameters, for a verdict."""

    def __init__(self, plan: Plan, sequences: Array) -> None:
        self._plan, self._sequences = plan, sequences
        self._cuts: dict[int, Chunks] = {}

    def __call__(self, request: Request) -> int:
        memory = 0 if self._plan.kind.call == "viterbi" else request.parameters.memory
        if memory not in self._cuts:
            self._cuts[memory] = Chunks(self._plan, self._sequences, memory)
        return self._cuts[memory](request)
