"""Run a call on the CPU: fast for every sequence, then exactly for those that need it."""

import math

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine import plan
from hmrnn_core.engine.buffers import Buffers, as_outputs, gather_buffers
from hmrnn_core.engine.cpu import mixing, strategy, vocabulary
from hmrnn_core.engine.cpu.arrays import Host
from hmrnn_core.engine.cpu.chunks import LongSequences
from hmrnn_core.engine.cpu.launch import Launch
from hmrnn_core.engine.inputs import Cotangent, Inputs, Symbols, Tangent
from hmrnn_core.engine.plan import WITHOUT_MIXING, ModelShape, PlanKey, Request, shape_of
from hmrnn_core.engine.protocol import NO_COUNTS, Counts, Outputs
from hmrnn_core.engine.schedule import Grouping, Schedule
from hmrnn_core.kernels.config import Call, KernelConfig, Shape, Source
from hmrnn_core.kernels.cpu.launch import DOUBTFUL
from hmrnn_core.results import Array


class Plan(plan.Plan[Launch, LongSequences]):
    def find_long(self, lengths: Array) -> Array:
        return strategy.find_long(self.key, self.dtype, lengths)

    def cut(self, sequences: Array) -> LongSequences:
        return LongSequences(self, sequences)

    def choose(self, lengths: Array) -> tuple[Shape, Source, Grouping]:
        return strategy.choose(self.key, self.dtype, lengths)

    def bind(self, config: KernelConfig, schedule: Schedule) -> Launch:
        return Launch(self, config, schedule)

    def new_sums(self) -> Counts:
        if not self.sum_shapes:
            return NO_COUNTS
        initial, transition, emission = self.sum_shapes
        model = self.key.model
        dtype = model.dtype if strategy.has_many_emissions(model) else "float64"
        return Counts(np.zeros(initial), np.zeros(transition), np.zeros(emission, dtype))

    def sweep(self, request: Request) -> int:
        """Returns `kernels.cpu.launch.verdict`."""
        verdict = self.whole(request) if self.whole else 0
        return verdict | self.in_chunks(request) if self.in_chunks else verdict


def split_weights(weights: Array) -> tuple[Array, float]:
    """float64 shares, none above 1 in size, and the power of two that they are shares of."""
    largest = np.maximum.reduce(np.abs(weights), initial=0.0)
    scale = math.ldexp(1.0, min(max(math.frexp(largest)[1], -1022), 1023))
    return np.divide(weights, scale, dtype=np.float64), scale


class CpuEngine(Host):
    """The `Engine` on NumPy arrays."""

    def run(
        self,
        call: Call,
        inputs: Inputs,
        batch: Batch,
        weights: Array | None = None,
        *,
        tangent: Tangent | None = None,
        cotangent: Cotangent | None = None,
        predicted: bool = False,
        chunks: bool = True,
    ) -> Outputs:
        model = given = shape_of(inputs, tangent is not None)
        few = model.n_symbols >= vocabulary.LEAST_SYMBOLS and _few_symbols(call, inputs, batch)
        if few:
            assert isinstance(inputs.emission, Symbols)
            inputs = inputs._replace(emission=few.select(inputs.emission.table))
            model = shape_of(inputs)
        scale = 1.0
        if weights is not None:
            weights, scale = (
                split_weights(weights) if call == "counts" else (weights.astype(float), 1)
            )
        buffers = gather_buffers(self, call, inputs, batch, tangent, cotangent, predicted)
        scores, finite, sums = self._sweep(call, inputs, model, batch, weights, buffers, chunks)
        if sums is not NO_COUNTS:
            if scale != 1:
                for total in sums:
                    total *= scale
            if few:
                whole = few.spread(sums.emission, given.n_symbols, given.dtype)
                sums = sums._replace(emission=whole)
        return as_outputs(call, inputs, buffers, scores, finite, sums)

    def _sweep(
        self,
        call: Call,
        inputs: Inputs,
        model: ModelShape,
        batch: Batch,
        weights: Array | None,
        buffers: Buffers,
        chunks: bool,
    ) -> tuple[Array, bool, Counts]:
        """The scores, whether they are all finite, and the summed counts."""
        thorough = WITHOUT_MIXING.get(call, call)
        if call != thorough and not mixing.mixes(inputs, model, batch):
            call = thorough
        semiring = "max_plus" if call == "viterbi" else strategy.FIRST_TRY
        n_threads = strategy.count_threads(batch.n_steps, model.n_states)
        fast = Plan.of(batch, PlanKey(call, semiring, model, n_threads, chunks))
        scores = np.zeros(batch.size)
        request = Request(inputs, buffers, scores, weights, fast.new_sums())
        verdict = fast.sweep(request)
        if not verdict or semiring != "scaled":
            return scores, not verdict, request.sums
        if verdict & DOUBTFUL and call != thorough:
            return self._sweep(thorough, inputs, model, batch, weights, buffers, chunks)
        if inputs.has_logs:  # a huge mask is taken for a zero: see `scaled.LOG_OF_NOTHING`
            scores[np.isneginf(scores)] = np.nan
        doubtful = np.flatnonzero(np.isnan(scores))
        if doubtful.size:
            exact = Plan(batch, fast.key._replace(call=thorough, semiring="extended"), doubtful)
            assert exact.whole
            verdict = exact.whole(request, retry=True)
        return scores, not verdict, request.sums

    def sweep_once(
        self, call: Call, inputs: Inputs, batch: Batch, states: Array, exactly: Array | None = None
    ) -> Array:
        """Fill `states` and return the scores, with no fallback: fast, or `exactly` for some."""
        model = shape_of(inputs)
        semiring = strategy.FIRST_TRY if exactly is None else "extended"
        key = PlanKey(call, semiring, model, strategy.count_threads(batch.n_steps, model.n_states))
        chosen = Plan.of(batch, key) if exactly is None else Plan(batch, key, exactly)
        buffers = gather_buffers(self, "score", inputs, batch) | {"states": states}
        scores = np.zeros(batch.size)
        chosen.sweep(Request(inputs, buffers, scores, None, NO_COUNTS))
        return scores

    def reweigh(self, counts: Counts, inputs: Inputs, batch: Batch, weights: Array) -> Counts:
        factor = float(weights[0]) if weights.size else 1.0
        if (weights != factor).any():
            fresh = self.run("counts", inputs, batch, weights).counts
            pairs = zip(counts, fresh, strict=True)
            return Counts._make(None if old is None else new for old, new in pairs)
        with np.errstate(all="ignore"):  # an overflow is for the caller to find in the gradient
            return Counts._make(None if part is None else part * factor for part in counts)


def _few_symbols(call: Call, inputs: Inputs, batch: Batch) -> vocabulary.Vocabulary | None:
    """A lasting table is encoded once, so only its counts cost time on each call."""
    emission = inputs.emission
    if not isinstance(emission, Symbols) or (emission.table.lasting and call != "counts"):
        return None
    n_states, n_symbols = emission.table.matrix.shape
    return vocabulary.find(n_states, n_symbols, batch, emission.codes)
