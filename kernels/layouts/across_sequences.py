"""The layout for few states: each lane sweeps a sequence of its own.

Where the number of states is a constant, the loops over them unroll and a step stays in registers.
"""

from collections.abc import Callable

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Number, Pointer, Value, View, inline, namespace, nothing, same
from hmrnn_core.kernels.layouts.protocol import Layout
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.protocol import Semiring
from hmrnn_core.kernels.sweep.workspace import Workspace
from hmrnn_core.kernels.tables import places

ReadTable = Callable[[Pointer, int], Value]


def across_sequences(simd: Machine, semiring: Semiring) -> Layout:
    @inline
    def by_slot(pointer: Pointer, first: int, _: int) -> Value:
        return simd.load(simd.view_of(pointer, first), 0)

    @inline
    def keep_if(active: Value, index: Value) -> Value:
        return simd.where(active, index, 0)

    @inline
    def read_table(table: Pointer, place: int) -> Number:
        return simd.real(table[place])

    @inline
    def scatter(pointer: Pointer, index: Value, active: Value, x: Value) -> None:
        simd.scatter(pointer, index, 0, x, active)

    @inline
    def read_row(
        args: KernelArgs, pointer: Pointer, at: Value, active: Value, fill: Value, row: View
    ) -> None:
        simd.gather_rows(pointer, keep_if(active, at), row, args.n_states)
        for j in range(args.n_states):
            simd.store(row, j, simd.where(active, simd.load(row, j), fill))

    @inline
    def write_row(args: KernelArgs, pointer: Pointer, at: Value, active: Value, row: View) -> None:
        simd.scatter_rows(pointer, at, row, args.n_states, active)

    @inline
    def add_row(args: KernelArgs, at: Value, row: View) -> None:
        simd.add_rows(args.totals, at, row, args.n_states)

    @inline
    def reduce_add(args: KernelArgs, at: int, j: int, x: Value) -> None:
        simd.reduce_add(args.totals, at + j, x)

    return namespace(
        Layout,
        *(by_slot, keep_if, read_table, scatter, read_row, write_row, add_row, reduce_add),
        **vector_for_each_state(simd, semiring, read_table),
        read_constant=read_table,
        look_up=simd.gather,
        gather=simd.gather,
    )


def vector_for_each_state(
    simd: Machine, semiring: Semiring, read_table: ReadTable
) -> dict[str, object]:
    """The operations on a tile of one row, in which vector j is state j."""

    @inline
    def one_row(*_: object) -> int:
        return 1

    @inline
    def pick(view: View, first: int, state: int) -> Number:
        return semiring.load(view, first + state)

    @inline
    def holds_matrix(k: int) -> bool:
        """In registers, beside `pairs` and the rest; or on the stack, repeated in each lane."""
        return 3 * k * k <= simd.registers or not simd.broadcasts_freely

    @inline
    def prepare(args: KernelArgs, work: Workspace) -> None:
        k = args.n_states
        if holds_matrix(k):
            for j in range(k):
                for i in range(k):
                    entry = read_table(args.chain_table, places.forward_at(k) + j * k + i)
                    semiring.store(work.matrix, j * k + i, entry)

    @simd.with_constant_size
    @inline
    def multiply_states(
        k: int, args: KernelArgs, work: Workspace, transposed: bool, source: View, target: View
    ) -> None:
        for j in range(k):
            total = semiring.zero()
            for i in range(k):
                at = i * k + j if transposed else j * k + i
                if holds_matrix(k):
                    entry = semiring.load(work.matrix, at)
                else:
                    entry = read_table(args.chain_table, places.forward_at(k) + at)
                state = semiring.load(source, i)
                total = semiring.fma(state, entry, total) if i else semiring.mul(state, entry)
            semiring.store(target, j, total)

    @inline
    def multiply(
        args: KernelArgs, work: Workspace, _: int, transposed: bool, source: View, target: View
    ) -> None:
        multiply_states(args.n_states, args, work, transposed, source, target)

    @simd.with_constant_size
    @inline
    def accumulate_step(k: int, work: Workspace, first: int) -> None:
        for i in range(k):
            before = semiring.load(work.history, first * k + i)
            for j in range(k):
                after = semiring.load(work.recent, j)
                total = semiring.fma(before, after, semiring.load(work.pairs, j * k + i))
                semiring.store(work.pairs, j * k + i, total)

    @simd.with_constant_size
    @inline
    def accumulate_steps(
        k: int, args: KernelArgs, work: Workspace, first: int, depth: int, top: int
    ) -> None:
        """The `pair_rows` rows of `pairs` from `top` on, which are all that fit in registers."""
        for r in range(args.pair_rows):
            for j in range(k):
                total = semiring.load(work.pairs, j * k + min(top + r, k - 1))
                semiring.store(work.registers, r * k + j, total)
        for d in range(depth):
            for r in range(args.pair_rows):
                before = semiring.load(work.history, (first + d) * k + min(top + r, k - 1))
                for j in range(k):
                    after = semiring.load(work.recent, d * k + j)
                    total = semiring.fma(before, after, semiring.load(work.registers, r * k + j))
                    semiring.store(work.registers, r * k + j, total)
        for r in range(args.pair_rows):
            for j in range(k):
                total = semiring.load(work.registers, r * k + j)
                semiring.store(work.pairs, j * k + min(top + r, k - 1), total)

    @inline
    def accumulate_pairs(args: KernelArgs, work: Workspace, first: int, depth: int) -> None:
        if args.pair_depth == 1:
            accumulate_step(args.n_states, work, first)
        else:
            for top in range(0, args.n_states, args.pair_rows):
                accumulate_steps(args.n_states, args, work, first, depth, top)

    @inline
    def summed(args: KernelArgs, work: Workspace) -> tuple[View, View]:
        """A copy: a loop that is too large to unroll would force the sums out of the registers."""
        k = args.n_states
        for j in range(k):
            semiring.store(work.history, j, semiring.load(work.starts, j))
            for i in range(k):
                semiring.store(work.history, (1 + j) * k + i, semiring.load(work.pairs, j * k + i))
        return work.history, simd.onward(work.history, k)

    return {
        "count_rows": one_row,
        "count_living": one_row,
        "state_numbers": simd.real,
        "pick": pick,
        "place": semiring.store,
        "sync": nothing,
        "sum_states": same,
        "sum_values": same,
        "max_values": same,
        "as_index": simd.integer,
        "prefetch_row": nothing,
        "prepare": prepare,
        "multiply": multiply,
        "accumulate_pairs": accumulate_pairs,
        "summed": summed,
    }
