"""Take in one pass of a run, and choose the model for its next."""

import math

import numpy as np

from hmrnn_core.kernels.jit import reordering
from hmrnn_core.kernels.optimize import holding, quasi_newton
from hmrnn_core.kernels.optimize.runs import (
    CONVERGED,
    DIRECTION,
    EM_STEP,
    EXHAUSTED,
    FREE,
    IMPOSSIBLE,
    PAIRS,
    POINT,
    PRIOR,
    RUNNING,
    TRIAL,
    Rules,
    Run,
    RunArrays,
    row_span,
)
from hmrnn_core.kernels.signatures import FloatMatrix, FloatVector

MOST_FAILURES = 2  # shortened steps, before falling back on one that cannot fail
GAIN_OF_REVIVAL = 1e-3  # what one must lead to before there is another
PACE_MEMORY = 0.8


@reordering
def _maximise(rules: Rules, terms: FloatMatrix, vectors: FloatMatrix, counts: FloatVector) -> None:
    """Baum-Welch's M-step, into `TRIAL`. A row that is frozen or has no counts stays as it is.

    Each count is replaced by its row's total.
    """
    for row in range(2 * rules.n_states + 1):
        start, stop = row_span(rules.n_states, rules.n_symbols, row)
        entries = range(np.uint64(start), np.uint64(stop))  # unsigned, to vectorise
        total = 0.0
        for i in entries:
            counts[i] = (counts[i] + terms[PRIOR, i]) * terms[FREE, i]
            total += counts[i]
        for i in entries:
            vectors[TRIAL, i] = counts[i] / total if total > 0.0 else vectors[POINT, i]
            counts[i] = total


@reordering
def _log_prior(terms: FloatMatrix, vectors: FloatMatrix) -> float:
    total = 0.0
    for i in range(terms.shape[1]):
        if terms[PRIOR, i] > 0.0:
            total += terms[PRIOR, i] * math.log(vectors[TRIAL, i])
    return total


@reordering
def _accept(vectors: FloatMatrix) -> float:
    """Make the trial the point, and return the furthest that a probability moved."""
    moved = 0.0
    for i in range(vectors.shape[1]):
        moved = max(moved, abs(vectors[TRIAL, i] - vectors[POINT, i]))
        vectors[POINT, i] = vectors[TRIAL, i]
    return moved


@reordering
def _place(run: Run, rules: Rules, vectors: FloatMatrix, along: int, step: float) -> None:
    """Make the trial the model `step` along a vector."""
    quasi_newton.place(vectors, rules.n_states, rules.n_symbols, along, step)
    if run.holds:
        holding.restore(run, rules, vectors)


@reordering
def _finish(run: Run, rules: Rules, vectors: FloatMatrix) -> None:
    """End the run, unless it is only lingering beside a boundary that it will leave."""
    worth_trying = len(vectors) > PAIRS and run.objective > run.revived + GAIN_OF_REVIVAL
    if worth_trying and quasi_newton.revive(run, vectors):
        run.plain = run.failures = 0
        _place(run, rules, vectors, DIRECTION, run.step)
    else:
        run.status = CONVERGED


@reordering
def _backtrack(run: Run, rules: Rules, vectors: FloatMatrix, gain: float) -> None:
    """After a trial that gained nothing."""
    run.failures += 1
    if run.plain:  # only rounding makes that lose
        _finish(run, rules, vectors)
    elif run.failures <= MOST_FAILURES:
        quasi_newton.shorten(run, gain)
        _place(run, rules, vectors, DIRECTION, run.step)
    else:
        run.plain = 1
        run.pairs = 0
        _place(run, rules, vectors, EM_STEP, 1.0)


@reordering
def advance(
    arrays: RunArrays, r: int, score: float, counts: FloatVector, spare: FloatVector
) -> None:
    """Given the log-likelihood and counts of run r's trial, accept it or not, and make the next.

    `counts` and `spare`, which has a place for each curvature pair, are overwritten.
    """
    run: Run = arrays.runs[r]
    rules: Rules = arrays.rules[0]
    terms = arrays.terms
    vectors = arrays.vectors[r]
    objective = score + _log_prior(terms, vectors) if rules.has_prior else score
    first = run.updates < 0
    textbook = len(vectors) < PAIRS
    gain = np.inf if first else objective - run.objective
    run.status = RUNNING
    run.passes += 1
    if first and not score > -np.inf:
        run.status = IMPOSSIBLE
        return
    stops = rules.tol > 0.0 or rules.relative_tol > 0.0 or rules.parameter_tol > 0.0
    if not gain > 0.0 and (stops or not textbook):
        _backtrack(run, rules, vectors, gain)
        return
    run.updates += 1
    run.objective = objective
    run.failures = 0
    if gain < np.inf:
        run.pace = PACE_MEMORY * run.pace + (1.0 - PACE_MEMORY) * gain
    arrays.history[r, run.updates] = score
    moved = _accept(vectors)
    _maximise(rules, terms, vectors, counts)
    if run.holds:
        holding.constrain_update(run, rules, vectors, counts)
    if not textbook:
        quasi_newton.update_history(run, vectors, counts)
    run.plain = textbook or run.updates < rules.plain_updates
    if not run.plain:
        quasi_newton.two_loop(run, vectors, spare)
        # Stale curvature can promise far less than Baum-Welch's update is sure of.
        sure = quasi_newton.plain_gain(vectors)
        run.plain = not run.slope * run.step > 0.01 * sure
        gain = max(gain, sure)
    if run.plain:
        run.pairs = run.pairs if run.updates < rules.plain_updates else 0
    else:
        _place(run, rules, vectors, DIRECTION, run.step)
        gain = max(gain, run.slope * run.reach)  # one short step is no sign of the top
    least = max(rules.tol, rules.relative_tol * abs(objective)) if objective > -np.inf else 0.0
    if not first and ((least > 0.0 and gain < least) or moved < rules.parameter_tol):
        _finish(run, rules, vectors)
    if run.status == RUNNING and run.updates >= rules.max_iter:
        run.status = EXHAUSTED
