"""Long sequences on a GPU. They go by transfer matrices, which need no decision on the host."""

from typing import Any

import torch
from torch import Tensor

from hmrnn_core import chunks
from hmrnn_core.cuda import gpu
from hmrnn_core.cuda.launch import Recount
from hmrnn_core.kernels.job import Arrays
from hmrnn_core.plan import Plan, Request
from hmrnn_core.results import Array


class Chunks(chunks.Chunks):
    def __init__(self, plan: Plan, sequences: Array, size: int) -> None:
        super().__init__(plan, sequences, size)
        self._sequences, self._owners = self.upload(sequences), self.upload(self.chunks.sequences)

    def upload(self, array: Array) -> Tensor:
        return gpu.upload(self.plan.kind.workers, array)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.plan.kind.workers)

    def for_each(self, function: Any, count: int, *arguments: Any) -> None:
        gpu.for_each(function, count, *arguments, variant=str(self.best))

    def start(self, request: Request) -> Recount:
        read = request.arrays and Arrays(request.arrays.density)  # transfers fill no results
        links = self.find_links(request._replace(arrays=read))
        weights = None if request.weights is None else request.weights[self._owners]
        own = request._replace(scores=self.zeros(len(self._owners)), weights=weights)
        partial = self.sweep(own, links)
        request.scores.index_copy_(0, self._sequences, self.add_up(links, own.scores))

        def recount(doubts: Tensor) -> Tensor:
            again = own._replace(scores=request.scores[self._owners], gate=doubts)
            total: Tensor = self.sweep.total(self.sweep(again, links, True, partial))
            return total

        return recount
