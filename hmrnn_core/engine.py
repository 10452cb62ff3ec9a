"""Run a call on the CPU: fast for every sequence, then exactly for those that need it."""

import numpy as np

from hmrnn_core import strategy
from hmrnn_core.batch import Batch, Steps, Weights
from hmrnn_core.kernels.arithmetic import FLOOR
from hmrnn_core.kernels.cpu.launch import DOUBTFUL
from hmrnn_core.kernels.job import Arithmetic, Call
from hmrnn_core.launch import NO_COUNTS, CountArrays, Request
from hmrnn_core.parameters import Parameters
from hmrnn_core.plan import Kind, Plan
from hmrnn_core.results import Array

# A forward sweep alone can vouch for a chain that mixes. Other chains get these calls instead.
_WITHOUT_MIXING: dict[Call, Call] = {"score": "certify", "filter": "track"}


def _plan_for(call: Call, parameters: Parameters, batch: Batch) -> Plan:
    k = parameters.n_states
    arithmetic: Arithmetic = "max_plus" if call == "viterbi" else strategy.FIRST_TRY
    n_threads = strategy.count_threads(batch.n_steps, k)
    kind = (call, arithmetic, parameters.dtype, k, parameters.n_symbols, n_threads)
    plan: Plan | None = batch.cache.get(kind)
    if plan is None:
        plan = batch.cache[kind] = Plan(batch, Kind(*kind))
    return plan


def _mixes(parameters: Parameters, batch: Batch) -> bool:
    """Whether the bound from the transition matrix is likely to be tight enough.

    This only picks a kernel. The kernel itself checks the bound.
    """
    dtype = strategy.choose_dtype(parameters.dtype, "scaled", batch.longest)
    return parameters.spread * parameters.n_states * batch.longest < FLOOR[dtype] ** -0.45


def _redo(plan: Plan, request: Request) -> int:
    """Sweep the sequences whose scores are NaN in extended arithmetic."""
    batch, scores = plan.batch, request.scores
    doubtful, unsettled = np.isnan(scores), plan.kind.call == "counts"
    while unsettled:  # their counts are mixed in with the others', so those are found again
        for counts in request.counts:
            counts.fill(0.0)
        scores.fill(0.0)
        others = np.flatnonzero(~doubtful & (batch.lengths > 0))
        unsettled = bool(Plan(batch, plan.kind, others)(request) & DOUBTFUL)
        doubtful |= np.isnan(scores)
    return Plan(batch, plan.kind._replace(arithmetic="extended"), np.flatnonzero(doubtful))(request)


def run(
    call: Call,
    parameters: Parameters,
    batch: Batch,
    weights: Weights | None = None,
    steps: Steps | None = None,
) -> tuple[Array, CountArrays, bool]:
    """Each sequence's score, the counts if `call` has any, and whether every score is finite.

    A score is NaN only if a parameter or a log-density is NaN or +inf.
    """
    counts = NO_COUNTS
    if call == "counts":
        k = parameters.n_states
        counts = np.zeros(k), np.zeros((k, k)), np.zeros((k, parameters.n_symbols))
    elif call in _WITHOUT_MIXING and not _mixes(parameters, batch):
        call = _WITHOUT_MIXING[call]
    plan, scores = _plan_for(call, parameters, batch), np.zeros(batch.size)
    request = Request(parameters, scores, counts, weights.shares if weights else None, steps)
    verdict = plan(request)
    if verdict & DOUBTFUL and plan.kind.arithmetic == "scaled":
        verdict = _redo(plan, request)
    if weights:
        for array in counts:
            array *= weights.scale
    return scores, counts, not verdict
