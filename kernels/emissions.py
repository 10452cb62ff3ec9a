"""Where a step's emission factors come from, and where their counts go.

prepare(job, work)                      once for each task
observe(job, work, group, row, t)       a handle on the step, and its factors' log-scale
emitted(job, work, handle, cell)        a cell of the factors, at most 1
count(job, work, totals, handle)        add the staged posterior to the observed symbol's counts
foresee(job, group, row, t, totals)     ask early for step t's factors, and counts if totals >= 0
flush(job, work, totals)                move counts that are held back into the job's totals
"""

from typing import Any

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, Number, Value, inline, nothing
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import Work

CACHED_ELEMENTS = 2**16  # a larger table of emissions is unlikely to stay in a core's own cache


def _symbols(spec: Spec, kit: Kit) -> Namespace:
    """Look each symbol's column up in the tables, and count straight into the totals."""
    m, _, layout = kit
    stages = spec.shape.layout == "lanes"
    span, cell_size = spec.shape.span, spec.shape.span * spec.parts

    @inline
    def code_at(job: Job, group: Group, row: int, t: int) -> Value:
        return layout.each(job.codes, group.codes + t * group.members, row)

    @inline
    def shift_of(job: Job, code: Value) -> Value:
        at = tables.constants_at(layout.states(job), layout.cells(job), job.n_codes, cell_size)
        return layout.fetch(job.tables, code, at + tables.SHIFTS)

    @inline
    def look_up(job: Job, code: Value, cell: int) -> Number:
        at = tables.emission_at(layout.states(job), layout.cells(job))
        return layout.look_up(job, code * layout.cells(job), at + cell)

    @inline
    def observe(job: Job, work: Work, group: Group, row: int, t: int) -> tuple[Value, Value]:
        code = code_at(job, group, row, t)
        if stages:
            at = tables.emission_at(layout.states(job), layout.cells(job))
            layout.stage_table(job, work, code * layout.cells(job), at)
        return code, shift_of(job, code)

    @inline
    def emitted(job: Job, work: Work, code: Value, cell: int) -> Number:
        return m.load(work.staged, cell) if stages else look_up(job, code, cell)

    @inline
    def count(job: Job, work: Work, totals: int, code: Value) -> None:
        layout.add_staged(job, work, code * (layout.cells(job) * span), totals)

    @inline
    def foresee(job: Job, group: Group, row: int, t: int, totals: int) -> None:
        size = layout.cells(job) * span
        if job.n_codes * size > CACHED_ELEMENTS:
            column = code_at(job, group, row, t) * size
            table = tables.emission_at(layout.states(job), layout.cells(job)) * span
            layout.ask_for(job, job.tables, table + column, span)
            if totals >= 0:
                layout.ask_for(job, job.partial, totals + column, 8)

    ahead = layout.ask_for is not nothing
    parts = code_at, shift_of, look_up, observe, emitted, count
    return Namespace(*parts, foresee=foresee if ahead else nothing, prepare=nothing, flush=nothing)


def _tallied_symbols(spec: Spec, kit: Kit) -> Namespace:
    """Count in `work.symbols`, in the sweep's own dtype. Each lane has sums of its own there."""
    m, _, layout = kit
    source, counts = _symbols(spec, kit), spec.counts

    @inline
    def prepare(job: Job, work: Work) -> None:
        if counts:
            for code in range(job.n_codes):
                layout.clear(job, work.symbols, code * layout.cells(job))

    @inline
    def count(job: Job, work: Work, _: int, code: Value) -> None:
        for j in range(layout.cells(job)):
            cell = code * layout.cells(job) + j
            m.store(work.symbols, cell, m.load(work.symbols, cell) + m.load(work.staged, j))

    @inline
    def flush(job: Job, work: Work, totals: int) -> None:
        for cell in range(layout.cells(job), job.n_codes * layout.cells(job)):
            layout.add_all(job.partial, totals, cell, m.load(work.symbols, cell))
        prepare(job, work)

    return source.extend(prepare, count, flush)


def _few_symbols(spec: Spec, kit: Kit) -> Namespace:
    """For SIMD lanes, when a state's emissions fit in one cell: no lane needs a load of its own."""
    m, k, tallied = kit.m, spec.shape.cells, _tallied_symbols(spec, kit)

    @inline
    def prepare(job: Job, work: Work) -> None:
        tallied.prepare(job, work)
        codes = m.where(m.lane() < job.n_codes, m.lane(), 0)
        for j in range(k):
            m.store(work.palette, j, tallied.look_up(job, codes, j))
        m.store(work.palette, k, tallied.shift_of(job, codes))

    @inline
    def emitted(_: Job, work: Work, code: Value, cell: int) -> Number:
        return m.permute(m.load(work.palette, cell), code)

    @inline
    def observe(job: Job, work: Work, group: Group, row: int, t: int) -> tuple[Value, Value]:
        code = tallied.code_at(job, group, row, t)
        return code, emitted(job, work, code, k)

    @inline
    def count(job: Job, work: Work, _: int, code: Value) -> None:
        """By a product: a choice would become a masked store, which some CPUs make slowly."""
        rest = m.real(code)
        for symbol in range(1, job.n_codes):
            seen, rest = m.where(rest == 1, m.real(1), 0), rest - 1
            for j in range(k):
                total = m.fma(m.load(work.staged, j), seen, m.load(work.symbols, symbol * k + j))
                m.store(work.symbols, symbol * k + j, total)

    return Namespace(prepare, observe, emitted, count, tallied.flush, foresee=nothing)


def _density(_: Spec, kit: Kit) -> Namespace:
    """Exponentiate log-densities, less each step's largest."""
    layout = kit.layout

    @inline
    def observe(job: Job, work: Work, group: Group, row: int, t: int) -> tuple[Any, Value]:
        at = layout.step(job, group, row, t) * layout.states(job)
        active = layout.length(job, group, row) > t
        shift = layout.shift_for(layout.peak_of_logs(job, work, job.density, at, active))
        return (at, active, shift), shift

    @inline
    def emitted(job: Job, work: Work, handle: Any, cell: int) -> Number:
        return layout.read_logs(job, work, job.density_tangent, handle, cell)

    idle = dict.fromkeys(("prepare", "foresee", "count", "flush"), nothing)
    return Namespace(observe, emitted, **idle)


SOURCES = {
    "symbols": _symbols,
    "tallied_symbols": _tallied_symbols,
    "few_symbols": _few_symbols,
    "density": _density,
}
