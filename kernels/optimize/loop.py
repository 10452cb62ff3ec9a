"""Advance runs pass after pass on one thread of the CPU, a lane's worth of them at a time."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.cpu import calling, totals
from hmrnn_core.kernels.cpu.memory import advance as onward
from hmrnn_core.kernels.cpu.totals import TotalsShape
from hmrnn_core.kernels.families import symbol_sets
from hmrnn_core.kernels.jit import Pointer, inline, two_sum
from hmrnn_core.kernels.optimize.runs import RUNNING, STALLED, TRIAL, RunArrays
from hmrnn_core.kernels.optimize.update import advance
from hmrnn_core.kernels.signatures import (
    FloatMatrix,
    FloatPointer,
    FloatVector,
    IntMatrix,
    IntPointer,
    IntVector,
)
from hmrnn_core.kernels.tables.encoding import Encoding

_extend_emission = symbol_sets.extend_emission.function
_fold_counts = symbol_sets.fold_counts.function


class BoundSweep(NamedTuple):
    """A sweep of one task, for the counts under `n_models` models, with its frame filled in."""

    function: int
    frame: IntPointer
    n_models: int
    n_columns: int  # symbols, and sets of them
    n_vectors: int
    span: int
    scores: FloatVector  # by sequence and model
    weights: FloatVector  # likewise
    weight_scale: float  # what the weights have been divided by
    totals: FloatPointer
    entries: IntMatrix  # the sets of symbols: see families/symbol_sets.py


class Table(NamedTuple):
    """One of a sweep's two tables."""

    encoder: int
    size: int  # for one model
    single: FloatPointer  # where one model's is made
    joined: FloatPointer  # where the sweep reads all of them; the same if there is one


class Scratch(NamedTuple):
    chosen: IntVector  # by lane: its run
    counts: FloatVector  # in the shape of a model
    spare: FloatVector  # a place for each curvature pair
    extended: FloatMatrix  # by lane: the emissions, with a column for each set
    column_counts: FloatVector  # their counts


@Kernel
def take_pass(
    arrays: RunArrays, r: int, score: float, counts: FloatVector, spare: FloatVector
) -> None:
    """`advance` run r, given a pass that was made elsewhere."""
    advance(arrays, r, score, counts, spare)


@inline
def _choose(
    arrays: RunArrays, own: IntVector, until: int, cursor: int, chosen: IntVector
) -> tuple[int, int]:
    """Take turns among the runs that are due a pass. Returns how many, and whose turn is next."""
    count = 0
    for _ in range(own.size):
        run = arrays.runs[own[cursor]]
        if run.status == RUNNING and run.passes < until:
            chosen[count] = own[cursor]
            count += 1
        cursor = cursor + 1 if cursor + 1 < own.size else 0
        if count == chosen.size:
            break
    return count, cursor


@inline
def _encode(
    table: Table,
    sweep: BoundSweep,
    lane: int,
    k: int,
    n_columns: int,
    matrix: Pointer,
    initial: Pointer,
) -> None:
    encoding = Encoding(
        table=table.single,
        matrix=matrix,
        initial=initial,
        logs=0,
        n_states=k,
        n_columns=n_columns,
        n_vectors=sweep.n_vectors,
        span=sweep.span,
        n_tasks=1,
    )
    calling.call(table.encoder, calling.as_frame(encoding), 0)
    if sweep.n_models > 1:
        for i in range(table.size):
            table.joined[i * sweep.n_models + lane] = table.single[i]


@inline
def _total_score(sweep: BoundSweep, lane: int) -> float:
    """The weighted sum of a model's scores, compensated so that small gains show."""
    total = error = 0.0
    for n in range(lane, sweep.scores.size, sweep.n_models):
        total, rounding = two_sum(total, sweep.scores[n] * sweep.weights[n])
        error += rounding
    return sweep.weight_scale * (total + error if total > -np.inf else total)


@inline
def _collect_counts(sweep: BoundSweep, scratch: Scratch, lane: int, k: int, n_symbols: int) -> None:
    """Fill `scratch.counts` with a model's."""
    for i in range(scratch.counts.size):
        scratch.counts[i] = 0.0
    for i in range(scratch.column_counts.size):
        scratch.column_counts[i] = 0.0
    initial = calling.as_pointer(scratch.counts)
    emission = onward(initial, k + k * k)
    has_sets = sweep.n_columns > n_symbols
    columns = calling.as_pointer(scratch.column_counts) if has_sets else emission
    shape = TotalsShape(k, k, sweep.n_columns, sweep.n_vectors * sweep.span, sweep.n_models)
    totals.add_counts(onward(sweep.totals, lane), shape, initial, onward(initial, k), columns)
    if has_sets:
        extended = calling.as_pointer(scratch.extended[lane])
        _fold_counts(k, n_symbols, sweep.n_columns, sweep.entries, columns, extended, emission)
    for i in range(scratch.counts.size):
        scratch.counts[i] *= sweep.weight_scale


@Kernel
def optimize(
    arrays: RunArrays,
    own: IntVector,
    until: int,
    most_sweeps: int,
    sweep: BoundSweep,
    chain_table: Table,
    emission_table: Table,
    scratch: Scratch,
) -> None:
    """Advance the `own` runs until each has made `until` passes, or for `most_sweeps` sweeps."""
    k = arrays.rules[0].n_states
    n_symbols = arrays.rules[0].n_symbols
    cursor = 0
    for _ in range(most_sweeps):
        count, cursor = _choose(arrays, own, until, cursor, scratch.chosen)
        if not count:
            break
        for lane in range(count):
            initial = calling.as_pointer(arrays.vectors[scratch.chosen[lane], TRIAL])
            emission = onward(initial, k + k * k)
            if sweep.n_columns > n_symbols:
                extended = calling.as_pointer(scratch.extended[lane])
                _extend_emission(k, n_symbols, sweep.n_columns, sweep.entries, emission, extended)
                emission = extended
            _encode(chain_table, sweep, lane, k, k, onward(initial, k), initial)
            _encode(emission_table, sweep, lane, k, sweep.n_columns, emission, initial)
        calling.call(sweep.function, sweep.frame, 0)
        for lane in range(count):
            r = scratch.chosen[lane]
            score = _total_score(sweep, lane)
            if score != score:
                arrays.runs[r].status = STALLED
                continue
            _collect_counts(sweep, scratch, lane, k, n_symbols)
            advance(arrays, r, score, scratch.counts, scratch.spare)
