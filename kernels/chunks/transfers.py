"""Find what enters and leaves each chunk of a long sequence, from the chunks' transfer matrices.

Entry (i, j) of a chunk's matrix is the log-likelihood of entering it in state i and ending it in
state j. A run of chunks is merged into one by a matrix product, level upon level, and the vectors
at the ends of a run are then spread back over its chunks. Each kernel does the work of one index,
so a machine can run all indices at once. Every array is flat, and there are `n` chunks of `k`
states. For the `best` path, sums are maxima and the boundaries are logs.

docs/derivation.md bounds the error of each result.
"""

import math

import numpy as np

from hmrnn_core.kernels.arguments import ENTRY, EXIT, REACHED, RETURNED
from hmrnn_core.kernels.cpu.tasks import TaskKernel
from hmrnn_core.kernels.jit import Pointer, inline
from hmrnn_core.kernels.signatures import FloatPointer, IntPointer

Vector = tuple[Pointer, int]  # an array and an offset
Matrix = tuple[Pointer, int, int, int]  # an array, an offset, and the strides of rows and columns


@inline
def _peak(values: Pointer, first: int, k: int) -> float:
    """The largest of k values, or 0 if that is not finite."""
    peak = -np.inf
    for j in range(k):
        peak = max(peak, values[first + j])
    return peak if -np.inf < peak < np.inf else 0.0


@inline
def _sum(values: Pointer, first: int, k: int) -> float:
    total = 0.0
    for j in range(k):
        total += values[first + j]
    return total


@inline
def _dot(values: Pointer, first: int, second: int, k: int) -> float:
    total = 0.0
    for j in range(k):
        total += values[first + j] * values[second + j]
    return total


@inline
def _multiply(vector: Vector, matrix: Matrix, out: Vector, k: int, shift: float, best: int) -> None:
    """out = (vector - shift) times the matrix, all in logs."""
    values, at = vector
    entries, first, row, column = matrix
    for j in range(k):
        peak = -np.inf
        for i in range(k):
            peak = max(peak, values[at + i] + entries[first + i * row + j * column])
        if not best and peak > -np.inf:
            total = 0.0
            for i in range(k):
                total += math.exp(values[at + i] + entries[first + i * row + j * column] - peak)
            peak += math.log(total)
        out[0][out[1] + j] = peak - shift


@TaskKernel
def collect(
    chunk: int,
    n: int,
    k: int,
    best: int,
    state: int,
    boundaries: FloatPointer,
    scores: FloatPointer,
    row_scores: FloatPointer,
    matrices: FloatPointer,
) -> None:
    """Keep what a sweep from `state` found, and enter the next state. Begin with -1."""
    one = 0.0 if best else 1.0
    zero = -np.inf if best else 0.0
    for j in range(k):
        boundaries[(ENTRY * n + chunk) * k + j] = one if j == state + 1 else zero
        boundaries[(EXIT * n + chunk) * k + j] = one
    if state < 0:
        return
    reached = (REACHED * n + chunk) * k
    row = chunk * k + state
    total = _sum(boundaries, reached, k)
    for j in range(k):
        x = boundaries[reached + j]
        if not best:
            x = math.log(x / total) if x > 0.0 else -np.inf
        matrices[row * k + j] = x
    row_scores[row] = scores[chunk]
    if state == k - 1:  # only ratios matter, and small logs keep more digits
        peak = _peak(row_scores, chunk * k, k)
        for entry in range(chunk * k * k, (chunk + 1) * k * k):
            matrices[entry] += row_scores[entry // k] - peak


@TaskKernel
def merge(
    index: int,
    k: int,
    best: int,
    bounds: IntPointer,
    matrices: FloatPointer,
    merged: FloatPointer,
    spare: FloatPointer,
) -> None:
    """One row of the product of a run's matrices: `index` is run * k + row."""
    run = index // k
    row = index * k
    for j in range(k):
        merged[row + j] = matrices[(bounds[run] * k + index - run * k) * k + j]
    for chunk in range(bounds[run] + 1, bounds[run + 1]):
        _multiply((merged, row), (matrices, chunk * k * k, k, 1), (spare, row), k, 0.0, best)
        for j in range(k):
            merged[row + j] = spare[row + j]


@inline
def _pin(entries: Pointer, exits: Pointer, chunk: int, k: int) -> None:
    """Make the best path cross the boundary before `chunk` in one state, even where paths tie."""
    before = (chunk - 1) * k
    after = chunk * k
    state = 0
    for i in range(k):
        if entries[after + i] + exits[before + i] > entries[after + state] + exits[before + state]:
            state = i
    for i in range(k):
        entries[after + i] = exits[before + i] = 0.0 if i == state else -np.inf


@TaskKernel
def spread(
    run: int,
    k: int,
    best: int,
    bounds: IntPointer,
    matrices: FloatPointer,
    outer_entries: FloatPointer,
    outer_exits: FloatPointer,
    entries: FloatPointer,
    exits: FloatPointer,
) -> None:
    """The logs of each chunk's entry and exit, from those of its run."""
    first = bounds[run]
    last = bounds[run + 1] - 1
    for j in range(k):
        entries[first * k + j] = outer_entries[run * k + j]
        exits[last * k + j] = outer_exits[run * k + j]
    for chunk in range(first, last):
        at = chunk * k
        shift = _peak(entries, at, k)
        _multiply((entries, at), (matrices, at * k, k, 1), (entries, at + k), k, shift, best)
    for chunk in range(last, first, -1):
        at = chunk * k
        shift = _peak(exits, at, k)
        _multiply((exits, at), (matrices, at * k, 1, k), (exits, at - k), k, shift, best)
        if best:
            _pin(entries, exits, chunk, k)


@inline
def _normalise(source: Vector, target: Vector, k: int, floor: float, best: int) -> None:
    logs, at = source
    peak = _peak(logs, at, k)
    total = 0.0
    for j in range(k):
        total += math.exp(logs[at + j] - peak)
    for j in range(k):
        x = logs[at + j]
        if not best:
            x = max(math.exp(x - peak) / total, floor) if total > 0.0 and x > -np.inf else 0.0
        target[0][target[1] + j] = x


@TaskKernel
def write_boundaries(
    chunk: int,
    n: int,
    k: int,
    best: int,
    floor: float,
    entries: FloatPointer,
    exits: FloatPointer,
    boundaries: FloatPointer,
) -> None:
    """Write a chunk's entry and exit as a sweep reads them: normalised, with floors."""
    _normalise((entries, chunk * k), (boundaries, (ENTRY * n + chunk) * k), k, floor, best)
    _normalise((exits, chunk * k), (boundaries, (EXIT * n + chunk) * k), k, floor, best)


@TaskKernel
def cross_boundary(
    chunk: int,
    n: int,
    k: int,
    tolerated: float,
    firsts: IntPointer,
    boundaries: FloatPointer,
    scores: FloatPointer,
) -> None:
    """Correct a swept chunk's score for the boundary before it, or make it NaN.

    Floors can make up nearly all of the state that the chunk before has reached, in states that
    later data rules out. So that state is compared with this chunk's entry under the backward
    vector that comes back, which weighs only what lasts. `tolerated` is the weight, counted in
    floors, that may rest on the floors of the boundaries themselves.
    """
    if firsts[chunk] == 0:
        return
    entry = (ENTRY * n + chunk) * k
    returned = (RETURNED * n + chunk) * k
    leave = (EXIT * n + chunk - 1) * k
    reached = (REACHED * n + chunk - 1) * k
    given = _dot(boundaries, entry, leave, k)
    found = _dot(boundaries, reached, leave, k)
    if not (given > 0.0 and found > 0.0):  # no path crosses the boundary
        scores[chunk] -= np.inf
        return
    found /= _sum(boundaries, reached, k)
    on_floors = 2.0 / given + 1.0 / found
    onward = _dot(boundaries, entry, returned, k)
    if onward > 0.0:  # a forward sweep alone returns nothing, and checks its floors itself
        on_floors += _sum(boundaries, returned, k) / onward
    scores[chunk] += math.log(found / given) if on_floors <= tolerated else np.nan


@TaskKernel
def add_up(run: int, bounds: IntPointer, scores: FloatPointer, sums: FloatPointer) -> None:
    """Sum the scores of a run of chunks."""
    sums[run] = _sum(scores, bounds[run], bounds[run + 1] - bounds[run])
