"""An initial distribution and a transition matrix that all sequences and steps share.

varying_chain.py offers the same functions; their docstrings are here.
"""

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, Number, Value, View, inline, nothing
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import Work, pair_depth


def chain(spec: Spec, kit: Kit) -> Namespace:
    """The chain in the tables. `enter` and `leave`, called for each group, have nothing to do."""
    m, numbers, layout = kit
    linked, counts, reports_pairs = spec.linked, spec.counts, spec.call == "pairs"
    span, depth = spec.shape.span, pair_depth(spec)

    @inline
    def forget(job: Job, work: Work) -> None:
        layout.clear(job, work.starts, 0)
        for i in range(layout.cells(job) * span):
            layout.clear(job, work.pairs, i * layout.cells(job))

    @inline
    def prepare(job: Job, work: Work) -> None:
        """Once for each task."""
        layout.prepare(job, work)
        if counts:
            forget(job, work)

    @inline
    def log_scale(job: Job, group: Group, row: int) -> Value:
        """The part of the log-likelihood that `begin` and `load` have not returned."""
        opens, length = (
            m.wide(layout.opens(job, group, row)),
            m.wide(layout.length(job, group, row)),
        )
        moved = (length - opens) * m.wide(layout.constant(job, tables.TRANSITION_SHIFT))
        return moved + opens * m.wide(layout.constant(job, tables.INITIAL_SHIFT))

    @inline
    def begin(job: Job, work: Work, group: Group, row: int) -> Value:
        """Equation 2 at step 0: h1 is the initial distribution. Returns its log-scale."""
        for j in range(layout.cells(job)):
            at, h1 = row * layout.pitch(job) + j, layout.parameter(job, j)
            if linked:
                opens = layout.opens(job, group, row) > 0
                h1 = numbers.select(opens, h1, numbers.load(work.predicted, at))
            numbers.store(work.predicted, at, h1)
        return m.real(0)

    @inline
    def load(_: Job, __: Work, ___: Group, ____: int) -> Value:
        """Make ready the transitions into a step. Returns their log-scale."""
        return m.real(0)

    @inline
    def advance(job: Job, work: Work, n_rows: int, source: View, target: View) -> None:
        """Equation 2: target = source @ transition."""
        layout.product(job, work, n_rows, False, source, target)

    @inline
    def move(job: Job, i: int, j: int) -> Number:
        k = layout.states(job)
        return layout.parameter(job, tables.moves_at(k, layout.cells(job)) + j * k + i)

    @inline
    def move_to(job: Job, _: Work, __: Group, ___: int, state: Value, cell: int) -> Number:
        """A cell of the transitions into each sequence's own `state`."""
        k = layout.states(job)
        return layout.look_up(job, state, tables.backward_at(k, layout.cells(job)) + cell * k)

    @inline
    def report_pairs(job: Job, work: Work, group: Group, row: int, t: int, past: int) -> None:
        k, stride = layout.states(job), layout.pitch(job)
        active = (layout.opens(job, group, row) <= t) & (layout.length(job, group, row) > t)
        at = layout.step(job, group, row, t - 1) * (k * k)
        for i in range(k):
            before = layout.pick(work.history, past * stride, i)
            for j in range(layout.cells(job)):
                after = numbers.mul(move(job, i, j), numbers.load(work.pulled, row * stride + j))
                m.store(work.staged, j, numbers.plain(numbers.mul(before, after)))
            layout.unstage(job, work, job.results, at + i * k, active)

    @inline
    def first_move(start: int) -> int:
        """The first step of a window that a transition may lead to."""
        return start if linked else max(start, 1)

    @inline
    def note(
        job: Job, work: Work, group: Group, row: int, t: int, start: int, weight: Number
    ) -> None:
        """Take what is needed from a row's `pulled` and `posterior`."""
        n_rows, stride = layout.rows(group), layout.pitch(job)
        if reports_pairs:
            report_pairs(job, work, group, row, t, (t - start) * n_rows + row)
        if counts:
            first = (((t - first_move(start)) & (depth - 1)) * n_rows + row) * stride
            for j in range(layout.cells(job)):
                pulled = numbers.load(work.pulled, row * stride + j)
                numbers.store(work.recent, first + j, numbers.mul(pulled, weight))
            if t == 0:
                for j in range(layout.cells(job)):
                    before = numbers.load(work.starts, j)
                    after = numbers.add(before, numbers.load(work.posterior, j))
                    if linked:
                        after = numbers.select(layout.opens(job, group, row) > 0, after, before)
                    numbers.store(work.starts, j, after)

    @inline
    def retreat(job: Job, work: Work, group: Group, t: int, start: int, stop: int, _: int) -> None:
        """Back through equation 2: message = transition @ pulled; and count the transitions."""
        n_rows = layout.rows(group)
        if linked or t > 0:
            layout.product(job, work, layout.living(job, group, t), True, work.pulled, work.message)
            if counts and (t - first_move(start)) & (depth - 1) == 0:
                layout.pair_up(job, work, (t - start) * n_rows, min(depth, stop - t) * n_rows)

    @inline
    def flush(job: Job, work: Work, totals: int) -> None:
        """Move the counts summed so far into a task's float64 totals."""
        size, (starts, pairs) = layout.cells(job) * span, layout.sums(work)
        for j in range(layout.cells(job)):
            layout.add_all(job.partial, totals, j, numbers.plain(numbers.load(starts, j)))
            for i in range(layout.states(job)):
                count = numbers.mul(move(job, i, j), numbers.load(pairs, j * size + i))
                layout.add_all(job.partial, totals + (1 + i) * size, j, numbers.plain(count))
        forget(job, work)

    return Namespace(
        *(prepare, log_scale, begin, load, advance, move_to, note, retreat, flush),
        enter=nothing,
        leave=nothing,
    )
