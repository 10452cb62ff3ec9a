"""Where a step's emission factors come from, and where their counts go.

prepare(job, work)                      once for each task
observe(job, work, group, row, t)       a handle on the step, and its factors' log-scale
emitted(job, work, handle, cell)        a cell of the factors, at most 1
count(job, work, totals, handle)        add `work.posterior` to the observed symbol's counts
flush(job, work, totals)                move counts that are held back into the job's totals
"""

from typing import Any

import numpy as np

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, Number, Value, inline
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.workspace import Work


@inline
def _nothing(*_: Any) -> None:
    pass


def _symbols(spec: Spec, m: Namespace, numbers: Namespace, layout: Namespace) -> Namespace:
    """Look each symbol's column up in the tables."""
    span, cell_size = spec.shape.span, spec.shape.span * spec.parts

    @inline
    def code_at(job: Job, group: Group, row: int, t: int) -> Value:
        return layout.each(job.codes, group.codes + t * group.members, row)

    @inline
    def shift_of(job: Job, code: Value) -> Value:
        at = tables.constants_at(layout.states(job), layout.cells(job), job.n_codes, cell_size)
        return layout.fetch(job.tables, code, at + tables.SHIFTS)

    @inline
    def observe(job: Job, _: Work, group: Group, row: int, t: int) -> tuple[Value, Value]:
        code = code_at(job, group, row, t)
        return code, shift_of(job, code)

    @inline
    def emitted(job: Job, _: Work, code: Value, cell: int) -> Number:
        at = tables.emission_at(layout.states(job), layout.cells(job))
        return layout.look_up(job, code * layout.cells(job), at + cell)

    @inline
    def count(job: Job, work: Work, totals: int, code: Value) -> None:
        for j in range(layout.cells(job)):
            posterior = numbers.plain(numbers.load(work.posterior, j))
            layout.add_each(job.partial, code * (layout.cells(job) * span), totals, j, posterior)

    return Namespace(code_at, shift_of, observe, emitted, count, prepare=_nothing, flush=_nothing)


def _few_symbols(spec: Spec, m: Namespace, numbers: Namespace, layout: Namespace) -> Namespace:
    """For the lanes layout, when a state's emissions fit in one cell: lanes need no loads."""
    symbols, k = _symbols(spec, m, numbers, layout), spec.shape.cells
    counts = spec.call == "counts"

    @inline
    def prepare(job: Job, work: Work) -> None:
        codes = m.where(m.lane() < job.n_codes, m.lane(), 0)
        for j in range(k):
            m.store(work.palette, j, symbols.emitted(job, work, codes, j))
        m.store(work.palette, k, symbols.shift_of(job, codes))
        if counts:
            for cell in range(job.n_codes * k):
                m.store(work.symbols, cell, numbers.zero())

    @inline
    def emitted(_: Job, work: Work, code: Value, cell: int) -> Number:
        return m.permute(m.load(work.palette, cell), code)

    @inline
    def observe(job: Job, work: Work, group: Group, row: int, t: int) -> tuple[Value, Value]:
        code = symbols.code_at(job, group, row, t)
        return code, emitted(job, work, code, k)

    @inline
    def count(job: Job, work: Work, _: int, code: Value) -> None:
        for symbol in range(1, job.n_codes):
            seen = code == symbol
            for j in range(k):
                total = m.load(work.symbols, symbol * k + j)
                more = total + m.load(work.posterior, j)
                m.store(work.symbols, symbol * k + j, m.where(seen, more, total))

    @inline
    def flush(job: Job, work: Work, totals: int) -> None:
        for cell in range(k, job.n_codes * k):
            layout.add_all(job.partial, totals, cell, m.load(work.symbols, cell))
            m.store(work.symbols, cell, numbers.zero())

    return Namespace(prepare, observe, emitted, count, flush)


def _density(spec: Spec, m: Namespace, numbers: Namespace, layout: Namespace) -> Namespace:
    """Exponentiate log-densities, less each step's largest. NaN or +inf makes the shift +inf."""
    real = np.dtype(spec.dtype).type
    never, always, nought = real(-np.inf), real(np.inf), real(0)

    @inline
    def observe(job: Job, _: Work, group: Group, row: int, t: int) -> tuple[Any, Value]:
        at = (layout.each(job.origins, group.first, row) + t) * layout.states(job)
        active = layout.each(job.lengths, group.first, row) > t
        peak = m.real(never)
        for j in range(layout.cells(job)):
            peak = m.maximum(
                m.minimum(layout.read(job, job.density, at, j, active, never), always), peak
            )
        peak = layout.peak(peak)
        shift = m.where(peak > never, peak, nought)
        return (at, active, shift), shift

    @inline
    def emitted(job: Job, _: Work, handle: Any, cell: int) -> Number:
        at, active, shift = handle
        return numbers.from_log(layout.read(job, job.density, at, cell, active, never) - shift)

    return Namespace(observe, emitted, prepare=_nothing, count=_nothing, flush=_nothing)


SOURCES = {"symbols": _symbols, "few_symbols": _few_symbols, "density": _density}
