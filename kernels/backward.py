"""The hand-derived gradient of the log-likelihood, which is also Baum-Welch's E-step.

With `message` the derivative of the log-likelihood by `filtered`, a step back is

    posterior[t] = filtered[t] * message[t]            the gradient for log(emitted[t])
    pulled[t] = message[t] * scale[t] * emitted[t]     back through equations 3 and 4
    message[t - 1] = transition @ pulled[t]            back through equation 2

and the gradient for log(transition) is transition * (the sum of filtered[t - 1] x pulled[t]).
"""

from typing import Any

import numpy as np

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, Value, inline
from hmrnn_core.kernels.job import EXIT, Group, Job, Spec
from hmrnn_core.kernels.workspace import (
    LEAK,
    N_TALLIES,
    WEIGHT,
    Work,
    keeps_emissions,
    pair_depth,
)


def backward_pass(spec: Spec, parts: Namespace) -> Any:
    """The function that takes `work.message` back over the window that is in `work.history`."""
    m, numbers, layout, source, pitch = (
        parts.m,
        parts.numbers,
        parts.layout,
        parts.source,
        parts.pitch,
    )
    link_at = parts.link_at
    keeps, linked, depth = keeps_emissions(spec), spec.linked, pair_depth(spec)
    counts, certifies = spec.call == "counts", spec.arithmetic == "scaled"
    reports = spec.call == "smooth" or (counts and spec.source == "density")
    reports_pairs = spec.call == "pairs"
    span, nought = spec.shape.span, np.dtype(spec.dtype).type(0)

    @inline
    def begin(job: Job, work: Work, group: Group, row: int, ending: Value) -> None:
        """Start the message of the sequences whose last step this is. Until now it was 0."""
        for j in range(layout.cells(job)):
            at, last = row * pitch(job.n_cells) + j, numbers.load(work.closing, row)
            if linked:
                leave = link_at(job, group, row, EXIT)
                last = last * layout.read(job, job.links, leave, j, ending, nought)
            numbers.store(
                work.message, at, numbers.select(ending, last, numbers.load(work.message, at))
            )

    @inline
    def count_start(job: Job, work: Work, group: Group, row: int) -> None:
        opens = layout.each(job.opens, group.first, row) > 0
        for j in range(layout.cells(job)):
            before = numbers.load(work.starts, j)
            after = numbers.add(before, numbers.load(work.posterior, j))
            numbers.store(work.starts, j, numbers.select(opens, after, before) if linked else after)

    @inline
    def report_pairs(job: Job, work: Work, group: Group, row: int, t: int, past: int) -> None:
        k, stride = layout.states(job), pitch(job.n_cells)
        moved = layout.each(job.opens, group.first, row) <= t
        active = moved & (layout.each(job.lengths, group.first, row) > t)
        at = (layout.each(job.origins, group.first, row) + (t - 1)) * (k * k)
        for i in range(k):
            before = layout.pick(work.history, past * stride, i)
            for j in range(layout.cells(job)):
                move = layout.parameter(job, tables.moves_at(k, layout.cells(job)) + j * k + i)
                after = numbers.mul(move, numbers.load(work.pulled, row * stride + j))
                pair = numbers.plain(numbers.mul(before, after))
                layout.write(job, job.results, at + i * k, j, active, pair)

    @inline
    def backward(job: Job, work: Work, group: Group, start: int, stop: int, totals: int) -> None:
        n_rows, n_cells, stride = layout.rows(group), layout.cells(job), pitch(job.n_cells)
        symbol_totals = totals + (1 + layout.states(job)) * n_cells * span
        moves = tables.backward_at(layout.states(job), n_cells)
        for t in range(stop - 1, start - 1, -1):
            turn = (t - start) & (depth - 1)
            for row in range(n_rows):
                first, past = row * stride, (t - start) * n_rows + row
                length = layout.each(job.lengths, group.first, row)
                if t + 1 >= group.shortest:
                    begin(job, work, group, row, length == t + 1)
                handle = source.observe(job, work, group, row, t)[0]
                scale = numbers.load(work.scales, past)
                weight = numbers.lift(m.load(work.tallies, row * N_TALLIES + WEIGHT))
                leak = m.load(work.tallies, row * N_TALLIES + LEAK)
                for j in range(n_cells):
                    message = numbers.load(work.message, first + j)
                    filtered = numbers.load(work.history, (past + n_rows) * stride + j)
                    posterior = numbers.mul(filtered, message)
                    if keeps:
                        emitted = numbers.load(work.kept, past * stride + j)
                    else:
                        emitted = source.emitted(job, work, handle, j)
                    by_h3 = numbers.mul(message, scale)
                    pulled = numbers.tidy(numbers.mul(by_h3, emitted))
                    numbers.store(work.pulled, first + j, pulled)
                    if certifies:
                        leak = leak + by_h3
                    if counts:
                        numbers.store(work.posterior, j, numbers.mul(posterior, weight))
                        at = (turn * n_rows + row) * stride + j
                        numbers.store(work.recent, at, numbers.mul(pulled, weight))
                    if reports:
                        place = (layout.each(job.origins, group.first, row) + t) * layout.states(
                            job
                        )
                        layout.write(
                            job, job.results, place, j, length > t, numbers.plain(posterior)
                        )
                m.store(work.tallies, row * N_TALLIES + LEAK, leak)
                if counts:
                    source.count(job, work, symbol_totals, handle)
                    if t == 0:
                        count_start(job, work, group, row)
                if reports_pairs:
                    report_pairs(job, work, group, row, t, past)
            if linked or t > 0:
                layout.product(job, work, n_rows, moves, work.pulled, work.message)
            if counts and turn == 0:
                layout.pair_up(job, work, (t - start) * n_rows, min(depth, stop - t) * n_rows)

    return backward


def count_flusher(spec: Spec, parts: Namespace) -> Any:
    """The function that moves the counts summed so far into a task's float64 totals."""
    numbers, layout, source, span = parts.numbers, parts.layout, parts.source, spec.shape.span

    @inline
    def flush(job: Job, work: Work, totals: int) -> None:
        k, n_cells = layout.states(job), layout.cells(job)
        size = n_cells * span
        for j in range(n_cells):
            layout.add_all(job.partial, totals, j, numbers.plain(numbers.load(work.starts, j)))
            numbers.store(work.starts, j, numbers.zero())
            for i in range(k):
                move = layout.parameter(job, tables.moves_at(k, n_cells) + j * k + i)
                count = numbers.plain(numbers.mul(move, numbers.load(work.pairs, j * size + i)))
                layout.add_all(job.partial, totals + (1 + i) * size, j, count)
                numbers.store(work.pairs, j * size + i, numbers.zero())
        source.flush(job, work, totals + (1 + k) * size)

    return flush
