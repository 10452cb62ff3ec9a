"""The recurrence: equations 2 to 5, rescaled at every step.

An exact scale is applied after the next step's product, so that neither waits for the other.
"""

from typing import Any

import numpy as np

from hmrnn_core.kernels.bookkeeping import floors, tallier, tracker
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, inline
from hmrnn_core.kernels.job import EXIT, REACHED, Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import LEAK, N_TALLIES, Work, keeps_emissions


def forward_pass(spec: Spec, kit: Kit, chain: Namespace, source: Namespace) -> Any:
    """The function that advances `work.filtered` over a window of steps."""
    m, numbers, layout = kit
    remembers, keeps, linked = spec.remembers, keeps_emissions(spec), spec.linked
    reports, forecasts = spec.call in ("filter", "track"), spec.call == "filter_gradient"
    tracks = spec.call in ("track", "last", "filter_gradient") and spec.arithmetic == "scaled"
    logs_last, logs_all = spec.call == "last", spec.call == "logs"
    shown = numbers.log if logs_last or logs_all else numbers.plain
    rounds = spec.arithmetic == "max_plus"  # a huge log would swallow the next transitions
    tally, find_floor, keeps_clear = tallier(spec, m), floors(spec, kit), spec.keeps_clear
    always, span = np.dtype(spec.dtype).type(np.inf), spec.shape.span
    track, nought = tracker(spec, kit, source), np.dtype(spec.dtype).type(0)

    @inline
    def report(job: Job, work: Work, out: Pointer, row: Any, at: Value, active: Value) -> None:
        """Write a row out, normalised."""
        tile, first = row
        share = numbers.reciprocal(layout.row_sum(job, tile, first))
        for j in range(layout.cells(job)):
            m.store(work.staged, j, shown(numbers.mul(numbers.load(tile, first + j), share)))
        layout.unstage(job, work, out, at, active)
        layout.ask_for(job, out, at + 2 * layout.states(job), span)

    @inline
    def end(job: Job, work: Work, group: Group, row: int, ending: Value, mass: Number) -> None:
        """Keep what the sequences whose last step this is need later. Their lanes run on idly."""
        numbers.store(work.mass, row, numbers.select(ending, mass, numbers.load(work.mass, row)))
        if linked:
            leave = layout.link_at(job, group, row, EXIT)
            reached = layout.link_at(job, group, row, REACHED)
            mass = numbers.zero()
            for j in range(layout.cells(job)):
                h3 = numbers.load(work.filtered, row * layout.pitch(job) + j)
                h3 = numbers.mul(h3, numbers.load(work.pending, row))
                layout.write(job, job.links, reached, j, ending, h3)
                mass = numbers.fma(h3, layout.read(job, job.links, leave, j, ending, nought), mass)
            closing = numbers.select(ending, layout.across(mass), numbers.load(work.closing, row))
            numbers.store(work.closing, row, closing)

    @inline
    def settle(job: Job, work: Work, row: int) -> None:
        """Apply the pending scale."""
        for j in range(layout.cells(job)):
            at, scale = row * layout.pitch(job) + j, numbers.load(work.pending, row)
            numbers.store(work.filtered, at, numbers.mul(numbers.load(work.filtered, at), scale))
        numbers.store(work.pending, row, numbers.one())

    @inline
    def forward(job: Job, work: Work, group: Group, start: int, stop: int, fresh: bool) -> None:
        n_rows, n_cells, stride = layout.rows(group), layout.cells(job), layout.pitch(job)
        floor, clear = find_floor(job)
        for row in range(n_rows):
            numbers.store(work.pending, row, numbers.one())
        for t in range(start, stop):
            chain_shift = m.real(nought)
            if linked or t > 0:
                chain_shift = chain.load(job, work, group, t)
                living = layout.living(job, group, t)
                chain.advance(job, work, living, work.filtered, work.predicted)
                for row in range(living, n_rows):
                    layout.clear(job, work.predicted, row * stride)
                if tracks and fresh:
                    chain.advance(job, work, living, work.pulled, work.message)
            for row in range(n_rows):
                if t == 0:
                    chain_shift = chain.begin(job, work, group, row)
                first, past = row * stride, (t - start) * n_rows + row
                handle, shift = source.observe(job, work, group, row, t)
                source.foresee(job, group, row, t + 1, -1)
                total, pending = numbers.zero(), numbers.load(work.pending, row)
                lowest = m.real(always)
                for j in range(n_cells):
                    unscaled = numbers.load(work.predicted, first + j)
                    h1 = numbers.mul(unscaled, pending)
                    emitted = source.emitted(job, work, handle, j)
                    h3 = numbers.block(h1, emitted)
                    carried = numbers.carry(h3, h1, emitted, unscaled, floor)
                    numbers.store(work.filtered, first + j, carried)
                    total = numbers.add(total, carried) if j else carried
                    if keeps_clear and not linked:
                        lowest = m.where(carried > nought, m.minimum(unscaled, lowest), lowest)
                    if remembers:
                        numbers.store(work.posterior, j, h3)
                    if tracks:
                        numbers.store(work.predicted, first + j, h1)
                    if forecasts:
                        numbers.store(work.forecasts, past * stride + j, h1)
                    if keeps:
                        numbers.store(work.kept, past * stride + j, emitted)
                total = layout.across(total)
                scale, log_scale = numbers.rescale(total)
                numbers.store(work.pending, row, scale)
                if rounds:
                    settle(job, work, row)
                if remembers:
                    for j in range(n_cells):
                        h3 = numbers.mul(numbers.load(work.posterior, j), scale)
                        numbers.store(work.history, (past + n_rows) * stride + j, h3)
                    numbers.store(work.scales, past, scale)
                if not fresh:
                    continue
                length = layout.length(job, group, row)
                active = length > t
                tally(work, row, active, log_scale, (shift, chain_shift))
                if keeps_clear:
                    lowest = m.minimum(lowest, total) if t else total
                    leak = m.load(work.tallies, row * N_TALLIES + LEAK)
                    leak = m.where((lowest < clear) & active, always, leak)
                    m.store(work.tallies, row * N_TALLIES + LEAK, leak)
                if t + 1 >= group.shortest:
                    end(job, work, group, row, length == t + 1, numbers.mul(total, scale))
                if tracks:  # before any report, which overwrites the staged emissions
                    track(job, work, row, active, handle, scale)
                if logs_last and t + 1 >= group.shortest:
                    at = layout.segment(job, group, row) * layout.states(job)
                    report(job, work, job.results, (work.filtered, first), at, length == t + 1)
                if reports or logs_all:
                    at = layout.step(job, group, row, t) * layout.states(job)
                    report(job, work, job.results, (work.filtered, first), at, active)
                    if reports and not job.filtered_only:
                        report(job, work, job.predictions, (work.predicted, first), at, active)
        for row in range(n_rows):
            settle(job, work, row)

    return forward
