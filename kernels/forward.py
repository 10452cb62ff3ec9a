"""The recurrence: equations 2 to 5, rescaled at every step.

A step's scale is applied after the next step's product, so that neither waits for the other.
"""

from typing import Any

import numpy as np

from hmrnn_core.kernels.arithmetic import FLOOR
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, inline
from hmrnn_core.kernels.job import EXIT, REACHED, Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import (
    LEAK,
    N_TALLIES,
    SCALED,
    SHIFTED,
    Work,
    keeps_emissions,
)


def _tracker(spec: Spec, kit: Kit, source: Namespace) -> Any:
    m, numbers, layout = kit
    real = np.dtype(spec.dtype).type
    nought, floor, per_floor = real(0), real(FLOOR[spec.dtype]), real(1 / FLOOR[spec.dtype])

    @inline
    def track(job: Job, work: Work, row: int, active: Value, handle: Any, scale: Number) -> None:
        """Send what the floors added through the same step, to bound the error of both states.

        `work.message` has the error of `predicted`, and `work.pulled` gets that of `filtered`.
        """
        first = row * layout.pitch(job)
        share = numbers.size(numbers.reciprocal(layout.row_sum(job, work.predicted, first)))
        leak = m.real(nought)
        for j in range(layout.cells(job)):
            alive = numbers.size(numbers.load(work.filtered, first + j)) > nought
            added = numbers.lift(m.where(alive, m.real(floor), nought))
            before = numbers.load(work.message, first + j)
            after = numbers.fma(before, source.emitted(job, work, handle, j), added)
            after = numbers.mul(after, scale)
            numbers.store(work.pulled, first + j, after)
            leak += m.fma(numbers.size(before) + floor, share, numbers.size(after))
        at = row * N_TALLIES + LEAK
        leak = m.where(active, leak * per_floor, nought)
        m.store(work.tallies, at, m.maximum(leak, m.load(work.tallies, at)))

    return track


def _tallier(spec: Spec, m: Namespace) -> Any:
    varies, bounds, tangent = spec.chain != "shared", spec.bounded_by_spread, spec.tangent
    whole_scales = spec.arithmetic != "max_plus" and not tangent
    whole_shifts = spec.source != "density" and spec.dtype == "float64"
    falls = spec.arithmetic == "extended" and spec.call not in ("score", "certify") and not tangent
    nought = np.dtype(spec.dtype).type(0)

    @inline
    def add(work: Work, at: int, term: Value, whole: bool) -> None:
        """Whole numbers add without rounding. For others, keep the error by Knuth's two-sum."""
        before = m.load(work.tallies, at)
        after = before + term
        m.store(work.tallies, at, after)
        if not whole:
            added = after - before
            error = (before - (after - added)) + (term - added)
            m.store(work.tallies, at + 1, m.load(work.tallies, at + 1) + error)

    @inline
    def tally(work: Work, row: int, active: Value, scaling: Any, shifts: Any) -> None:
        """Equation 5, a step at a time."""
        at, (scale, log_scale) = row * N_TALLIES, scaling
        log_scale = m.where(active, log_scale, nought)
        add(work, at + SCALED, log_scale, whole_scales)
        if not tangent:
            add(work, at + SHIFTED, m.where(active, shifts[0], nought), whole_shifts)
            if varies:
                add(work, at + SHIFTED, m.where(active, shifts[1], nought), False)
        if bounds:
            add(work, at + LEAK, m.where(active, scale, nought), True)
        if falls:
            add(work, at + LEAK, m.absolute(log_scale), True)

    return tally


def forward_pass(spec: Spec, kit: Kit, chain: Namespace, source: Namespace) -> Any:
    """The function that advances `work.filtered` over a window of steps."""
    m, numbers, layout = kit
    remembers, keeps, linked = spec.remembers, keeps_emissions(spec), spec.linked
    reports, forecasts = spec.call in ("filter", "track"), spec.call == "filter_gradient"
    tracks = spec.call in ("track", "last", "filter_gradient") and spec.arithmetic == "scaled"
    logs_last, logs_all = spec.call == "last", spec.call == "logs"
    shown = numbers.log if logs_last or logs_all else numbers.plain
    tally = _tallier(spec, m)
    track, nought = _tracker(spec, kit, source), np.dtype(spec.dtype).type(0)

    @inline
    def report(job: Job, work: Work, out: Pointer, row: Any, at: Value, active: Value) -> None:
        """Write a row out, normalised."""
        tile, first = row
        share = numbers.reciprocal(layout.row_sum(job, tile, first))
        for j in range(layout.cells(job)):
            m.store(work.staged, j, shown(numbers.mul(numbers.load(tile, first + j), share)))
        layout.unstage(job, work, out, at, active)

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
    def forward(job: Job, work: Work, group: Group, start: int, stop: int, fresh: bool) -> None:
        n_rows, n_cells, stride = layout.rows(group), layout.cells(job), layout.pitch(job)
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
                total, pending = numbers.zero(), numbers.load(work.pending, row)
                for j in range(n_cells):
                    unscaled = numbers.load(work.predicted, first + j)
                    h1 = numbers.mul(unscaled, pending)
                    emitted = source.emitted(job, work, handle, j)
                    h3 = numbers.block(h1, emitted)
                    carried = numbers.carry(h3, h1, emitted, unscaled)
                    numbers.store(work.filtered, first + j, carried)
                    total = numbers.add(total, carried) if j else carried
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
                if remembers:
                    for j in range(n_cells):
                        h3 = numbers.mul(numbers.load(work.posterior, j), scale)
                        numbers.store(work.history, (past + n_rows) * stride + j, h3)
                    numbers.store(work.scales, past, scale)
                if not fresh:
                    continue
                length = layout.length(job, group, row)
                active = length > t
                tally(work, row, active, (scale, log_scale), (shift, chain_shift))
                if t + 1 >= group.shortest:
                    end(job, work, group, row, length == t + 1, numbers.mul(total, scale))
                    if logs_last:
                        at = layout.segment(job, group, row) * layout.states(job)
                        report(job, work, job.results, (work.filtered, first), at, length == t + 1)
                if tracks:
                    track(job, work, row, active, handle, scale)
                if reports or logs_all:
                    at = layout.step(job, group, row, t) * layout.states(job)
                    if reports:
                        report(job, work, job.predictions, (work.predicted, first), at, active)
                    report(job, work, job.results, (work.filtered, first), at, active)
        for row in range(n_rows):
            for j in range(n_cells):
                h3 = numbers.load(work.filtered, row * stride + j)
                h3 = numbers.mul(h3, numbers.load(work.pending, row))
                numbers.store(work.filtered, row * stride + j, h3)

    return forward
