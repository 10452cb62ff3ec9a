"""The layout for few states: each lane sweeps a sequence of its own.

The number of states is a constant, so loops over states unroll and a step stays in registers.
That needs each helper to know its loops' lengths itself, not from an argument.
rows.py offers the same functions; their docstrings are here.
"""

from typing import Any

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, View, inline, nothing, same
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.workspace import Work, pair_depth


def layout(spec: Spec, m: Namespace, numbers: Namespace, common: Any = None) -> Namespace:
    """The lanes layout. `common(pointer, index)` reads an element that all sequences share."""
    k, height = spec.shape.cells, spec.shape.pair_rows
    # In registers, beside `pairs` and the rest; or on the stack, already repeated in each lane.
    holds_matrix = 3 * k * k <= m.registers or not m.repeats_freely

    @inline
    def repeated(pointer: Pointer, index: int) -> Value:
        return m.real(pointer[index])

    common = common or repeated

    @inline
    def states(_: Job) -> int:
        return k

    @inline
    def rows(_: Group) -> int:
        return 1

    @inline
    def living(_: Job, __: Group, ___: int) -> int:
        """The first rows, in which a sequence has a step t. Products can leave the others out."""
        return 1

    @inline
    def each(pointer: Pointer, first: int, _: int) -> Value:
        """The row's entries of an array by slot, whose group starts at `first`."""
        return m.load(m.view_of(pointer, first), 0)

    @inline
    def state_of(cell: int) -> Value:
        """The number of the state in each lane of a cell."""
        return m.real(cell)

    @inline
    def pick(view: View, cell: int, state: int) -> Number:
        """One state of the row that starts at `cell`."""
        return numbers.load(view, cell + state)

    @inline
    def place(view: View, state: int, a: Number) -> None:
        """Set one state of a view's first row."""
        numbers.store(view, state, a)

    @inline
    def sync() -> None:
        """Let `pick` see what has been stored."""

    @inline
    def parameter(job: Job, cell: int) -> Number:
        """A cell of the tables, the same for every sequence."""
        return common(job.tables, cell)

    @inline
    def look_up(job: Job, index: Value, cell: int) -> Number:
        """The cell of the tables at `cell` plus each sequence's own `index`."""
        return m.gather(job.tables, index, cell)

    @inline
    def fetch(pointer: Pointer, index: Value, offset: int) -> Value:
        """One element for each sequence."""
        return m.real(m.gather(pointer, index, offset))

    @inline
    def post(pointer: Pointer, index: Value, active: Value, x: Value) -> None:
        """Store one element for each active sequence."""
        m.scatter(pointer, index, 0, x, active)

    @inline
    def read(_: Job, pointer: Pointer, at: Value, cell: int, active: Value, fill: Value) -> Value:
        """A cell of the vector of states that each active sequence has at element `at`."""
        return m.where(active, fetch(pointer, m.where(active, at, 0), cell), fill)

    @inline
    def write(_: Job, pointer: Pointer, at: Value, cell: int, active: Value, x: Value) -> None:
        """The inverse of `read`."""
        m.scatter(pointer, at, cell, x, active)

    @inline
    def add_all(totals: Pointer, offset: int, cell: int, x: Value) -> None:
        """Add a cell, summed over the sequences, to the vector of states at `offset`."""
        m.deposit(totals, offset + cell, x)

    @inline
    def prepare(job: Job, work: Work) -> None:
        """Once for each task with a shared chain."""
        for j in range(k if holds_matrix else 0):
            for i in range(k):
                numbers.store(
                    work.matrix, j * k + i, parameter(job, tables.forward_at(k) + j * k + i)
                )

    @inline
    def sums(work: Work) -> tuple[View, View]:
        """`starts` and `pairs`, where a loop too large to unroll can read them: not in registers.

        It may overwrite `history`.
        """
        for j in range(k):
            numbers.store(work.history, j, numbers.load(work.starts, j))
            for i in range(k):
                numbers.store(work.history, (1 + j) * k + i, numbers.load(work.pairs, j * k + i))
        return work.history, m.onward(work.history, k)

    @inline
    def move(job: Job, work: Work, cell: int) -> Number:
        if holds_matrix:
            return numbers.load(work.matrix, cell)
        return parameter(job, tables.forward_at(k) + cell)

    @inline
    def product(job: Job, work: Work, _: int, back: bool, source: View, target: View) -> None:
        """target = source @ the shared transition matrix, transposed if `back`."""
        row, column = (k, 1) if back else (1, k)
        for j in range(k):
            total = numbers.mul(numbers.load(source, 0), move(job, work, j * column))
            for i in range(1, k):
                entry = move(job, work, i * row + j * column)
                total = numbers.fma(numbers.load(source, i), entry, total)
            numbers.store(target, j, total)

    @inline
    def pair_up(_: Job, work: Work, first: int, __: int) -> None:
        """Add to `pairs` the outer products of history's rows from `first` on with `recent`'s."""
        for i in range(k):
            before = numbers.load(work.history, first * k + i)
            for j in range(k):
                after, total = numbers.load(work.recent, j), numbers.load(work.pairs, j * k + i)
                numbers.store(work.pairs, j * k + i, numbers.fma(before, after, total))

    @inline
    def pair_up_steps(_: Job, work: Work, first: int, depth: int) -> None:
        """The same for several steps, when only `height` rows of `pairs` fit in the registers."""
        for top in range(0, k, height):
            for r in range(height):
                for j in range(k):
                    total = numbers.load(work.pairs, j * k + min(top + r, k - 1))
                    numbers.store(work.registers, r * k + j, total)
            for d in range(depth):
                for r in range(height):
                    before = numbers.load(work.history, (first + d) * k + min(top + r, k - 1))
                    for j in range(k):
                        after = numbers.load(work.recent, d * k + j)
                        total = numbers.fma(before, after, numbers.load(work.registers, r * k + j))
                        numbers.store(work.registers, r * k + j, total)
            for r in range(height):
                for j in range(k):
                    total = numbers.load(work.registers, r * k + j)
                    numbers.store(work.pairs, j * k + min(top + r, k - 1), total)

    return Namespace(
        *(states, rows, each, state_of, pick, parameter, look_up, fetch, post, read, write),
        *(living, prepare, sums, place, sync, add_all, product),
        pair_up=pair_up_steps if pair_depth(spec) > 1 else pair_up,
        cells=states,
        ask_for=nothing,
        common=common,
        across=same,  # the sum of a number over a cell's states
        total=same,  # the same for a value
        peak=same,  # and its largest
        index=m.integer,  # a value that is the same for all of a sequence's states, as an index
    )
