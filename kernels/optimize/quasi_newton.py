"""L-BFGS on the square roots of the probabilities. docs/derivation.md gives the reasons."""

import math

import numpy as np

from hmrnn_core.kernels.jit import reordering
from hmrnn_core.kernels.optimize.runs import (
    DIRECTION,
    EM_STEP,
    METRIC,
    PAIRS,
    POINT,
    ROOT,
    TRIAL,
    TRIAL_ROOT,
    Run,
    row_span,
)
from hmrnn_core.kernels.signatures import FloatMatrix, FloatVector

LONGEST_STEP = 0.5  # in any root: a probability of 0 can become 1/4
REVIVED_ROOT = 0.01
STRETCH = 3.0  # how much further to reach after a step that hardly flattened the slope


@reordering
def _dot(vectors: FloatMatrix, a: int, b: int) -> float:
    total = 0.0
    for i in range(vectors.shape[1]):
        total += vectors[a, i] * vectors[b, i]
    return total


@reordering
def _add(vectors: FloatMatrix, factor: float, source: int) -> None:
    for i in range(vectors.shape[1]):
        vectors[DIRECTION, i] += factor * vectors[source, i]


@reordering
def update_history(run: Run, vectors: FloatMatrix, totals: FloatVector) -> None:
    """Move to the trial, whose Baum-Welch update is now in `TRIAL`, and remember the curvature.

    `totals` has, for each entry, the count of its row.
    """
    rise = curvature = 0.0
    for i in range(vectors.shape[1]):
        root = math.copysign(math.sqrt(vectors[POINT, i]), vectors[TRIAL_ROOT, i])
        em_step = math.copysign(math.sqrt(vectors[TRIAL, i]), root) - root
        step = root - vectors[ROOT, i]
        before = vectors[METRIC, i] * vectors[EM_STEP, i]
        fall = before - 4.0 * totals[i] * em_step
        rise += step * before
        curvature += step * fall
        vectors[ROOT, i] = root
        vectors[EM_STEP, i] = em_step
        vectors[METRIC, i] = 4.0 * totals[i]
        vectors[DIRECTION, i] = step
        totals[i] = fall
        vectors[TRIAL_ROOT, i] = root
    if run.updates == 0:
        return
    flattened = curvature > 1e-8 * abs(rise)
    run.reach = 1.0 if flattened or run.plain else STRETCH * run.step
    if flattened:
        pair = PAIRS + 2 * (run.pairs % ((len(vectors) - PAIRS) // 2))
        scale = 1.0 / math.sqrt(curvature)
        for i in range(vectors.shape[1]):
            vectors[pair, i] = scale * vectors[DIRECTION, i]
            vectors[pair + 1, i] = scale * totals[i]
        run.pairs += 1


@reordering
def two_loop(run: Run, vectors: FloatMatrix, shares: FloatVector) -> None:
    """Find the direction and the first step by the two-loop recursion. `shares` is scratch."""
    size = vectors.shape[1]
    depth = (len(vectors) - PAIRS) // 2
    oldest = max(run.pairs - depth, 0)
    for i in range(size):
        vectors[DIRECTION, i] = vectors[METRIC, i] * vectors[EM_STEP, i]
    for age in range(run.pairs - 1, oldest - 1, -1):
        pair = PAIRS + 2 * (age % depth)
        shares[age - oldest] = _dot(vectors, pair, DIRECTION)
        _add(vectors, -shares[age - oldest], pair + 1)
    bend = 0.0
    newest = PAIRS + 2 * ((run.pairs - 1) % depth) + 1
    for i in range(size):
        inverse = 1.0 / vectors[METRIC, i] if vectors[METRIC, i] > 1e-200 else 0.0
        vectors[DIRECTION, i] *= inverse
        bend += vectors[newest, i] ** 2 * inverse
    if run.pairs:
        for i in range(size):
            vectors[DIRECTION, i] *= max(1.0 / bend, 1.0)
    for age in range(oldest, run.pairs):
        pair = PAIRS + 2 * (age % depth)
        _add(vectors, shares[age - oldest] - _dot(vectors, pair + 1, DIRECTION), pair)
    slope = longest = 0.0
    for i in range(size):
        slope += vectors[DIRECTION, i] * vectors[METRIC, i] * vectors[EM_STEP, i]
        longest = max(longest, abs(vectors[DIRECTION, i]))
    run.slope = slope
    run.step = min(run.reach, LONGEST_STEP / longest)


@reordering
def plain_gain(vectors: FloatMatrix) -> float:
    """About the least that Baum-Welch's update would gain."""
    total = 0.0
    for i in range(vectors.shape[1]):
        total += vectors[METRIC, i] * vectors[EM_STEP, i] ** 2
    return total / 2


@reordering
def revive(run: Run, vectors: FloatMatrix) -> bool:
    """Aim at raising the entries that are growing from so near 0 that their gain does not show yet.

    Returns whether there are any.
    """
    slope = 0.0
    for i in range(vectors.shape[1]):
        root = vectors[ROOT, i]
        em_step = vectors[EM_STEP, i]
        growing = 0.0 < abs(root) < REVIVED_ROOT and em_step / root > 1e-3
        vectors[DIRECTION, i] = math.copysign(REVIVED_ROOT, root) if growing else 0.0
        slope += growing * vectors[METRIC, i] * REVIVED_ROOT**2
    run.slope = slope
    run.step = 1.0
    run.revived = run.objective
    return slope > 0.0


@reordering
def place(vectors: FloatMatrix, k: int, n_symbols: int, along: int, step: float) -> None:
    """Make the trial the model `step` along a vector. A row with no counts stays as it is."""
    for row in range(2 * k + 1):
        start, stop = row_span(k, n_symbols, row)
        total = 0.0
        for i in range(start, stop):
            vectors[TRIAL_ROOT, i] = root = vectors[ROOT, i] + step * vectors[along, i]
            total += root * root
        for i in range(start, stop):
            moved = vectors[TRIAL_ROOT, i] ** 2 / total
            vectors[TRIAL, i] = moved if vectors[METRIC, start] > 0.0 else vectors[POINT, i]


@reordering
def shorten(run: Run, gain: float) -> None:
    """After a trial that lost: step to the top of the parabola through what is known."""
    expected = run.slope * run.step
    run.step *= max(0.5 * expected / (expected - gain), 0.1) if gain > -np.inf else 0.1
