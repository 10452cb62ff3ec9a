"""One task of a job: forward and back over each of its groups, and the verdict on each segment."""

from typing import Any

import numpy as np

from hmrnn_core.kernels import arithmetic, shared_chain, varying_chain
from hmrnn_core.kernels.backtrace import backtrace_pass
from hmrnn_core.kernels.backward import backward_pass
from hmrnn_core.kernels.emissions import SOURCES
from hmrnn_core.kernels.extended import DEEPEST_FALL
from hmrnn_core.kernels.forward import forward_pass
from hmrnn_core.kernels.jit import Namespace, Value, View, inline
from hmrnn_core.kernels.job import ENTRY, RETURNED, Group, Job, Spec
from hmrnn_core.kernels.kit import Kit, assemble
from hmrnn_core.kernels.workspace import (
    LEAK,
    N_TALLIES,
    SCALED,
    SHIFTED,
    WEIGHT,
    Work,
    carver,
)

# Counts are summed in the arithmetic's dtype for about this many terms, which keeps float32's
# rounding well below the contract.
TERMS_PER_FLUSH = 4096
# A huge positive log that no likely path takes is shifted out, and then cancelled by the scales.
# A score has lost its accuracy if the shifts are this many times its size plus its steps.
MOST_CANCELLED = {"float64": 1e5, "float32": 1e10}


def _bookends(spec: Spec, kit: Kit, chain: Namespace) -> Namespace:
    """What is done to a group before its steps, at its turn, and after them."""
    m, numbers, layout = kit
    linked, counts, tangent, traces = spec.linked, spec.counts, spec.tangent, spec.call == "viterbi"
    returns = linked and spec.remembers and not traces
    exact, fed = spec.arithmetic == "extended", spec.call == "filter_gradient"
    nought = np.dtype(spec.dtype).type(0)
    leak_limit = arithmetic.count_tolerated(spec.dtype)
    if exact:  # every lane has counted the fall
        leak_limit = DEEPEST_FALL * m.width
    # All rows of a transfer matrix have the same shifts, which could swamp what tells them apart.
    adds_shifts = spec.call != "transfer"
    may_cancel = adds_shifts and spec.arithmetic != "scaled" and not tangent
    without_a_path = 0.0 if exact else np.nan  # a tangent's score; see `arithmetic.LOG_OF_NOTHING`
    most_cancelled = MOST_CANCELLED[spec.io_dtype]

    @inline
    def enter(job: Job, work: Work, group: Group) -> None:
        for row in range(layout.rows(group)):
            for j in range(layout.cells(job)):
                at, before = row * layout.pitch(job) + j, numbers.zero()
                numbers.store(work.message, at, before)
                numbers.store(work.pulled, at, before)
                if linked:
                    entry = layout.link_at(job, group, row, ENTRY)
                    continues = layout.opens(job, group, row) == 0
                    before = layout.read(job, job.links, entry, j, continues, nought)
                numbers.store(work.filtered, at, before)
            numbers.store(work.mass, row, numbers.zero())
            numbers.store(work.closing, row, numbers.zero())
            for tally in range(N_TALLIES):
                m.store(work.tallies, row * N_TALLIES + tally, m.real(nought))
            if counts:
                weight = m.real(1)
                if job.weighted:
                    weight = layout.fetch(job.weights, layout.segment(job, group, row), 0)
                m.store(work.tallies, row * N_TALLIES + WEIGHT, weight)
        chain.enter(job, work, group)

    @inline
    def turn_round(job: Job, work: Work, group: Group) -> None:
        """An impossible or skipped sequence gets the message 0, and so no counts."""
        for row in range(layout.rows(group)):
            closing = numbers.reciprocal(numbers.load(work.closing if linked else work.mass, row))
            if counts and not exact and job.again:
                score = layout.fetch(job.scores, layout.segment(job, group, row), 0)
                closing = numbers.select(score == score, closing, numbers.zero())
            numbers.store(work.closing, row, closing)
        if fed:  # tracking has used it
            layout.clear(job, work.message, 0)

    @inline
    def total(work: Work, at: int) -> Value:
        return m.wide(m.load(work.tallies, at)) + m.wide(m.load(work.tallies, at + 1))

    @inline
    def judge(job: Job, work: Work, group: Group, row: int) -> None:
        at = row * N_TALLIES
        mass = numbers.load(work.closing if linked and traces else work.mass, row)
        shifts = total(work, at + SHIFTED) + chain.log_scale(job, group, row)
        score = m.fma(total(work, at + SCALED), numbers.unit, m.wide(numbers.log(mass)))
        if adds_shifts:
            score += shifts
        if tangent:
            score = m.where(numbers.size(mass) > nought, score, without_a_path)
        leak = m.wide(layout.total(m.load(work.tallies, at + LEAK)))
        certain = ((leak <= leak_limit) & (score < np.inf)) | (score == -np.inf)
        length = layout.length(job, group, row)
        if may_cancel:
            certain = certain & (shifts <= most_cancelled * (m.absolute(score) + m.wide(length)))
        segment = layout.segment(job, group, row)
        layout.post(job.scores, segment, length > 0, m.where(certain, score, np.nan))

    @inline
    def leave(job: Job, work: Work, group: Group) -> None:
        chain.leave(job, work, group)
        for row in range(layout.rows(group)):
            if exact or not job.again:
                judge(job, work, group, row)
            if returns:
                at, active = (
                    layout.link_at(job, group, row, RETURNED),
                    layout.length(job, group, row) > 0,
                )
                for j in range(layout.cells(job)):
                    message = m.load(work.message, row * layout.pitch(job) + j)
                    layout.write(job, job.links, at, j, active, message)

    return Namespace(enter, turn_round, leave)


def build(spec: Spec, m: Namespace) -> Any:
    """The function `sweep(job, task, memory)` for machine `m`: see `workspace.carver`."""
    kit = assemble(spec, m)
    _, numbers, layout = kit
    chain = (shared_chain if spec.chain == "shared" else varying_chain).chain(spec, kit)
    source, traces = SOURCES[spec.source](spec, kit), spec.call == "viterbi"
    forward = forward_pass(spec, kit, chain, source)
    backward = (backtrace_pass if traces else backward_pass)(spec, kit, chain, source)
    ends, carve = _bookends(spec, kit, chain), carver(spec, m).carve
    remembers, counts, exact = spec.remembers, spec.counts, spec.arithmetic == "extended"
    slots, most_rows, span, width = spec.shape.slots, spec.shape.rows, spec.shape.span, m.width
    most_terms = 0 if exact else TERMS_PER_FLUSH  # an exact sweep may skip its last group

    @inline
    def copy(job: Job, group: Group, source: View, start: int, target: View, place: int) -> None:
        """Copy a tile."""
        for cell in range(layout.rows(group) * layout.pitch(job)):
            numbers.store(target, place + cell, numbers.load(source, start + cell))

    @inline
    def sweep(job: Job, task: int, memory: tuple[View, ...]) -> None:
        n_cells, stride, totals = layout.cells(job), layout.pitch(job), task * job.partial_size
        work = carve(memory, n_cells, job.window)
        for cell in range(job.partial_size // width):
            m.store(m.view_of(job.partial, totals), cell, m.wide(0))
        m.sync()
        for row in range(most_rows):  # products also read rows that are unused
            layout.clear(job, work.filtered, row * stride)
            layout.clear(job, work.pulled, row * stride)
        chain.prepare(job, work)
        source.prepare(job, work)
        terms, last = 0, job.tasks[task + 1] - 1
        for g in range(job.tasks[task], last + 1):
            fields, at = job.groups, 4 * g
            group = Group(g * slots, fields[at], fields[at + 1], fields[at + 2], fields[at + 3])
            if exact and job.again:
                score = job.scores[layout.segment(job, group, 0)]
                if score == score:
                    continue
                m.sync()  # every lane has read the score before one replaces it
            ends.enter(job, work, group)
            if not remembers:
                forward(job, work, group, 0, group.longest, True)
            else:
                # Forward through the windows, then back through them, each after its own forward.
                tile = layout.rows(group) * stride
                top = (group.longest - 1) // job.window if group.longest > job.window else 0
                for turn in range(2 * top + 1):
                    window = top - abs(top - turn)
                    if turn < top:
                        copy(job, group, work.filtered, 0, work.checkpoints, window * tile)
                    elif turn > top:
                        copy(job, group, work.checkpoints, window * tile, work.filtered, 0)
                    copy(job, group, work.filtered, 0, work.history, 0)
                    start = window * job.window
                    stop = min(start + job.window, group.longest)
                    forward(job, work, group, start, stop, turn <= top)
                    if turn < top:
                        continue
                    if not traces and turn == top:
                        ends.turn_round(job, work, group)
                    backward(job, work, group, start, stop, totals)
                    terms += (stop - start) * layout.rows(group)
                    if counts and (terms >= most_terms or (g == last and window == 0)):
                        chain.flush(job, work, totals)
                        source.flush(job, work, totals + (1 + layout.states(job)) * n_cells * span)
                        terms = 0
            ends.leave(job, work, group)

    return sweep
