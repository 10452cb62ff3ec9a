"""Queue a call on a GPU: fast for every sequence, then exactly for those that need it.

The host never learns which those are. The later sweeps are always queued, behind a gate. So a
sequence whose answer is lost in rounding scores NaN, where the CPU's callers can raise.
"""

import numpy as np
import torch
from torch import Tensor

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine import cache, plan
from hmrnn_core.engine.buffers import as_outputs, gather_buffers
from hmrnn_core.engine.chunks import Chunks
from hmrnn_core.engine.cuda import gpu, strategy
from hmrnn_core.engine.cuda.arrays import Gpu
from hmrnn_core.engine.cuda.chunks import LongSequences
from hmrnn_core.engine.cuda.launch import Launch
from hmrnn_core.engine.inputs import Cotangent, Inputs, Symbols, Tangent
from hmrnn_core.engine.plan import WITHOUT_MIXING, PlanKey, Request, shape_of
from hmrnn_core.engine.protocol import NO_COUNTS, Counts, Outputs
from hmrnn_core.engine.schedule import Grouping, Schedule
from hmrnn_core.kernels.config import Call, KernelConfig, SemiringName, Shape, Source
from hmrnn_core.results import Array


class Plan(plan.Plan[Launch, LongSequences]):
    """Nothing on the host says whether the chain mixes, so only chunks assume it.

    They need to only for a filter, and if it does not they are done again exactly.
    """

    @property
    def _on(self) -> Gpu:
        return Gpu(str(self.key.device))

    def find_long(self, lengths: Array) -> Array:
        if self.key.call == "track" and self.key.model.chain.indexed:
            return np.zeros(lengths.size, bool)  # only a shared chain's table has its spread
        return strategy.find_long(self.key, self.dtype, lengths)

    def cut(self, sequences: Array) -> LongSequences:
        n_steps = int(self.batch.lengths[sequences].sum())
        size = strategy.choose_chunk(self.key, self.dtype, n_steps)
        return LongSequences(Chunks(self._on, self, sequences, size))

    def choose(self, lengths: Array) -> tuple[Shape, Source, Grouping]:
        return strategy.choose(self.key, self.dtype, lengths)

    def bind(self, config: KernelConfig, schedule: Schedule) -> Launch:
        if config.chunked and config.call == "track":
            config = config._replace(call="filter")
        return Launch(self._on, self, config, schedule)


def _as_gate(flag: Tensor) -> Tensor:
    return flag.view(torch.uint8)


class CudaEngine(Gpu):
    """The `Engine` on tensors.

    The first call of a kind uploads its plan and codes. Later ones do not wait for the GPU.
    """

    def run(
        self,
        call: Call,
        inputs: Inputs,
        batch: Batch,
        weights: Tensor | None = None,
        *,
        tangent: Tangent | None = None,
        cotangent: Cotangent | None = None,
        predicted: bool = False,
        chunks: bool = True,
        only_if: Tensor | None = None,
    ) -> Outputs:
        """Where `only_if` is false, nothing is swept and the results mean nothing."""
        semiring: SemiringName = "max_plus" if call == "viterbi" else "scaled"
        model = shape_of(inputs, tangent is not None)
        workers = gpu.count_multiprocessors(self.device)
        key = PlanKey(WITHOUT_MIXING.get(call, call), semiring, model, workers, chunks, self.device)
        fast = self._plan(inputs, batch, key)
        parts = [part for part in (fast.whole, fast.in_chunks) if part]
        scale = None
        if weights is not None and parts:
            weights = weights.double()
            if call == "counts":  # so that no weight is above 1 in size
                scale = weights.abs().max().clamp_min(np.finfo(np.float64).tiny)
                weights = weights / scale
        buffers = gather_buffers(self, call, inputs, batch, tangent, cotangent, predicted)
        scores = self.full((batch.size,), 0.0, "float64")
        gate = None if only_if is None else _as_gate(only_if)
        request = Request(inputs, buffers, scores, weights, NO_COUNTS, gate)
        recounts = [part.start(request) for part in parts]
        totals = []
        if parts and semiring == "scaled":
            if inputs.has_logs:  # a huge mask is taken for a zero: see `scaled.LOG_OF_NOTHING`
                scores.masked_fill_(scores.isneginf(), torch.nan)
            doubts = _as_gate(scores.isnan().any())
            if fast.sum_shapes:
                totals = [recount(doubts) for recount in recounts]
            exact = self._plan(inputs, batch, key._replace(semiring="extended"))
            assert exact.whole
            if (redone := exact.whole.redo(request._replace(gate=doubts))) is not None:
                totals.append(redone)
        return as_outputs(call, inputs, buffers, scores, False, self._sum(fast, totals, scale))

    def _plan(self, inputs: Inputs, batch: Batch, key: PlanKey) -> Plan:
        """The plan, which is kept for any graph that is being captured, as the codes are.

        Codes hold on to their plans. Otherwise other batches could push those out of the cache
        between a warm-up and a capture, which cannot upload them again.
        """
        if isinstance(inputs.emission, Symbols):
            codes = inputs.emission.codes
            self.keep(codes)
            found = cache.derived_from(codes).once((batch.key, key), lambda: Plan.of(batch, key))
        else:
            found = Plan.of(batch, key)
        self.keep(found)
        return found

    def _sum(self, fast: Plan, totals: list[Tensor], scale: Tensor | None) -> Counts:
        if not fast.sum_shapes:
            return NO_COUNTS
        if totals:
            rows = sum(totals[1:], totals[0])
        else:
            rows = self.full((fast.n_total_rows, fast.key.model.n_states), 0.0, "float64")
        if scale is not None:
            rows = rows * scale
        end = 1 + fast.sum_shapes[1][0]
        return Counts(rows[0], rows[1:end], rows[end + 1 :].T)

    def reweigh(self, counts: Counts, inputs: Inputs, batch: Batch, weights: Tensor) -> Counts:
        if not len(weights):
            return Counts._make(None if part is None else torch.zeros_like(part) for part in counts)
        scaled = Counts._make(None if part is None else part * weights[0] for part in counts)
        if len(weights) == 1:
            return scaled
        differ = (weights != weights[0]).any()
        fresh = self.run("counts", inputs, batch, weights, only_if=differ).counts
        pairs = zip(scaled, fresh, strict=True)
        return Counts._make(None if old is None else new.where(differ, old) for old, new in pairs)
