"""The recurrence: equations 2 to 5, rescaled at every step."""

from typing import Any

import numpy as np

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.arithmetic import FLOOR
from hmrnn_core.kernels.jit import Namespace, Number, Value, inline
from hmrnn_core.kernels.job import EXIT, REACHED, Group, Job, Spec
from hmrnn_core.kernels.workspace import (
    LEAK,
    LOG_SCALE,
    LOG_SCALE_ERROR,
    N_TALLIES,
    Work,
    keeps_emissions,
)


def forward_pass(spec: Spec, parts: Namespace) -> Any:
    """The function that advances `work.filtered` over a window of steps."""
    m, numbers, layout, source, pitch = (
        parts.m,
        parts.numbers,
        parts.layout,
        parts.source,
        parts.pitch,
    )
    link_at = parts.link_at
    remembers, keeps, linked = spec.remembers, keeps_emissions(spec), spec.linked
    reports = spec.call in ("filter", "track")
    tracks = spec.call == "track" and spec.arithmetic == "scaled"
    bounds = spec.call in ("score", "filter") and spec.arithmetic == "scaled"
    real = np.dtype(spec.dtype).type
    nought, per_floor = real(0), real(1 / FLOOR[spec.dtype])

    @inline
    def begin(job: Job, work: Work, group: Group, row: int) -> None:
        """Equation 2 at step 0: h1 is the initial distribution."""
        opens = layout.each(job.opens, group.first, row) > 0
        for j in range(layout.cells(job)):
            at, h1 = row * pitch(job.n_cells) + j, layout.parameter(job, j)
            if linked:
                h1 = numbers.select(opens, h1, numbers.load(work.predicted, at))
            numbers.store(work.predicted, at, h1)

    @inline
    def tally(work: Work, row: int, active: Value, log_scale: Value, scale: Number) -> None:
        """Equation 5, a step at a time."""
        at = row * N_TALLIES
        before = m.load(work.tallies, at + LOG_SCALE)
        term = m.where(active, log_scale, nought) - m.load(work.tallies, at + LOG_SCALE_ERROR)
        after = before + term
        m.store(work.tallies, at + LOG_SCALE, after)
        m.store(work.tallies, at + LOG_SCALE_ERROR, (after - before) - term)
        if bounds:
            leak = m.load(work.tallies, at + LEAK) + m.where(active, scale, nought)
            m.store(work.tallies, at + LEAK, leak)

    @inline
    def track(job: Job, work: Work, row: int, active: Value, handle: Any, scale: Number) -> None:
        """Send what the floors added through the same step, to bound the error of `filtered`."""
        total = numbers.zero()
        for j in range(layout.cells(job)):
            at = row * pitch(job.n_cells) + j
            added = numbers.floor_where(m.load(work.filtered, at))
            emitted = source.emitted(job, work, handle, j)
            error = m.fma(m.load(work.message, at), emitted, added) * scale
            m.store(work.pulled, at, error)
            total = total + error
        at = row * N_TALLIES + LEAK
        leak = m.where(active, total * per_floor, nought)
        m.store(work.tallies, at, m.maximum(leak, m.load(work.tallies, at)))

    @inline
    def report(job: Job, out: Any, tile: Any, row: int, at: Value, active: Value) -> None:
        """Write a row out, normalised."""
        first, total = row * pitch(job.n_cells), numbers.zero()
        for j in range(layout.cells(job)):
            total = numbers.add(total, numbers.load(tile, first + j))
        share = numbers.reciprocal(layout.across(total))
        for j in range(layout.cells(job)):
            value = numbers.plain(numbers.mul(numbers.load(tile, first + j), share))
            layout.write(job, out, at, j, active, value)

    @inline
    def end(job: Job, work: Work, group: Group, row: int, ending: Value, mass: Number) -> None:
        """Keep what the sequences whose last step this is need later. Their lanes run on idly."""
        numbers.store(work.mass, row, numbers.select(ending, mass, numbers.load(work.mass, row)))
        if linked:
            leave, reached = link_at(job, group, row, EXIT), link_at(job, group, row, REACHED)
            mass = numbers.zero()
            for j in range(layout.cells(job)):
                h3 = numbers.load(work.filtered, row * pitch(job.n_cells) + j)
                layout.write(job, job.links, reached, j, ending, h3)
                mass = numbers.fma(h3, layout.read(job, job.links, leave, j, ending, nought), mass)
            closing = numbers.select(ending, layout.across(mass), numbers.load(work.closing, row))
            numbers.store(work.closing, row, closing)

    @inline
    def forward(job: Job, work: Work, group: Group, start: int, stop: int, fresh: bool) -> None:
        n_rows, n_cells, stride = layout.rows(group), layout.cells(job), pitch(job.n_cells)
        moves = tables.forward_at(n_cells)
        for t in range(start, stop):
            if linked or t > 0:
                layout.product(job, work, n_rows, moves, work.filtered, work.predicted)
            if tracks:
                layout.product(job, work, n_rows, moves, work.pulled, work.message)
            for row in range(n_rows):
                if t == 0:
                    begin(job, work, group, row)
                first, past = row * stride, (t - start) * n_rows + row
                handle, shift = source.observe(job, work, group, row, t)
                total = numbers.zero()
                for j in range(n_cells):
                    emitted = source.emitted(job, work, handle, j)
                    h1 = numbers.load(work.predicted, first + j)
                    h3 = numbers.block(h1, emitted)
                    carried = numbers.carry(h3, h1, emitted)
                    numbers.store(work.filtered, first + j, carried)
                    total = numbers.add(total, carried) if j else carried
                    if remembers:
                        numbers.store(work.posterior, j, h3)
                    if keeps:
                        numbers.store(work.kept, past * stride + j, emitted)
                total = layout.across(total)
                scale, log_scale = numbers.rescale(total)
                for j in range(n_cells):
                    carried = numbers.mul(numbers.load(work.filtered, first + j), scale)
                    numbers.store(work.filtered, first + j, carried)
                    if remembers:
                        h3 = numbers.mul(numbers.load(work.posterior, j), scale)
                        numbers.store(work.history, (past + n_rows) * stride + j, h3)
                if remembers:
                    numbers.store(work.scales, past, scale)
                if fresh:
                    length = layout.each(job.lengths, group.first, row)
                    active = length > t
                    tally(work, row, active, log_scale + shift, scale)
                    if t + 1 >= group.shortest:
                        end(job, work, group, row, length == t + 1, numbers.mul(total, scale))
                    if tracks:
                        track(job, work, row, active, handle, scale)
                    if reports:
                        at = (layout.each(job.origins, group.first, row) + t) * layout.states(job)
                        report(job, job.predictions, work.predicted, row, at, active)
                        report(job, job.results, work.filtered, row, at, active)

    return forward
