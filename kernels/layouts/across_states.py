"""The layout for many states: each lane holds a state, and each sequence has a row of a tile.

A step is then a matrix product over the group's rows, and the transition counts of many steps are
one more. Products leave out what lies beyond the band of transitions that are not zero. They round
their rows up to whole blocks. No sum depends on the size of a block.
"""

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.jit import Number, Pointer, Value, View, inline, namespace, nothing
from hmrnn_core.kernels.layouts.products import Block, Matrix, products
from hmrnn_core.kernels.layouts.protocol import Layout
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.protocol import Semiring
from hmrnn_core.kernels.sweep.workspace import Workspace
from hmrnn_core.kernels.tables import places


def across_states(simd: Machine, semiring: Semiring, parts: int) -> Layout:
    """The layout for numbers of so many `parts`."""
    width = simd.width
    product = products(semiring)

    @inline
    def count_rows(group: Group) -> int:
        return group.members

    @inline
    def count_living(args: KernelArgs, group: Group, t: int) -> int:
        count = group.members
        while t >= group.shortest and args.lengths[group.first + count - 1] <= t:
            count -= 1
        return count

    @inline
    def by_slot(pointer: Pointer, first: int, row: int) -> Value:
        return pointer[first + row]

    @inline
    def keep_if(active: Value, index: Value) -> Value:
        return index if active else 0

    @inline
    def state_numbers(j: int) -> Value:
        return simd.real(simd.lane() + j * width)

    @inline
    def pick(view: View, first: int, state: int) -> Number:
        return semiring.element(view, first * width + state)

    @inline
    def place(view: View, state: int, a: Number) -> None:
        j = state // width
        here = simd.lane() == state - j * width
        semiring.store(view, j, semiring.select(here, a, semiring.load(view, j)))

    @inline
    def as_index(x: Value) -> int:
        return int(simd.uniform(x))

    @inline
    def read_table(table: Pointer, place: int) -> Number:
        return semiring.load(simd.view_of(table, 0), place)

    @inline
    def read_constant(table: Pointer, element: int) -> Value:
        return simd.real(table[element])

    @inline
    def look_up(table: Pointer, index: Value, place: int) -> Number:
        return read_table(table, index + place)

    @inline
    def gather(pointer: Pointer, index: Value, offset: int) -> Value:
        return pointer[index + offset]

    @inline
    def scatter(pointer: Pointer, index: Value, active: Value, x: Value) -> None:
        if active:
            simd.put(pointer, index, x)

    @inline
    def read_row(
        args: KernelArgs, pointer: Pointer, at: Value, active: Value, fill: Value, row: View
    ) -> None:
        for j in range(args.n_vectors):
            inside = (simd.lane() < args.n_states - j * width) & active
            given = simd.load_where(simd.view_of(pointer, at + j * width), inside, fill)
            simd.store(row, j, simd.real(given))

    @inline
    def write_row(args: KernelArgs, pointer: Pointer, at: Value, active: Value, row: View) -> None:
        for j in range(args.n_vectors):
            inside = (simd.lane() < args.n_states - j * width) & active
            simd.store_where(simd.view_of(pointer, at + j * width), inside, simd.load(row, j))

    @inline
    def prefetch_row(args: KernelArgs, pointer: Pointer, at: Value, line: int) -> None:
        for element in range(0, args.n_vectors * width, line):
            simd.prefetch(pointer, at + element)

    @inline
    def reduce_add(args: KernelArgs, at: int, j: int, x: Value) -> None:
        view = simd.view_of(args.totals, at)
        simd.store(view, j, simd.load(view, j) + simd.wide(x))

    @inline
    def add_row(args: KernelArgs, at: Value, row: View) -> None:
        for j in range(args.n_vectors):
            reduce_add(args, at, j, simd.load(row, j))

    @inline
    def linked_states(args: KernelArgs, vector: int, transposed: bool) -> tuple[int, int]:
        """The first and the stop of the states that lead into the block that starts at `vector`."""
        if args.n_vectors == args.block_vectors:
            return 0, args.n_states
        at = places.constants_at(args.n_states, args.n_vectors, width * parts)
        before = int(args.chain_table[at + (places.BELOW if transposed else places.ABOVE)])
        after = int(args.chain_table[at + (places.ABOVE if transposed else places.BELOW)])
        first = max(vector * width - before, 0)
        stop = min((vector + args.block_vectors) * width + after, args.n_states)
        return first, stop

    @inline
    def multiply(
        args: KernelArgs, work: Workspace, n_rows: int, transposed: bool, source: View, target: View
    ) -> None:
        at = places.forward_at(args.n_vectors)
        if transposed:
            at = places.backward_at(args.n_states, args.n_vectors)
        transition = simd.onward(simd.view_of(args.chain_table, 0), at * parts)
        left = Matrix(source, args.pitch * width, 1)
        right = Matrix(transition, 1, args.n_states)
        out = Matrix(target, args.pitch, 1)
        # A few rows that are left over get a block of half the height.
        half = args.block_rows // 2 if args.block_rows > 2 else 0
        simd.sync()
        for vector in range(0, args.n_vectors, args.block_vectors):
            first, stop = linked_states(args, vector, transposed)
            row = 0
            while row + half < n_rows:
                block = Block(work.registers, row, vector, args.block_rows, args.block_vectors)
                product.multiply(block, left, right, first, stop)
                product.store(block, out, False)
                row += args.block_rows
            if half and row < n_rows:
                block = Block(work.registers, row, vector, half, args.block_vectors)
                product.multiply(block, left, right, first, stop)
                product.store(block, out, False)
        simd.sync()

    @inline
    def accumulate_pairs(args: KernelArgs, work: Workspace, first: int, depth: int) -> None:
        left = Matrix(simd.onward(work.history, first * args.pitch * parts), 1, args.pitch * width)
        right = Matrix(work.recent, args.pitch, 1)
        out = Matrix(work.pairs, 1, args.n_vectors * width)
        simd.sync()
        for vector in range(0, args.n_vectors, args.block_vectors):
            top, stop = linked_states(args, vector, False)
            for row in range(top & -args.pair_rows, stop, args.pair_rows):
                block = Block(work.registers, row, vector, args.pair_rows, args.block_vectors)
                product.multiply(block, left, right, 0, depth)
                product.store(block, out, True)
        simd.sync()

    @inline
    def summed(_: KernelArgs, work: Workspace) -> tuple[View, View]:
        return work.starts, work.pairs

    return namespace(
        Layout,
        *(count_rows, count_living, by_slot, keep_if, state_numbers, pick, place, as_index),
        *(read_table, read_constant, look_up, gather, scatter, read_row, write_row),
        *(reduce_add, add_row, multiply, accumulate_pairs, summed),
        sync=simd.sync,
        sum_states=semiring.sum_lanes,
        sum_values=simd.sum_lanes,
        max_values=simd.max_lanes,
        prefetch_row=prefetch_row if parts == 1 else nothing,
        prepare=nothing,
    )
