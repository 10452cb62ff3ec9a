"""What enters and leaves a segment that is a chunk of a longer sequence.

`KernelArgs.boundaries` has the four planes that arguments.py names. kernels/chunks/ fills the two
that are given, and checks the two that are found.
"""

from typing import Protocol

import numpy as np

from hmrnn_core.kernels.arguments import ENTRY, EXIT, REACHED, RETURNED, Group, KernelArgs
from hmrnn_core.kernels.jit import Value, inline, namespace
from hmrnn_core.kernels.sweep.conditions import Branches, is_chunked
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import Workspace


class Boundaries(Protocol):
    def enter(self, args: KernelArgs, work: Workspace, group: Group, row: int) -> None:
        """Set `filtered` to the state before the chunk."""

    def reach(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """If a chunk ends here, write its filtered state, and weigh that by its exit."""

    def weigh_by_exit(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """Multiply `work.spare` by the exit of the chunks that end here."""

    def leave(self, args: KernelArgs, work: Workspace, group: Group, row: int) -> None:
        """Write the backward vector from before the chunk."""


def chunk_boundaries(ops: Ops, branches: Branches) -> Boundaries:
    """Chunks are swept only in the semirings whose numbers are plain values."""
    variant, simd, semiring, layout, _ = ops
    ZERO = np.dtype(variant.dtype).type(0)

    @inline
    def place(args: KernelArgs, group: Group, row: int, plane: int) -> Value:
        segment = layout.by_slot(args.segments, group.first, row)
        return (segment + plane * args.n_segments) * args.n_states

    @inline
    def stage_exit(args: KernelArgs, work: Workspace, step: Step) -> None:
        at = place(args, step.group, step.row, EXIT)
        layout.read_row(args, args.boundaries, at, step.length == step.t + 1, ZERO, work.staged)

    @inline
    def enter(args: KernelArgs, work: Workspace, group: Group, row: int) -> None:
        continues = layout.by_slot(args.opens, group.first, row) == 0
        filtered = simd.onward(work.filtered, row * args.pitch)
        at = place(args, group, row, ENTRY)
        layout.read_row(args, args.boundaries, at, continues, ZERO, filtered)

    @inline
    def reach(args: KernelArgs, work: Workspace, step: Step) -> None:
        if step.t + 1 < step.group.shortest:
            return
        stage_exit(args, work, step)
        pending = semiring.load(work.pending, step.row)
        mass = semiring.zero()
        for j in range(args.n_vectors):
            filtered = semiring.mul(semiring.load(work.filtered, step.first + j), pending)
            semiring.store(work.spare, j, filtered)
            mass = semiring.fma(filtered, simd.load(work.staged, j), mass)
        ending = step.length == step.t + 1
        at = place(args, step.group, step.row, REACHED)
        layout.write_row(args, args.boundaries, at, ending, work.spare)
        earlier = semiring.load(work.closing, step.row)
        closing = semiring.select(ending, layout.sum_states(mass), earlier)
        semiring.store(work.closing, step.row, closing)

    @inline
    def weigh_by_exit(args: KernelArgs, work: Workspace, step: Step) -> None:
        stage_exit(args, work, step)
        for j in range(args.n_vectors):
            weighed = semiring.mul(semiring.load(work.spare, j), simd.load(work.staged, j))
            semiring.store(work.spare, j, weighed)

    @inline
    def leave(args: KernelArgs, work: Workspace, group: Group, row: int) -> None:
        used = layout.by_slot(args.lengths, group.first, row) > 0
        backward = simd.onward(work.backward, row * args.pitch)
        layout.write_row(args, args.boundaries, place(args, group, row, RETURNED), used, backward)

    if_chunked = branches.only_if(is_chunked)
    return namespace(
        Boundaries,
        enter=if_chunked(enter),
        reach=if_chunked(reach),
        weigh_by_exit=if_chunked(weigh_by_exit),
        leave=if_chunked(leave),
    )
