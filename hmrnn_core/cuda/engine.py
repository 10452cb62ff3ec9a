"""Queue a call on a GPU: fast for every sequence, then exactly for those that need it.

The host never learns which those are. The later sweeps are always queued, behind a gate.
"""

import numpy as np
import torch
from torch import Tensor

from hmrnn_core import plan
from hmrnn_core.cuda import gpu, strategy
from hmrnn_core.cuda.chunks import Chunks
from hmrnn_core.cuda.launch import Launch
from hmrnn_core.cuda.parameters import Parameters
from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.kernels.job import Arithmetic, Arrays, Call, Shape, Source, Spec
from hmrnn_core.plan import Kind, Model, Request
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule


class Plan(plan.Plan):
    """Nothing on the host says whether the chain mixes, so only chunks assume it.

    They need to only for a filter, and if it does not they are done again exactly.
    """

    @property
    def _size(self) -> int:
        return gpu.count_multiprocessors(self.kind.workers)

    def find_long(self, lengths: Array) -> Array:
        return strategy.find_long(self.kind, self.dtype, lengths, self._size)

    def in_chunks(self, sequences: Array) -> Chunks:
        n_steps = int(self.batch.lengths[sequences].sum())
        return Chunks(
            self, sequences, strategy.choose_chunk(self.kind, self.dtype, n_steps, self._size)
        )

    def choose(self, lengths: Array) -> tuple[Shape, Source, int, int]:
        return strategy.choose(self.kind, self.dtype, lengths, self._size)

    def bind(self, spec: Spec, schedule: Schedule) -> Launch:
        if spec.linked and spec.call == "track":
            spec = spec._replace(call="filter")
        return Launch(self, spec, schedule)


def _as_gate(flag: Tensor) -> Tensor:
    return flag.view(torch.uint8)


def run(
    device: torch.device,
    call: Call,
    parameters: Parameters | Model,
    batch: Batch,
    codes: Codes | None,
    weights: Tensor | None = None,
    arrays: Arrays | None = None,
    only_if: Tensor | None = None,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """As `cpu.engine.run`, in float64 tensors. Where `only_if` is false the results mean nothing.

    The first call of a kind uploads its plan and codes. Later ones do not wait for the GPU.
    """
    shared, model = (
        (None, parameters) if isinstance(parameters, Model) else (parameters, parameters.model)
    )
    arithmetic: Arithmetic = "max_plus" if call == "viterbi" else "scaled"
    kind = Kind(plan.WITHOUT_MIXING.get(call, call), arithmetic, model, device)
    fast, scores = (
        Plan.of(batch, kind),
        torch.zeros(batch.size, dtype=torch.float64, device=device),
    )
    gpu.keep_if_captured(batch, codes)
    scale = None
    if weights is not None and fast.parts:
        weights = weights.double()
        if call == "counts":  # as `batch.Weights`
            scale = weights.abs().max().clamp_min(np.finfo(np.float64).tiny)
            weights = weights / scale
        weights = weights.contiguous()
    request = Request(
        shared, codes, scores, None, weights, arrays, None if only_if is None else _as_gate(only_if)
    )
    recounts = [part.start(request) for part in fast.parts]
    totals = []
    if recounts and arithmetic == "scaled":
        if codes is None or (shared and shared.logs):  # see `kernels.arithmetic.LOG_OF_NOTHING`
            scores.masked_fill_(scores.isneginf(), torch.nan)
        doubts = _as_gate(scores.isnan().any())
        if fast.count_shapes:
            totals = [recount(doubts) for recount in recounts]
        exact = Plan.of(batch, kind._replace(arithmetic="extended")).parts[0]
        totals.append(exact.redo(request._replace(gate=doubts)))
    if not fast.count_shapes:
        return scores, ()
    total = (
        sum(totals[1:], totals[0]) if totals else scores.new_zeros(fast.count_rows, model.n_states)
    )
    if scale is not None:
        total = total * scale
    moves_end = 1 + fast.count_shapes[1][0]
    return scores, (total[0], total[1:moves_end], total[moves_end + 1 :].T)
