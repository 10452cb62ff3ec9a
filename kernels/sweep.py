"""One task of a job: forward and back over each of its groups, and the verdict on each segment."""

from typing import Any

import numpy as np

from hmrnn_core.kernels import arithmetic, lanes, rows, tables
from hmrnn_core.kernels.backtrace import backtrace_pass
from hmrnn_core.kernels.backward import backward_pass, count_flusher
from hmrnn_core.kernels.emissions import SOURCES
from hmrnn_core.kernels.forward import forward_pass
from hmrnn_core.kernels.jit import Namespace, Value, View, inline
from hmrnn_core.kernels.job import ENTRY, RETURNED, Group, Job, Spec
from hmrnn_core.kernels.workspace import (
    LEAK,
    LOG_SCALE,
    LOG_SCALE_ERROR,
    N_TALLIES,
    WEIGHT,
    Work,
    carver,
)

# Counts are summed in the arithmetic's dtype for about this many terms, which keeps float32's
# rounding ten times below the contract.
TERMS_PER_FLUSH = 4096


def _assemble(spec: Spec, m: Namespace) -> Namespace:
    numbers = arithmetic.build(spec.arithmetic, m, spec.dtype)
    layout = (lanes if spec.shape.layout == "lanes" else rows).layout(spec, m, numbers)
    memory = carver(spec, m)

    @inline
    def link_at(job: Job, group: Group, row: int, plane: int) -> Value:
        segment = layout.each(job.segments, group.first, row)
        return (segment + plane * job.n_segments) * layout.states(job)

    source = SOURCES[spec.source](spec, m, numbers, layout)
    members = {"m": m, "numbers": numbers, "layout": layout, "source": source}
    return Namespace(link_at, memory.carve, memory.pitch, **members)


def _bookends(spec: Spec, parts: Namespace) -> Namespace:
    """What is done to a group before and after its steps."""
    m, numbers, layout, pitch, link_at = (
        parts.m,
        parts.numbers,
        parts.layout,
        parts.pitch,
        parts.link_at,
    )
    linked, counts = spec.linked, spec.call == "counts"
    returns = linked and spec.remembers
    by_spread = spec.call in ("score", "filter") and spec.arithmetic == "scaled"
    cell_size = spec.shape.span * spec.parts
    real = np.dtype(spec.dtype).type
    nought = real(0)
    floors = arithmetic.FLOORS_PER_ENTRY * arithmetic.FLOOR[spec.dtype]
    leak_limit = arithmetic.TOLERATED_WEIGHT[spec.dtype] / floors

    @inline
    def enter(job: Job, work: Work, group: Group) -> None:
        for row in range(layout.rows(group)):
            for j in range(layout.cells(job)):
                at, before = row * pitch(job.n_cells) + j, numbers.zero()
                numbers.store(work.message, at, before)
                numbers.store(work.pulled, at, before)
                if linked:
                    continues = layout.each(job.opens, group.first, row) == 0
                    entry = link_at(job, group, row, ENTRY)
                    before = layout.read(job, job.links, entry, j, continues, nought)
                numbers.store(work.filtered, at, before)
            numbers.store(work.mass, row, numbers.zero())
            numbers.store(work.closing, row, numbers.zero())
            for tally in range(N_TALLIES):
                m.store(work.tallies, row * N_TALLIES + tally, m.real(nought))
            if counts:
                segment = layout.each(job.segments, group.first, row)
                weight = layout.fetch(job.weights, segment, 0) if job.weighted else m.real(1)
                m.store(work.tallies, row * N_TALLIES + WEIGHT, weight)

    @inline
    def turn_round(work: Work, group: Group) -> None:
        """An impossible sequence gets the message 0, and so no counts."""
        for row in range(layout.rows(group)):
            closing = numbers.load(work.closing if linked else work.mass, row)
            numbers.store(work.closing, row, numbers.reciprocal(closing))

    @inline
    def leave(job: Job, work: Work, group: Group) -> None:
        k = layout.states(job)
        constants = tables.constants_at(k, layout.cells(job), job.n_codes, cell_size)
        for row in range(layout.rows(group)):
            at, length = row * N_TALLIES, layout.each(job.lengths, group.first, row)
            opens = m.wide(layout.each(job.opens, group.first, row))
            score = m.wide(m.load(work.tallies, at + LOG_SCALE))
            score += opens * job.tables[constants + tables.INITIAL_SHIFT]
            score += (m.wide(length) - opens) * job.tables[constants + tables.TRANSITION_SHIFT]
            error = m.load(work.tallies, at + LOG_SCALE_ERROR)
            score += m.wide(numbers.log(numbers.load(work.mass, row)) - error)
            leak = m.wide(layout.total(m.load(work.tallies, at + LEAK)))
            if by_spread:  # no message can exceed the spread of the transition matrix
                leak = leak * (k * job.tables[constants + tables.SPREAD])
            certain = ((leak <= leak_limit) & (score < np.inf)) | (score == -np.inf)
            segment = layout.each(job.segments, group.first, row)
            layout.post(job.scores, segment, length > 0, m.where(certain, score, np.nan))
            if returns:
                for j in range(layout.cells(job)):
                    message = m.load(work.message, row * pitch(job.n_cells) + j)
                    layout.write(
                        job, job.links, link_at(job, group, row, RETURNED), j, length > 0, message
                    )

    return Namespace(enter, turn_round, leave)


def build(spec: Spec, m: Namespace) -> Any:
    """The function `sweep(job, task, near, far, registers)` for machine `m`.

    The last three are the task's memory, as sized in workspace.py.
    """
    parts = _assemble(spec, m)
    numbers, layout, source, pitch, carve = (
        parts.numbers,
        parts.layout,
        parts.source,
        parts.pitch,
        parts.carve,
    )
    ends, forward, flush = (
        _bookends(spec, parts),
        forward_pass(spec, parts),
        count_flusher(spec, parts),
    )
    traces = spec.call == "viterbi"
    backward = (backtrace_pass if traces else backward_pass)(spec, parts)
    remembers, counts = spec.remembers, spec.call == "counts"
    slots, most_rows, span = spec.shape.slots, spec.shape.rows, spec.shape.span
    n_parts = spec.parts

    @inline
    def clear(view: View, n_cells: int) -> None:
        for cell in range(n_cells):
            numbers.store(view, cell, numbers.zero())

    @inline
    def copy(source: View, start: int, target: View, place: int, n_cells: int) -> None:
        for cell in range(n_cells):
            numbers.store(target, place + cell, numbers.load(source, start + cell))

    @inline
    def sweep(job: Job, task: int, near: View, far: View, registers: View) -> None:
        n_cells, stride = layout.cells(job), pitch(job.n_cells)
        work = carve(near, far, registers, n_cells, job.n_codes, job.window)
        clear(work.filtered, most_rows * stride)  # products also read the rows that no one uses
        clear(work.pulled, most_rows * stride)
        if counts:
            clear(work.starts, n_cells)
            for j in range(n_cells):
                clear(m.onward(work.pairs, j * n_cells * span * n_parts), n_cells * span)
        source.prepare(job, work)
        totals, terms, last = task * job.partial_size, 0, job.tasks[task + 1] - 1
        for g in range(job.tasks[task], last + 1):
            fields = job.groups
            group = Group(
                g * slots, fields[4 * g], fields[4 * g + 1], fields[4 * g + 2], fields[4 * g + 3]
            )
            ends.enter(job, work, group)
            if not remembers:
                forward(job, work, group, 0, group.longest, True)
            else:
                # Forward through the windows, then back through them, each after its own forward.
                tile, top = layout.rows(group) * stride, (group.longest - 1) // job.window
                for turn in range(2 * top + 1):
                    window = top - abs(top - turn)
                    if turn < top:
                        copy(work.filtered, 0, work.checkpoints, window * tile, tile)
                    elif turn > top:
                        copy(work.checkpoints, window * tile, work.filtered, 0, tile)
                    copy(work.filtered, 0, work.history, 0, tile)
                    start = window * job.window
                    stop = min(start + job.window, group.longest)
                    forward(job, work, group, start, stop, turn <= top)
                    if turn < top:
                        continue
                    if not traces and turn == top:
                        ends.turn_round(work, group)
                    backward(job, work, group, start, stop, totals)
                    terms += (stop - start) * layout.rows(group)
                    if counts and (terms >= TERMS_PER_FLUSH or (g == last and window == 0)):
                        flush(job, work, totals)
                        terms = 0
            ends.leave(job, work, group)

    return sweep
