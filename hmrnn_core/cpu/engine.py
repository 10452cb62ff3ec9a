"""Run a call on the CPU: fast for every sequence, then exactly for those that need it."""

import math
from typing import Any

import numpy as np

from hmrnn_core import plan
from hmrnn_core.cpu import strategy, vocabulary
from hmrnn_core.cpu.chunks import Long
from hmrnn_core.cpu.launch import Launch
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.cpu.vocabulary import LEAST_SYMBOLS
from hmrnn_core.data.batch import Batch, Codes, Weights
from hmrnn_core.kernels.arithmetic import FLOOR
from hmrnn_core.kernels.cpu.launch import DOUBTFUL, IMPOSSIBLE
from hmrnn_core.kernels.job import Arrays, Call, Shape, Source, Spec
from hmrnn_core.lazy import lazy_property
from hmrnn_core.plan import Model, Request
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule

new_tuple = tuple.__new__

CountArrays = tuple[Array, Array, Array]
NO_COUNTS = (np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)))


class Plan(plan.Plan):
    @lazy_property
    def emission_dtype(self) -> np.dtype[Any]:
        """That of the emission counts."""
        model = self.kind.model
        return np.dtype(model.dtype if strategy.has_many_emissions(model) else np.float64)

    def find_long(self, lengths: Array) -> Array | None:
        if self.batch.longest < strategy.SHORTEST_CHUNKED:
            return None
        return strategy.find_long(self.kind, self.dtype, lengths)

    def in_chunks(self, sequences: Array) -> Long:
        return Long(self, sequences)

    def choose(self, lengths: Array) -> tuple[Shape, Source, int, int]:
        return strategy.choose(self.kind, self.dtype, lengths)

    def bind(self, spec: Spec, schedule: Schedule) -> Launch:
        return Launch(self, spec, schedule)


class WholePlan(Plan):
    """One that cuts no sequence."""

    def find_long(self, lengths: Array) -> None:
        return None


class ModelsPlan(WholePlan):
    """A sweep under several models at once, for `kernels.fitting.loop`."""

    def choose(self, lengths: Array) -> tuple[Shape, Source, int, int]:
        shape = Shape("models", strategy.count_models(), rows=1, cells=self.kind.model.n_states)
        return shape, "symbols", 1, 0


def _mixes(parameters: Parameters | None, batch: Batch) -> bool:
    """Whether every state is likely to stay clear of the floor.

    This only picks a kernel. The kernel itself checks each step.
    """
    if parameters is None:
        return False
    model = parameters.model
    depth = -math.log(FLOOR[plan.choose_dtype(model, "scaled", batch.longest)])
    if batch.longest >= strategy.SHORTEST_CHUNKED:  # see `kernels.bookkeeping.floors`
        return parameters.log_spread + math.log(model.n_states) < 0.35 * depth
    return parameters.log_spread < 0.65 * depth or parameters.ways_in >= strategy.WAYS_IN


def run(
    call: Call,
    parameters: Parameters | Model,
    batch: Batch,
    codes: Codes | None,
    weights: Weights | None = None,
    arrays: Arrays | None = None,
    *,
    planner: type[Plan] = Plan,
) -> tuple[Array, CountArrays, bool]:
    """Each sequence's score, the counts if `call` sums any, and whether every score is finite.

    A varying chain is in `arrays`, and `parameters` only describes it.
    A score is NaN only if a log is NaN or +inf, or so huge that the answer is lost in rounding:
    see `kernels.extended.DEEPEST_FALL` and `kernels.sweep.MOST_CANCELLED`.
    """
    shared, model = (
        (None, parameters) if isinstance(parameters, Model) else (parameters, parameters.model)
    )
    # Tables of probabilities are kept with their model, so only its counts cost time on each call.
    if model.n_symbols >= LEAST_SYMBOLS and shared and codes and (call == "counts" or shared.logs):
        few = vocabulary.find(model.n_states, model.n_symbols, batch, codes)
        if few:
            scores, counts, finite = run(
                call, few.select(shared), batch, few.codes, weights, arrays, planner=planner
            )
            if call == "counts":
                counts = counts[0], counts[1], few.spread(counts[2], model)
            return scores, counts, finite
    if call in plan.WITHOUT_MIXING and not _mixes(shared, batch):
        call = plan.WITHOUT_MIXING[call]
    arithmetic = "max_plus" if call == "viterbi" else strategy.FIRST_TRY
    kind = call, arithmetic, model, strategy.count_threads(batch.n_steps, model.n_states)
    fast = batch.cache.get((planner, kind)) or planner.of(batch, kind)
    scores, counts, shapes = np.zeros(batch.size), NO_COUNTS, fast.count_shapes
    if shapes:
        counts = np.zeros(shapes[0]), np.zeros(shapes[1]), np.zeros(shapes[2], fast.emission_dtype)
    shares = weights.shares if weights else None
    request = new_tuple(Request, (shared, codes, scores, counts, shares, arrays, None))
    verdict = 0
    for part in fast.parts:
        verdict |= part(request)
    # A huge mask among logs is taken for a zero: see `kernels.arithmetic.LOG_OF_NOTHING`.
    may_be_masked = verdict & IMPOSSIBLE and (codes is None or (shared and shared.logs))
    if (verdict & DOUBTFUL or may_be_masked) and arithmetic == "scaled":
        if may_be_masked:
            scores[np.isneginf(scores)] = np.nan
        thorough = plan.WITHOUT_MIXING.get(call, call)
        if verdict & DOUBTFUL and thorough != call:
            return run(thorough, parameters, batch, codes, None, arrays, planner=planner)
        exact_kind = fast.kind._replace(call=thorough, arithmetic="extended")
        exact = Plan(batch, exact_kind, np.flatnonzero(np.isnan(scores)))
        verdict = exact.parts[0](request, again=True)
    if weights and weights.scale != 1:
        for array in counts:
            array *= weights.scale
    return scores, counts, not verdict
