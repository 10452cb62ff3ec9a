"""The operations that every part of the sweep is written in."""

from functools import cache
from typing import NamedTuple, Protocol

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.config import Variant
from hmrnn_core.kernels.jit import Number, Value, View, inline, namespace
from hmrnn_core.kernels.layouts.across_models import across_models
from hmrnn_core.kernels.layouts.across_sequences import across_sequences
from hmrnn_core.kernels.layouts.across_states import across_states
from hmrnn_core.kernels.layouts.protocol import Layout
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.choice import semiring_named
from hmrnn_core.kernels.semirings.protocol import Semiring
from hmrnn_core.kernels.sweep.conditions import reads_densities
from hmrnn_core.kernels.sweep.workspace import N_ACCUMULATORS, Workspace
from hmrnn_core.kernels.tables import places


class Window(NamedTuple):
    """The steps whose history is kept at once."""

    start: int
    stop: int
    first_time: bool  # false when they are swept again, only to get their history back


class Step(NamedTuple):
    """One row of a group's tile, at step t."""

    group: Group
    row: int
    t: int
    first: int  # the row's first number in a tile
    past: int  # how many rows of the window come before it
    in_history: int  # the first number of its filtered state in `Workspace.history`
    length: Value  # of the segment
    active: Value  # whether the segment has a step t; if not, its lanes run on idly
    position: Value  # among the steps of the caller's arrays
    code: Value  # of the symbol that is observed, if there are symbols


class Tiles(Protocol):
    def locate(self, args: KernelArgs, group: Group, row: int, t: int, start: int) -> Step:
        """A step of the window that begins at `start`."""

    def clear_row(self, args: KernelArgs, view: View, first: int) -> None: ...

    def sum_row(self, args: KernelArgs, view: View, first: int) -> Number: ...

    def accumulator(self, work: Workspace, row: int, which: int) -> Value: ...

    def set_accumulator(self, work: Workspace, row: int, which: int, x: Value) -> None: ...

    def chain_constant(self, args: KernelArgs, which: int) -> Value:
        """One of the constants in a shared chain's table."""


class Ops(NamedTuple):
    variant: Variant
    simd: Machine
    semiring: Semiring
    layout: Layout
    tiles: Tiles


@cache
def make_ops(variant: Variant, simd: Machine) -> Ops:
    """Builds of one variant share these, and so the time that it takes to compile them."""
    semiring = semiring_named(variant.semiring, simd, variant.dtype, variant.tangent)
    if variant.layout == "across_states":
        layout = across_states(simd, semiring, variant.parts)
    elif variant.layout == "across_sequences":
        layout = across_sequences(simd, semiring)
    else:
        layout = across_models(simd, semiring)
    return Ops(variant, simd, semiring, layout, _tiles(variant, simd, semiring, layout))


def _tiles(variant: Variant, simd: Machine, semiring: Semiring, layout: Layout) -> Tiles:
    number_size = variant.span * variant.parts

    @inline
    def locate(args: KernelArgs, group: Group, row: int, t: int, start: int) -> Step:
        n_rows = layout.count_rows(group)
        past = (t - start) * n_rows + row
        length = layout.by_slot(args.lengths, group.first, row)
        code = length  # any value of the right type
        if not reads_densities(args):
            code = layout.by_slot(args.codes, group.codes + t * group.members, row)
        return Step(
            group=group,
            row=row,
            t=t,
            first=row * args.pitch,
            past=past,
            in_history=(past + n_rows) * args.pitch,
            length=length,
            active=length > t,
            position=layout.by_slot(args.origins, group.first, row) + t,
            code=code,
        )

    @inline
    def clear_row(args: KernelArgs, view: View, first: int) -> None:
        for j in range(args.n_vectors):
            semiring.store(view, first + j, semiring.zero())

    @inline
    def sum_row(args: KernelArgs, view: View, first: int) -> Number:
        total = semiring.load(view, first)
        for j in range(1, args.n_vectors):
            total = semiring.add(total, semiring.load(view, first + j))
        return layout.sum_states(total)

    @inline
    def accumulator(work: Workspace, row: int, which: int) -> Value:
        return simd.load(work.accumulators, row * N_ACCUMULATORS + which)

    @inline
    def set_accumulator(work: Workspace, row: int, which: int, x: Value) -> None:
        simd.store(work.accumulators, row * N_ACCUMULATORS + which, x)

    @inline
    def chain_constant(args: KernelArgs, which: int) -> Value:
        at = places.constants_at(args.n_states, args.n_vectors, number_size)
        return layout.read_constant(args.chain_table, at + which)

    return namespace(
        Tiles, locate, clear_row, sum_row, accumulator, set_accumulator, chain_constant
    )
