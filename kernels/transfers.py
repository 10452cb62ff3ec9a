"""Find what enters and leaves each chunk of a long sequence, from the chunks' transfer matrices.

Entry (i, j) of a chunk's matrix is the log-likelihood of entering it in state i and ending it in
state j. A run of chunks is merged into one by a matrix product, level upon level, and the vectors
at the ends of a run are then spread back over its chunks. Each function does the work of one
index, so a machine can run all indices at once. Every array is flat.

docs/derivation.md bounds the error of each result.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Pointer, inline
from hmrnn_core.kernels.job import ENTRY, EXIT, REACHED, RETURNED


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
def cross_seam(
    chunk: int, n: int, k: int, tolerated: float, firsts: Pointer, links: Pointer, scores: Pointer
) -> None:
    """Correct a swept chunk's score for the seam before it, or make it NaN.

    Floors can make up nearly all of the state that the chunk before has reached, in states that
    later data rules out. So that state is compared with this chunk's entry under the message that
    comes back, which weighs only what lasts. `tolerated` is the weight, counted in floors, that
    may rest on the floors of the links themselves.
    """
    if firsts[chunk] == 0:
        return
    entry = (ENTRY * n + chunk) * k
    returned = (RETURNED * n + chunk) * k
    leave = (EXIT * n + chunk - 1) * k
    reached = (REACHED * n + chunk - 1) * k
    given = _dot(links, entry, leave, k)
    found = _dot(links, reached, leave, k)
    if not (given > 0.0 and found > 0.0):  # no path crosses the seam
        scores[chunk] -= np.inf
        return
    found /= _sum(links, reached, k)
    on_floors = 2.0 / given + 1.0 / found
    onward = _dot(links, entry, returned, k)
    if onward > 0.0:  # a forward sweep alone returns nothing, and checks its floors itself
        on_floors += _sum(links, returned, k) / onward
    scores[chunk] += math.log(found / given) if on_floors <= tolerated else np.nan


@inline
def add_up(run: int, bounds: Pointer, scores: Pointer, sums: Pointer) -> None:
    """Sum the scores of a run of chunks."""
    sums[run] = _sum(scores, bounds[run], bounds[run + 1] - bounds[run])


@cache
def joining(best: bool) -> Namespace:
    """The functions for the sum over paths, or for the `best` path, whose links are logs."""
    one, zero = (0.0, -np.inf) if best else (1.0, 0.0)

    @inline
    def multiply(
        vector: Any, matrices: Pointer, strides: Any, out: Any, k: int, shift: float
    ) -> None:
        """out = (vector - shift) times a matrix. Each vector is an array and an offset."""
        (values, at), (first, row, column) = vector, strides
        for j in range(k):
            peak, total = -np.inf, 0.0
            for i in range(k):
                peak = max(peak, values[at + i] + matrices[first + i * row + j * column])
            if not best and peak > -np.inf:
                for i in range(k):
                    total += math.exp(
                        values[at + i] + matrices[first + i * row + j * column] - peak
                    )
                peak += math.log(total)
            out[0][out[1] + j] = peak - shift

    @inline
    def collect(
        chunk: int,
        n: int,
        k: int,
        state: int,
        links: Pointer,
        scores: Pointer,
        row_scores: Pointer,
        matrices: Pointer,
    ) -> None:
        """Keep what a sweep from `state` found, and enter the next state. Begin with -1."""
        for j in range(k):
            links[(ENTRY * n + chunk) * k + j] = one if j == state + 1 else zero
            links[(EXIT * n + chunk) * k + j] = one
        if state < 0:
            return
        reached, row = (REACHED * n + chunk) * k, chunk * k + state
        total = _sum(links, reached, k)
        for j in range(k):
            x = links[reached + j]
            if not best:
                x = math.log(x / total) if x > 0.0 else -np.inf
            matrices[row * k + j] = x
        row_scores[row] = scores[chunk]
        if state == k - 1:  # only ratios matter, and small logs keep more digits
            peak = _peak(row_scores, chunk * k, k)
            for entry in range(chunk * k * k, (chunk + 1) * k * k):
                matrices[entry] += row_scores[entry // k] - peak

    @inline
    def merge(
        index: int, k: int, bounds: Pointer, matrices: Pointer, merged: Pointer, spare: Pointer
    ) -> None:
        """One row of the product of a run's matrices: `index` is run * k + row."""
        run, row = index // k, index * k
        for j in range(k):
            merged[row + j] = matrices[(bounds[run] * k + index - run * k) * k + j]
        for chunk in range(bounds[run] + 1, bounds[run + 1]):
            multiply((merged, row), matrices, (chunk * k * k, k, 1), (spare, row), k, 0.0)
            for j in range(k):
                merged[row + j] = spare[row + j]

    @inline
    def pin(entries: Pointer, exits: Pointer, chunk: int, k: int) -> None:
        """Make the best path cross the seam before `chunk` in one state, even where paths tie."""
        before, after, state = (chunk - 1) * k, chunk * k, 0
        for i in range(k):
            if (
                entries[after + i] + exits[before + i]
                > entries[after + state] + exits[before + state]
            ):
                state = i
        for i in range(k):
            entries[after + i] = exits[before + i] = 0.0 if i == state else -np.inf

    @inline
    def spread(
        run: int,
        k: int,
        bounds: Pointer,
        matrices: Pointer,
        outer_entries: Pointer,
        outer_exits: Pointer,
        entries: Pointer,
        exits: Pointer,
    ) -> None:
        """The logs of each chunk's entry and exit, from those of its run."""
        first, last = bounds[run], bounds[run + 1] - 1
        for j in range(k):
            entries[first * k + j] = outer_entries[run * k + j]
            exits[last * k + j] = outer_exits[run * k + j]
        for chunk in range(first, last):
            at = chunk * k
            multiply(
                (entries, at), matrices, (at * k, k, 1), (entries, at + k), k, _peak(entries, at, k)
            )
        for chunk in range(last, first, -1):
            at = chunk * k
            multiply((exits, at), matrices, (at * k, 1, k), (exits, at - k), k, _peak(exits, at, k))
            if best:
                pin(entries, exits, chunk, k)

    @inline
    def settle(logs: Pointer, at: int, links: Pointer, place: int, k: int, floor: float) -> None:
        peak, total = _peak(logs, at, k), 0.0
        for j in range(k):
            total += math.exp(logs[at + j] - peak)
        for j in range(k):
            x = logs[at + j]
            if not best:
                x = max(math.exp(x - peak) / total, floor) if total > 0.0 and x > -np.inf else 0.0
            links[place + j] = x

    @inline
    def link(
        chunk: int, n: int, k: int, floor: float, entries: Pointer, exits: Pointer, links: Pointer
    ) -> None:
        """Write a chunk's entry and exit as a sweep reads them: normalised, with floors."""
        settle(entries, chunk * k, links, (ENTRY * n + chunk) * k, k, floor)
        settle(exits, chunk * k, links, (EXIT * n + chunk) * k, k, floor)

    return Namespace(collect, merge, spread, link)
