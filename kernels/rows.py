"""The layout for many states: each lane holds a state, and each sequence has a row of cells.

A step is then a matrix product over the group's rows, and the transition counts of many steps
are one more. lanes.py says what each function is for.
"""

from typing import Any

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, View, inline, nothing
from hmrnn_core.kernels.job import Group, Job, Shape, Spec
from hmrnn_core.kernels.workspace import Work, sizing


def _multiplier(numbers: Namespace, shape: Shape, height: int, pairs: bool) -> Any:
    """A matrix product that keeps blocks of `height` rows in registers.

    Each operand is a view and two strides. `left` counts in states, the others in cells.
    Rows are rounded up to whole blocks. The product replaces `out`; one of `pairs` is added to it.

    A transition links a column only to the states from `reach[0]` before it to `reach[1]` after.
    The others are left out: from the depth of a step's product, or from the rows of `pairs`.
    """
    breadth, width, one_block = shape.block_cells, shape.width, shape.cells == shape.block_cells

    @inline
    def multiply(block: View, sizes: Any, left: Any, right: Any, out: Any, reach: Any) -> None:
        n_rows, depth, n_cells = sizes
        for cell in range(0, n_cells, breadth):
            first, stop = 0, n_rows if pairs else depth
            if not one_block:
                first = max(cell * width - reach[0], first)
                stop = min((cell + breadth) * width + reach[1], stop)
            for row in range(first & -height, stop, height) if pairs else range(0, n_rows, height):
                for r in range(height):
                    for c in range(breadth):
                        numbers.store(block, r * breadth + c, numbers.zero())
                for d in range(depth) if pairs else range(first, stop):
                    for r in range(height):
                        a = numbers.element(left[0], (row + r) * left[1] + d * left[2])
                        for c in range(breadth):
                            b = numbers.load(right[0], d * right[1] + (cell + c) * right[2])
                            total = numbers.fma(a, b, numbers.load(block, r * breadth + c))
                            numbers.store(block, r * breadth + c, total)
                for r in range(height):
                    for c in range(breadth):
                        at = (row + r) * out[1] + (cell + c) * out[2]
                        total = numbers.load(block, r * breadth + c)
                        if pairs:
                            total = numbers.add(total, numbers.load(out[0], at))
                        numbers.store(out[0], at, total)

    return multiply


def layout(spec: Spec, m: Namespace, numbers: Namespace) -> Namespace:
    """The rows layout."""
    shape, parts = spec.shape, spec.parts
    width, fixed_cells = shape.width, shape.cells
    pitch = sizing(spec).pitch
    step_product = _multiplier(numbers, shape, shape.block_rows, pairs=False)
    half = max(shape.block_rows // 2, 1)
    short_product = _multiplier(numbers, shape, half, pairs=False)
    halves = shape.block_rows > 2
    pair_product = _multiplier(numbers, shape, shape.pair_rows, pairs=True)

    @inline
    def states(job: Job) -> int:
        return job.n_states

    @inline
    def cells(job: Job) -> int:
        return fixed_cells if fixed_cells else job.n_cells

    @inline
    def rows(group: Group) -> int:
        return group.members

    @inline
    def living(job: Job, group: Group, t: int) -> int:
        count = group.members
        while t >= group.shortest and job.lengths[group.first + count - 1] <= t:
            count -= 1
        return count

    @inline
    def each(pointer: Pointer, first: int, row: int) -> Value:
        return pointer[first + row]

    @inline
    def state_of(cell: int) -> Value:
        return m.real(m.lane() + cell * width)

    @inline
    def pick(view: View, cell: int, state: int) -> Number:
        return numbers.element(view, cell * width + state)

    @inline
    def place(view: View, state: int, a: Number) -> None:
        cell = state // width
        here = m.lane() == state - cell * width
        numbers.store(view, cell, numbers.select(here, a, numbers.load(view, cell)))

    @inline
    def parameter(job: Job, cell: int) -> Number:
        return numbers.load(m.view_of(job.tables, 0), cell)

    @inline
    def look_up(job: Job, index: Value, cell: int) -> Number:
        return parameter(job, index + cell)

    @inline
    def fetch(pointer: Pointer, index: Value, offset: int) -> Value:
        return m.real(pointer[index + offset])

    @inline
    def common(pointer: Pointer, index: int) -> Value:
        return fetch(pointer, index, 0)

    @inline
    def post(pointer: Pointer, index: Value, active: Value, x: Value) -> None:
        if active:
            m.put(pointer, index, x)

    @inline
    def read(job: Job, pointer: Pointer, at: Value, cell: int, active: Value, fill: Value) -> Value:
        inside = (m.lane() < job.n_states - cell * width) & active
        return m.real(m.load_where(m.view_of(pointer, at + cell * width), inside, fill))

    @inline
    def write(job: Job, pointer: Pointer, at: Value, cell: int, active: Value, x: Value) -> None:
        inside = (m.lane() < job.n_states - cell * width) & active
        m.store_where(m.view_of(pointer, at + cell * width), inside, x)

    @inline
    def ask_for(job: Job, pointer: Pointer, at: Value, line: int) -> None:
        """Start to fetch a vector of states, of which a cache line holds `line`."""
        for element in range(0, cells(job) * width, line):
            m.prefetch(pointer, at + element)

    @inline
    def add_all(totals: Pointer, offset: int, cell: int, x: Value) -> None:
        view = m.view_of(totals, offset)
        m.store(view, cell, m.load(view, cell) + m.wide(x))

    @inline
    def sums(work: Work) -> tuple[View, View]:
        return work.starts, work.pairs

    @inline
    def index(x: Value) -> int:
        return int(m.uniform(x))

    @inline
    def reach(job: Job, back: bool) -> tuple[int, int]:
        at = tables.constants_at(job.n_states, cells(job), job.n_codes, width * parts)
        below, above = int(job.tables[at + tables.BELOW]), int(job.tables[at + tables.ABOVE])
        return (below, above) if back else (above, below)

    @inline
    def product(job: Job, work: Work, n_rows: int, back: bool, source: View, target: View) -> None:
        stride = pitch(job.n_cells)
        table = (
            tables.backward_at(job.n_states, cells(job)) if back else tables.forward_at(cells(job))
        )
        matrix = m.onward(m.view_of(job.tables, 0), table * parts)
        m.sync()
        done = (n_rows + half - 1) & -(2 * half) if halves else n_rows
        step_product(
            work.registers,
            (done, job.n_states, cells(job)),
            (source, stride * width, 1),
            (matrix, 1, job.n_states),
            (target, stride, 1),
            reach(job, back),
        )
        if halves and done < n_rows:
            short_product(
                work.registers,
                (half, job.n_states, cells(job)),
                (m.onward(source, done * stride * parts), stride * width, 1),
                (matrix, 1, job.n_states),
                (m.onward(target, done * stride * parts), stride, 1),
                reach(job, back),
            )
        m.sync()

    @inline
    def pair_up(job: Job, work: Work, first: int, depth: int) -> None:
        stride = pitch(job.n_cells)
        m.sync()
        pair_product(
            work.registers,
            (job.n_states, depth, cells(job)),
            (m.onward(work.history, first * stride * parts), 1, stride * width),
            (work.recent, stride, 1),
            (work.pairs, 1, cells(job) * width),
            reach(job, False),
        )
        m.sync()

    return Namespace(
        *(states, cells, rows, each, state_of, pick, parameter, look_up, fetch, post, read, write),
        *(living, sums, place, m.sync, add_all, index, product, pair_up, common),
        prepare=nothing,
        ask_for=ask_for if hasattr(m, "prefetch") and parts == 1 else nothing,
        across=numbers.across,
        total=m.sum_lanes,
        peak=m.max_lanes,
    )
