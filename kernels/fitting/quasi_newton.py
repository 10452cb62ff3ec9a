"""L-BFGS on the square roots of the probabilities. docs/derivation.md gives the reasons."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from hmrnn_core.kernels.fitting.runs import (
    DIRECTION,
    METRIC,
    PAIRS,
    POINT,
    PULL,
    ROOT,
    TRIAL,
    TRIAL_ROOT,
    row_span,
)

LONGEST_STEP = 0.5  # in any root: a probability of 0 can become 1/4
REVIVED_ROOT = 0.01
STRETCH = 3.0  # how much further to reach after a step that hardly flattened the slope

helper = register_jitable(error_model="numpy", fastmath={"reassoc", "contract"}, _nrt=False)


@helper
def _dot(vectors: Any, a: int, b: int) -> float:
    total = 0.0
    for i in range(vectors.shape[1]):
        total += vectors[a, i] * vectors[b, i]
    return total


@helper
def _add(vectors: Any, factor: float, source: int) -> None:
    for i in range(vectors.shape[1]):
        vectors[DIRECTION, i] += factor * vectors[source, i]


@helper
def learn(run: Any, vectors: Any, totals: Any) -> None:
    """Move to the trial, whose Baum-Welch update is now in `TRIAL`, and remember the curvature.

    `totals` has, for each entry, the count of its row.
    """
    rise = curvature = 0.0
    for i in range(vectors.shape[1]):
        root = math.copysign(math.sqrt(vectors[POINT, i]), vectors[TRIAL_ROOT, i])
        pull = math.copysign(math.sqrt(vectors[TRIAL, i]), root) - root
        step, before = root - vectors[ROOT, i], vectors[METRIC, i] * vectors[PULL, i]
        fall = before - 4.0 * totals[i] * pull
        rise, curvature = rise + step * before, curvature + step * fall
        vectors[ROOT, i], vectors[PULL, i], vectors[METRIC, i] = root, pull, 4.0 * totals[i]
        vectors[DIRECTION, i], totals[i] = step, fall
        vectors[TRIAL_ROOT, i] = root
    if run.updates == 0:
        return
    flattened = curvature > 1e-8 * abs(rise)
    run.reach = 1.0 if flattened or run.plain else STRETCH * run.step
    if flattened:
        pair = PAIRS + 2 * (run.pairs % ((len(vectors) - PAIRS) // 2))
        scale = 1.0 / math.sqrt(curvature)
        for i in range(vectors.shape[1]):
            vectors[pair, i], vectors[pair + 1, i] = (
                scale * vectors[DIRECTION, i],
                scale * totals[i],
            )
        run.pairs += 1


@helper
def aim(run: Any, vectors: Any, shares: Any) -> None:
    """Find the direction and the first step by the two-loop recursion. `shares` is scratch."""
    size, depth = vectors.shape[1], (len(vectors) - PAIRS) // 2
    oldest = max(run.pairs - depth, 0)
    for i in range(size):
        vectors[DIRECTION, i] = vectors[METRIC, i] * vectors[PULL, i]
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
        slope += vectors[DIRECTION, i] * vectors[METRIC, i] * vectors[PULL, i]
        longest = max(longest, abs(vectors[DIRECTION, i]))
    run.slope, run.step = slope, min(run.reach, LONGEST_STEP / longest)


@helper
def plain_gain(vectors: Any) -> float:
    """About the least that Baum-Welch's update would gain."""
    total = 0.0
    for i in range(vectors.shape[1]):
        total += vectors[METRIC, i] * vectors[PULL, i] ** 2
    return total / 2


@helper
def revive(run: Any, vectors: Any) -> bool:
    """Aim at raising the entries that are growing from so near 0 that their gain does not show yet.

    Returns whether there are any.
    """
    slope = 0.0
    for i in range(vectors.shape[1]):
        root, pull = vectors[ROOT, i], vectors[PULL, i]
        growing = 0.0 < abs(root) < REVIVED_ROOT and pull / root > 1e-3
        vectors[DIRECTION, i] = math.copysign(REVIVED_ROOT, root) if growing else 0.0
        slope += growing * vectors[METRIC, i] * REVIVED_ROOT**2
    run.slope, run.step, run.revived = slope, 1.0, run.objective
    return slope > 0.0


@helper
def place(vectors: Any, k: int, n_symbols: int, along: int, step: float) -> None:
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


@helper
def shorten(run: Any, gain: float) -> None:
    """After a trial that lost: step to the top of the parabola through what is known."""
    expected = run.slope * run.step
    run.step *= max(0.5 * expected / (expected - gain), 0.1) if gain > -np.inf else 0.1
