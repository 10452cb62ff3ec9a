"""Long sequences on a GPU. They go by transfer matrices, which need no decision on the host."""

from torch import Tensor

from hmrnn_core.engine.chunks import Chunks
from hmrnn_core.engine.cuda.launch import Launch, Recount
from hmrnn_core.engine.plan import Request


class LongSequences:
    def __init__(self, chunks: Chunks[Launch]) -> None:
        self._chunks = chunks
        self._sequences = chunks.device.asarray(chunks.sequences)
        self._owners = chunks.device.asarray(chunks.segments.sequences)

    def start(self, request: Request) -> Recount:
        chunks = self._chunks
        boundaries = chunks.find_boundaries(request)
        weights = None if request.weights is None else request.weights[self._owners]
        own = request._replace(scores=chunks.zeros(len(self._owners)), weights=weights)
        totals = chunks.sweep(own, boundaries)
        request.scores.index_copy_(0, self._sequences, chunks.add_up(boundaries, own.scores))

        def recount(doubts: Tensor) -> Tensor:
            again = own._replace(scores=request.scores[self._owners], gate=doubts)
            return chunks.sweep.add_up(chunks.sweep(again, boundaries, True, totals))

        return recount
