"""The layout for restarts: every lane sweeps the same sequence, under a model of its own.

A step is that of lanes.py, which says what each function is for. The tables, weights, scores and
counts have one more axis, the last, for the lanes. Only "counts" on symbols, in one task, is built.
"""

from hmrnn_core.kernels import lanes
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, inline
from hmrnn_core.kernels.job import Job, Spec


def layout(spec: Spec, m: Namespace, numbers: Namespace) -> Namespace:
    """The models layout."""

    @inline
    def common(pointer: Pointer, index: int) -> Value:
        return m.load(m.view_of(pointer, 0), index)

    @inline
    def each(pointer: Pointer, first: int, _: int) -> Value:
        return pointer[first]

    @inline
    def fetch(pointer: Pointer, index: Value, offset: int) -> Value:
        return common(pointer, index + offset)

    @inline
    def look_up(job: Job, index: Value, cell: int) -> Number:
        return common(job.tables, index + cell)

    @inline
    def post(pointer: Pointer, index: Value, _: Value, x: Value) -> None:
        m.store(m.view_of(pointer, 0), index, x)

    @inline
    def add_all(totals: Pointer, offset: int, cell: int, x: Value) -> None:
        m.store(m.view_of(totals, 0), offset + cell, common(totals, offset + cell) + x)

    own = lanes.layout(spec, m, numbers, common)
    return own.extend(each, fetch, look_up, post, add_all)
