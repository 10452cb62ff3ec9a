"""The layout for restarts: every lane sweeps the same sequence, under a model of its own.

A step is as in across_sequences.py. The tables, weights, scores and counts have one more axis, the
last, for the lanes. It serves only "counts" on symbols, in one task.
"""

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Number, Pointer, Value, View, inline, namespace
from hmrnn_core.kernels.layouts.across_sequences import vector_for_each_state
from hmrnn_core.kernels.layouts.protocol import Layout
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.protocol import Semiring


def across_models(simd: Machine, semiring: Semiring) -> Layout:
    @inline
    def by_slot(pointer: Pointer, first: int, _: int) -> Value:
        return pointer[first]

    @inline
    def read_table(table: Pointer, place: int) -> Number:
        return simd.load(simd.view_of(table, 0), place)

    @inline
    def gather(pointer: Pointer, index: Value, offset: int) -> Value:
        return read_table(pointer, index + offset)

    @inline
    def scatter(pointer: Pointer, index: Value, _: Value, x: Value) -> None:
        simd.store(simd.view_of(pointer, 0), index, x)

    @inline
    def reduce_add(args: KernelArgs, at: int, j: int, x: Value) -> None:
        simd.store(simd.view_of(args.totals, 0), at + j, gather(args.totals, at, j) + x)

    @inline
    def add_row(args: KernelArgs, at: Value, row: View) -> None:
        for j in range(args.n_states):
            reduce_add(args, at, j, simd.load(row, j))

    return namespace(
        Layout,
        *(by_slot, read_table, gather, scatter, reduce_add, add_row),
        **vector_for_each_state(simd, semiring, read_table),
        read_constant=read_table,
        look_up=gather,
        keep_if=None,
        read_row=None,
        write_row=None,
    )
