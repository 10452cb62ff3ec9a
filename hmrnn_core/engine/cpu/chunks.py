"""Long sequences on the CPU, where speculation that is checked afterwards can save the transfers.

Most chains forget quickly, so a short burn-in on either side of a boundary finds what crosses it.
"""

import numpy as np

from hmrnn_core.engine.chunks import Chunks
from hmrnn_core.engine.cpu import mixing, strategy
from hmrnn_core.engine.cpu.arrays import HOST
from hmrnn_core.engine.cpu.launch import Launch
from hmrnn_core.engine.plan import Plan, Request
from hmrnn_core.engine.protocol import Counts
from hmrnn_core.engine.schedule import Segments
from hmrnn_core.kernels.chunks import speculation
from hmrnn_core.kernels.config import BOTH_WAYS
from hmrnn_core.kernels.cpu.launch import DOUBTFUL, IMPOSSIBLE
from hmrnn_core.kernels.semirings.scaled import FLOOR
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array

# The relative error that speculation may add: half of what a score is allowed for each step, and
# over all of a sequence's boundaries little enough for its posteriors.
EPS_PER_STEP = 2
ERROR_OF_ALL_BOUNDARIES = {"float64": 1e-9, "float32": 2e-4}


class Cut:
    """One way to cut the long sequences, for a chain that forgets in `memory` steps."""

    def __init__(self, plan: "Plan[Launch, LongSequences]", sequences: Array, memory: int) -> None:
        lengths = plan.batch.lengths[sequences]
        size, self._burn_in_steps = strategy.choose_chunks(plan.key, plan.dtype, lengths, memory)
        self._plan = plan
        self._sequences = sequences
        self._chunks = Chunks(HOST, plan, sequences, size)
        self._segments = self._chunks.segments
        self._opens = self._segments.firsts == 0
        self._transfers_pay = strategy.transfers_pay(plan.key, plan.dtype, lengths)
        self._tolerance = min(
            EPS_PER_STEP * float(np.finfo(plan.dtype).eps) * int(self._segments.lengths.min()),
            ERROR_OF_ALL_BOUNDARIES[plan.dtype] / self._chunks.most_pieces,
        )

    @lazy_property
    def _burn_in(self) -> Launch:
        """It sweeps two segments for each boundary: one that ends there, and one that starts."""
        chunks = self._segments
        steps = min(self._burn_in_steps, int(chunks.lengths.min()))
        firsts = (chunks.firsts[~self._opens, None] - [steps, 0]).ravel()
        burn_ins = Segments(
            name=("burn-ins", chunks.name, steps),
            are_chunks=True,
            ids=np.arange(firsts.size),
            sequences=np.repeat(chunks.sequences[~self._opens], 2),
            firsts=firsts,
            lengths=np.full(firsts.size, steps),
        )
        # Any call that sweeps both ways will do. The plan's own shares the chunks' build.
        wasteful = self._plan.sum_shapes and strategy.has_many_emissions(self._plan.key.model)
        return self._plan.launch(burn_ins, "certify" if wasteful else None)

    @lazy_property
    def _whole(self) -> Launch:
        return self._plan.launch(Segments.whole(self._plan.batch, self._sequences, "long"))

    def _trial(self, request: Request, scores: Array, weights: Array | None) -> Request:
        """`request` with scores and sums of its own, which may be thrown away."""
        sums = request.sums
        if self._plan.sum_shapes:
            sums = Counts._make(np.zeros(total.shape) for total in sums)
        return request._replace(scores=scores, weights=weights, sums=sums)

    def _sweep(self, request: Request, boundaries: Array, doubts: Array | None = None) -> Request:
        weights = None if request.weights is None else request.weights[self._segments.sequences]
        scores = np.zeros(self._opens.size) if doubts is None else doubts
        trial = self._trial(request, scores, weights)
        self._chunks.sweep(trial, boundaries, retry=doubts is not None)
        return trial

    def speculate(self, request: Request) -> tuple[Request, Array] | None:
        """The chunks' sweep and their boundaries, unless the check fails."""
        k = self._plan.key.model.n_states
        n_burn_ins = 2 * (self._opens.size - self._sequences.size)
        burn_ins = np.ones((4, n_burn_ins, k))
        boundaries = np.ones((4, self._opens.size, k))
        self._burn_in(self._trial(request, np.zeros(n_burn_ins), None), burn_ins)
        both_ways = self._plan.key.call in BOTH_WAYS
        speculation.speculate(boundaries, self._opens, burn_ins, FLOOR[self._plan.dtype], both_ways)
        done = self._sweep(request, boundaries)
        agreed = speculation.verify(boundaries, self._opens, both_ways, self._tolerance)
        return (done, boundaries) if agreed else None

    def __call__(self, request: Request) -> int:
        speculated = self.speculate(request) if self._burn_in_steps else None
        if speculated:
            done, boundaries = speculated
        elif self._transfers_pay:
            boundaries = self._chunks.find_boundaries(request)
            done = self._sweep(request, boundaries)
        else:
            return self._whole(request)
        request.scores[self._sequences] = scores = self._chunks.add_up(boundaries, done.scores)
        verdict = 0
        if not np.isfinite(scores).all():
            verdict = DOUBTFUL * np.isnan(scores).any() | IMPOSSIBLE * np.isneginf(scores).any()
        if self._plan.sum_shapes:
            if verdict & DOUBTFUL:  # a doubtful sequence's other chunks must not count either
                done = self._sweep(request, boundaries, request.scores[self._segments.sequences])
            for total, counts in zip(request.sums, done.sums, strict=True):
                total += counts
        return int(verdict)


class LongSequences:
    """Calling it sweeps them, in chunks that suit the parameters, and returns the verdict."""

    def __init__(self, plan: "Plan[Launch, LongSequences]", sequences: Array) -> None:
        self._plan = plan
        self._sequences = sequences
        self._cuts: dict[int, Cut] = {}

    def __call__(self, request: Request) -> int:
        memory = 0 if self._plan.key.call == "viterbi" else mixing.memory(request.inputs)
        if memory not in self._cuts:
            self._cuts[memory] = Cut(self._plan, self._sequences, memory)
        return self._cuts[memory](request)
