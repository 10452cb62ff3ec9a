"""A chain that differs between sequences or steps, read from the caller's logs as it is needed.

Its tiles have one row. shared_chain.py says what each function is for.
"""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Number, Value, View, inline, nothing
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import MOVE_SHIFT, WEIGHT, Work


def chain(spec: Spec, kit: Kit) -> Namespace:
    """The chain in `job.initial` and `job.moves`."""
    m, numbers, layout = kit
    steady, summed = spec.chain == "by_sequence", spec.chain == "by_step"
    counts, span = spec.counts, spec.shape.span
    weighs = spec.call == "counts"  # the filter's gradient has its weight in the message
    never = np.dtype(spec.dtype).type(-np.inf)

    @inline
    def moves_at(job: Job, group: Group, t: int) -> Value:
        """Where the transitions into step t are."""
        step = 0 if steady else (t - 1) * layout.states(job) * layout.states(job)
        return layout.segment(job, group, 0) * job.moves_stride + step

    @inline
    def fill(job: Job, work: Work, group: Group, t: int) -> None:
        k, at, active = (
            layout.states(job),
            moves_at(job, group, t),
            layout.length(job, group, 0) > t,
        )
        peak = m.real(never)
        for i in range(k):
            peak = m.maximum(layout.peak_of_logs(job, work, job.moves, at + i * k, active), peak)
        shift = layout.shift_for(peak)
        m.store(work.tallies, MOVE_SHIFT, shift)
        for i in range(k):
            layout.stage(job, work, job.moves, at + i * k, active, never)
            for j in range(layout.cells(job)):
                move = layout.read_logs(
                    job, work, job.moves_tangent, (at + i * k, active, shift), j
                )
                numbers.store(work.matrix, i * layout.cells(job) + j, move)

    @inline
    def enter(job: Job, work: Work, group: Group) -> None:
        if steady:
            fill(job, work, group, 1)
            if counts:
                for i in range(layout.states(job)):
                    layout.clear(job, work.pairs, i * layout.cells(job))

    @inline
    def load(job: Job, work: Work, group: Group, t: int) -> Value:
        if not steady:
            fill(job, work, group, t)
        return m.load(work.tallies, MOVE_SHIFT)

    @inline
    def find_initial(job: Job, work: Work, group: Group) -> Any:
        at, active = (
            layout.segment(job, group, 0) * layout.states(job),
            layout.length(job, group, 0) > 0,
        )
        return at, active, layout.shift_for(layout.peak_of_logs(job, work, job.initial, at, active))

    @inline
    def begin(job: Job, work: Work, group: Group, _: int) -> Value:
        handle = find_initial(job, work, group)
        for j in range(layout.cells(job)):
            h1 = layout.read_logs(job, work, job.initial_tangent, handle, j)
            numbers.store(work.predicted, j, h1)
        return handle[2]

    @inline
    def log_scale(_: Job, __: Group, ___: int) -> Value:
        return m.wide(0)

    @inline
    def advance(job: Job, work: Work, _: int, source: View, target: View) -> None:
        layout.sync()
        for j in range(layout.cells(job)):
            total = numbers.zero()
            for i in range(layout.states(job)):
                move = numbers.as_move(numbers.load(work.matrix, i * layout.cells(job) + j))
                total = numbers.fma(layout.pick(source, 0, i), move, total)
            numbers.store(target, j, total)
        layout.sync()

    @inline
    def move_to(job: Job, _: Work, group: Group, t: int, state: Value, cell: int) -> Number:
        inside = (layout.state_of(cell) < layout.states(job)) & (layout.length(job, group, 0) > t)
        at = m.integer(layout.state_of(cell)) * layout.states(job) + (
            moves_at(job, group, t) + state
        )
        return m.where(inside, m.real(m.gather(job.moves, m.where(inside, at, 0), 0)), never)

    @inline
    def note(job: Job, work: Work, group: Group, _: int, t: int, __: int, ___: Number) -> None:
        if counts and t == 0:
            handle = find_initial(job, work, group)
            for j in range(layout.cells(job)):
                h1 = layout.read_logs(job, work, job.initial_tangent, handle, j)
                count = numbers.plain(numbers.mul(h1, numbers.load(work.pulled, j)))
                layout.write(job, job.initial_counts, handle[0], j, handle[1], count)

    @inline
    def count(
        job: Job, work: Work, group: Group, t: int, totals: int, i: int, j: int, pair: Number
    ) -> None:
        """Count `pair`, which lacks the factor of its transition."""
        k, cell = layout.states(job), i * layout.cells(job) + j
        if steady:
            numbers.store(work.pairs, cell, numbers.add(numbers.load(work.pairs, cell), pair))
            return
        value = numbers.plain(numbers.mul(numbers.load(work.matrix, cell), pair))
        if not summed:
            m.store(work.staged, j, value)
            return
        if weighs:
            value = value * m.load(work.tallies, WEIGHT)
        layout.add_all(
            job.partial, totals + (1 + (t - 1) * k + i) * layout.cells(job) * span, j, value
        )

    @inline
    def retreat(
        job: Job, work: Work, group: Group, t: int, start: int, _: int, totals: int
    ) -> None:
        if t == 0:
            return
        load(job, work, group, t)
        for i in range(layout.states(job)):
            total, before = (
                numbers.zero(),
                layout.pick(work.history, (t - start) * layout.pitch(job), i),
            )
            for j in range(layout.cells(job)):
                pulled = numbers.load(work.pulled, j)
                move = numbers.as_move(numbers.load(work.matrix, i * layout.cells(job) + j))
                total = numbers.fma(move, pulled, total)
                if counts:
                    count(job, work, group, t, totals, i, j, numbers.mul(before, pulled))
            if counts and not steady and not summed:
                at = moves_at(job, group, t) + i * layout.states(job)
                layout.unstage(job, work, job.move_counts, at, layout.length(job, group, 0) > t)
            layout.place(work.message, i, layout.across(total))
        layout.sync()

    @inline
    def leave(job: Job, work: Work, group: Group) -> None:
        if counts and steady:
            k, active = layout.states(job), layout.length(job, group, 0) > 0
            for i in range(k):
                at = (layout.segment(job, group, 0) * k + i) * k
                for j in range(layout.cells(job)):
                    cell = i * layout.cells(job) + j
                    total = numbers.mul(
                        numbers.load(work.matrix, cell), numbers.load(work.pairs, cell)
                    )
                    m.store(work.staged, j, numbers.plain(total))
                layout.unstage(job, work, job.move_counts, at, active)

    return Namespace(
        *(enter, load, begin, log_scale, advance, move_to, note, retreat, leave),
        prepare=nothing,
        flush=nothing,
    )
