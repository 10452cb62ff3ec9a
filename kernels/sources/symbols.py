"""Emissions from the observed symbol's column of a table, in three ways that differ in speed only.

symbols             look the column up, and count straight into the task's totals
buffered_symbols    count in `work.symbol_counts`, where each lane has sums of its own. For a GPU
few_symbols         the same, when a state's emissions fit in one SIMD vector: no lane needs a load
"""

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Number, Value, inline, members_of, namespace, nothing
from hmrnn_core.kernels.sources.protocol import EmissionSource
from hmrnn_core.kernels.sweep.conditions import (
    Branches,
    counts,
    has_buffered_symbols,
    has_few_symbols,
)
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import WEIGHT, Workspace
from hmrnn_core.kernels.tables import places

CACHED_ELEMENTS = 2**16  # a larger table of emissions is unlikely to stay in a core's own cache
TOTALS_IN_LINE = 8  # float64s in a cache line


def symbols(ops: Ops, branches: Branches) -> EmissionSource:
    variant, simd, semiring, layout, tiles = ops
    span = variant.span
    number_size = variant.span * variant.parts
    gathers_rows = variant.layout == "across_sequences"
    prefetches = variant.layout == "across_states"

    @inline
    def shift_of(args: KernelArgs, code: Value) -> Value:
        at = places.shifts_at(args.n_codes, args.n_vectors, number_size)
        return simd.real(layout.gather(args.emission_table, code, at))

    @inline
    def totals_at(args: KernelArgs, work: Workspace) -> int:
        """Where the task's counts of the codes start."""
        return work.totals + (1 + args.n_transition_rows) * args.n_vectors * span

    @inline
    def count(args: KernelArgs, work: Workspace, step: Step, j: int) -> Value:
        weight = semiring.lift(tiles.accumulator(work, step.row, WEIGHT))
        return semiring.plain(semiring.mul(semiring.load(work.posterior, j), weight))

    # symbols

    @inline
    def observe(args: KernelArgs, work: Workspace, step: Step) -> Value:
        if gathers_rows:
            column = step.code * args.n_states
            simd.gather_rows(args.emission_table, column, work.staged, args.n_states)
        return shift_of(args, step.code)

    @inline
    def emitted(args: KernelArgs, work: Workspace, step: Step, _: Value, j: int) -> Number:
        if gathers_rows:
            return simd.load(work.staged, j)
        return layout.look_up(args.emission_table, step.code * args.n_vectors, j)

    @inline
    def is_large(args: KernelArgs) -> bool:
        return args.n_codes * args.n_vectors * span > CACHED_ELEMENTS

    @inline
    def column_at(args: KernelArgs, step: Step, t: int) -> Value:
        code = layout.by_slot(args.codes, step.group.codes + t * step.group.members, step.row)
        return code * (args.n_vectors * span)

    @inline
    def prefetch_next(args: KernelArgs, step: Step) -> None:
        if is_large(args):
            layout.prefetch_row(args, args.emission_table, column_at(args, step, step.t + 1), span)

    @inline
    def prefetch_previous(args: KernelArgs, work: Workspace, step: Step) -> None:
        if is_large(args):
            column = column_at(args, step, max(step.t - 1, 0))
            layout.prefetch_row(args, args.emission_table, column, span)
            if counts(args):
                layout.prefetch_row(
                    args, args.totals, totals_at(args, work) + column, TOTALS_IN_LINE
                )

    @inline
    def count_in_totals(args: KernelArgs, work: Workspace, step: Step) -> None:
        for j in range(args.n_vectors):
            simd.store(work.staged, j, count(args, work, step, j))
        row = simd.integer(step.code) if gathers_rows else step.code
        layout.add_row(args, row * (args.n_vectors * span) + totals_at(args, work), work.staged)

    # buffered_symbols

    @branches.only_if(counts)
    @inline
    def clear_buffer(args: KernelArgs, work: Workspace) -> None:
        for code in range(args.n_codes):
            tiles.clear_row(args, work.symbol_counts, code * args.n_vectors)

    @inline
    def count_in_buffer(args: KernelArgs, work: Workspace, step: Step) -> None:
        for j in range(args.n_vectors):
            at = step.code * args.n_vectors + j
            total = simd.load(work.symbol_counts, at) + count(args, work, step, j)
            simd.store(work.symbol_counts, at, total)

    @inline
    def flush_buffer(args: KernelArgs, work: Workspace) -> None:
        """The counts of the missing observation are of no use."""
        for at in range(args.n_vectors, args.n_codes * args.n_vectors):
            layout.reduce_add(args, totals_at(args, work), at, simd.load(work.symbol_counts, at))
        clear_buffer(args, work)

    # few_symbols

    @inline
    def fill_palette(args: KernelArgs, work: Workspace) -> None:
        clear_buffer(args, work)
        k = args.n_states
        codes = simd.where(simd.lane() < args.n_codes, simd.lane(), 0)
        for j in range(k):
            simd.store(work.palette, j, layout.look_up(args.emission_table, codes * k, j))
        simd.store(work.palette, k, shift_of(args, codes))

    @inline
    def observe_in_palette(args: KernelArgs, work: Workspace, step: Step) -> Value:
        return simd.permute(simd.load(work.palette, args.n_states), step.code)

    @inline
    def emitted_in_palette(_: KernelArgs, work: Workspace, step: Step, __: Value, j: int) -> Number:
        return simd.permute(simd.load(work.palette, j), step.code)

    @simd.with_constant_size
    @inline
    def count_every_symbol(k: int, args: KernelArgs, work: Workspace, step: Step) -> None:
        """By a product: a choice would become a masked store, which some CPUs make slowly."""
        for j in range(k):
            simd.store(work.staged, j, count(args, work, step, j))
        rest = simd.real(step.code)
        for code in range(1, args.n_codes):
            seen = simd.where(rest == 1, simd.real(1), 0)
            rest = rest - 1
            for j in range(k):
                before = simd.load(work.symbol_counts, code * k + j)
                total = simd.fma(simd.load(work.staged, j), seen, before)
                simd.store(work.symbol_counts, code * k + j, total)

    @inline
    def count_in_palette(args: KernelArgs, work: Workspace, step: Step) -> None:
        count_every_symbol(args.n_states, args, work, step)

    if_counting = branches.only_if(counts)
    plain = namespace(
        EmissionSource,
        *(observe, emitted),
        prefetch_next=prefetch_next if prefetches else nothing,
        prefetch_previous=prefetch_previous if prefetches else nothing,
        accumulate_counts=if_counting(count_in_totals),
        start_task=nothing,
        flush=nothing,
    )
    buffered = _changed(
        plain,
        start_task=clear_buffer,
        accumulate_counts=if_counting(count_in_buffer),
        flush=flush_buffer,
    )
    few = _changed(
        buffered,
        start_task=fill_palette,
        observe=observe_in_palette,
        emitted=emitted_in_palette,
        accumulate_counts=if_counting(count_in_palette),
    )
    others = branches.choose_part(EmissionSource, has_buffered_symbols, buffered, plain)
    return branches.choose_part(EmissionSource, has_few_symbols, few, others)


def _changed(source: EmissionSource, **changes: object) -> EmissionSource:
    members = {name: getattr(source, name) for name in members_of(EmissionSource)}
    return namespace(EmissionSource, **members | changes)
