"""A chain that differs between sequences or steps: an index picks each step's matrix.

The matrices are read from the caller's logs as they are needed. A *steady* index is by sequence, so
a matrix is read once, and its counts are summed until the sequence is done. If the matrices are
*exclusive*, each has one owner, who writes its counts as they are. Otherwise the counts are
weighted and added to the task's totals.

A tile has one row.
"""

import numpy as np

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.chains.protocol import Chain
from hmrnn_core.kernels.jit import Number, Value, View, inline, namespace, nothing
from hmrnn_core.kernels.sweep.conditions import Branches, counts
from hmrnn_core.kernels.sweep.io import Io
from hmrnn_core.kernels.sweep.ops import Ops, Step, Window
from hmrnn_core.kernels.sweep.workspace import CHAIN_SHIFT, WEIGHT, Workspace


def indexed_chain(ops: Ops, branches: Branches, io: Io) -> Chain:
    """The chain in `args.initial`, `args.matrices` and `args.matrix_index`."""
    variant, simd, semiring, layout, tiles = ops
    span = variant.span
    NEG_INF = np.dtype(variant.dtype).type(-np.inf)

    @inline
    def has_transition(args: KernelArgs, group: Group, t: int) -> Value:
        """Whether one leads into step t. The first step of a sequence has none."""
        length = layout.by_slot(args.lengths, group.first, 0)
        return (length > t) & (layout.by_slot(args.opens, group.first, 0) <= t)

    @inline
    def matrix_into(args: KernelArgs, group: Group, t: int) -> Value:
        """The number of the matrix that leads into step t. Where none does, that of some matrix."""
        if args.steady:
            return layout.gather(
                args.matrix_index, layout.by_slot(args.sequences, group.first, 0), 0
            )
        before = layout.by_slot(args.origins, group.first, 0) + (t - 1)
        return layout.gather(
            args.matrix_index, layout.keep_if(has_transition(args, group, t), before), 0
        )

    @inline
    def read_matrix(args: KernelArgs, work: Workspace, matrix: Value, active: Value) -> None:
        """Fill `work.matrix`, and its shift."""
        k = args.n_states
        peak = simd.real(NEG_INF)
        for i in range(k):
            io.read_row(args, args.matrices, matrix * (k * k) + i * k, active, NEG_INF, work.staged)
            peak = simd.maximum(io.find_peak(args, work), peak)
        shift = io.shift_for(peak)
        tiles.set_accumulator(work, 0, CHAIN_SHIFT, shift)
        for i in range(k):
            at = matrix * (k * k) + i * k
            io.stage_logs(args, work, args.matrices, args.matrices_tangent, at, active)
            for j in range(args.n_vectors):
                semiring.store(
                    work.matrix, i * args.n_vectors + j, io.staged_number(work, shift, j)
                )

    @inline
    def start_group(args: KernelArgs, work: Workspace, group: Group) -> None:
        if args.steady:
            length = layout.by_slot(args.lengths, group.first, 0)
            has_any = length > layout.by_slot(args.opens, group.first, 0)
            read_matrix(args, work, matrix_into(args, group, 0), has_any)
            if counts(args):
                for i in range(args.n_states):
                    tiles.clear_row(args, work.pairs, i * args.n_vectors)

    @inline
    def load(args: KernelArgs, work: Workspace, group: Group, t: int) -> Value:
        if not args.steady:
            read_matrix(args, work, matrix_into(args, group, t), has_transition(args, group, t))
        return tiles.accumulator(work, 0, CHAIN_SHIFT)

    @inline
    def transition(args: KernelArgs, work: Workspace, i: int, j: int) -> Number:
        return semiring.load(work.matrix, i * args.n_vectors + j)

    @inline
    def opens_sequence(args: KernelArgs, group: Group) -> Value:
        used = layout.by_slot(args.lengths, group.first, 0) > 0
        return used & (layout.by_slot(args.opens, group.first, 0) > 0)

    @inline
    def stage_initial(args: KernelArgs, work: Workspace, group: Group) -> Value:
        """Returns its shift."""
        at = layout.by_slot(args.sequences, group.first, 0) * args.n_states
        active = opens_sequence(args, group)
        io.stage_logs(args, work, args.initial, args.initial_tangent, at, active)
        return io.shift_for(io.find_peak(args, work))

    @inline
    def start(args: KernelArgs, work: Workspace, group: Group, shift: Value) -> Value:
        opens = layout.by_slot(args.opens, group.first, 0) > 0
        initial_shift = stage_initial(args, work, group)
        for j in range(args.n_vectors):
            h1 = io.staged_number(work, initial_shift, j)
            if args.chunked:
                h1 = semiring.select(opens, h1, semiring.load(work.predicted, j))
            semiring.store(work.predicted, j, h1)
        return simd.where(opens, initial_shift, shift)

    @inline
    def predict(args: KernelArgs, work: Workspace, _: int, source: View, target: View) -> None:
        layout.sync()
        for j in range(args.n_vectors):
            total = semiring.zero()
            for i in range(args.n_states):
                floored = semiring.floor_transition(transition(args, work, i, j))
                total = semiring.fma(layout.pick(source, 0, i), floored, total)
            semiring.store(target, j, total)
        layout.sync()

    @inline
    def fixed_shift(*_: object) -> Value:
        return simd.wide(0)

    @branches.only_if(counts)
    @inline
    def accumulate_counts(args: KernelArgs, work: Workspace, step: Step, _: Window) -> None:
        if step.t == 0:
            shift = stage_initial(args, work, step.group)
            for j in range(args.n_vectors):
                predicted_grad = semiring.load(work.predicted_grad, j)
                count = semiring.mul(io.staged_number(work, shift, j), predicted_grad)
                simd.store(work.staged, j, semiring.plain(count))
            at = layout.by_slot(args.sequences, step.group.first, 0) * args.n_states
            active = opens_sequence(args, step.group)
            io.write_row(args, args.initial_counts, at, active, work.staged)

    @inline
    def stage_count(args: KernelArgs, work: Workspace, i: int, j: int, pair: Number) -> None:
        """`pair` lacks the factor of its transition."""
        count = semiring.mul(transition(args, work, i, j), pair)
        simd.store(work.staged, j, semiring.plain(count))

    @inline
    def write_counts(
        args: KernelArgs, work: Workspace, matrix: Value, i: int, active: Value
    ) -> None:
        """The staged counts, which are those of a matrix's row i."""
        row = matrix * args.n_states + i
        if args.exclusive:
            io.write_row(args, args.matrix_counts, row * args.n_states, active, work.staged)
            return
        weight = tiles.accumulator(work, 0, WEIGHT)
        for j in range(args.n_vectors):
            simd.store(work.staged, j, simd.load(work.staged, j) * weight)
        layout.add_row(args, (row + 1) * (args.n_vectors * span) + work.totals, work.staged)

    @branches.only_if(counts)
    @inline
    def accumulate_transitions(
        args: KernelArgs, work: Workspace, group: Group, window: Window, t: int
    ) -> None:
        matrix = matrix_into(args, group, t)
        active = has_transition(args, group, t)
        for i in range(args.n_states):
            before = layout.pick(work.history, (t - window.start) * args.pitch, i)
            for j in range(args.n_vectors):
                pair = semiring.mul(before, semiring.load(work.predicted_grad, j))
                if args.steady:
                    at = i * args.n_vectors + j
                    semiring.store(
                        work.pairs, at, semiring.add(semiring.load(work.pairs, at), pair)
                    )
                else:
                    stage_count(args, work, i, j, pair)
            if not args.steady:
                write_counts(args, work, matrix, i, active)

    @inline
    def backward_step(
        args: KernelArgs, work: Workspace, group: Group, window: Window, t: int
    ) -> None:
        for i in range(args.n_states):
            total = semiring.zero()
            for j in range(args.n_vectors):
                floored = semiring.floor_transition(transition(args, work, i, j))
                total = semiring.fma(floored, semiring.load(work.predicted_grad, j), total)
            layout.place(work.backward, i, layout.sum_states(total))
        accumulate_transitions(args, work, group, window, t)
        layout.sync()

    @branches.only_if(counts)
    @inline
    def finish_group(args: KernelArgs, work: Workspace, group: Group) -> None:
        if args.steady:
            matrix = matrix_into(args, group, 0)
            used = layout.by_slot(args.lengths, group.first, 0) > 0
            for i in range(args.n_states):
                for j in range(args.n_vectors):
                    stage_count(args, work, i, j, semiring.load(work.pairs, i * args.n_vectors + j))
                write_counts(args, work, matrix, i, used)

    @inline
    def stage_transitions_into(args: KernelArgs, work: Workspace, step: Step, state: Value) -> None:
        """What they share is taken out, or it could swamp the history that they are added to."""
        k = args.n_states
        column = matrix_into(args, step.group, step.t + 1) * (k * k) + state
        peak = simd.real(NEG_INF)
        for j in range(args.n_vectors):
            inside = (layout.state_numbers(j) < k) & (step.length > step.t + 1)
            at = simd.integer(layout.state_numbers(j)) * k + column
            logs = io.gather(args, args.matrices, simd.where(inside, at, 0))
            logs = simd.where(inside, logs, NEG_INF)
            simd.store(work.staged, j, logs)
            peak = simd.maximum(logs, peak)
        shift = io.shift_for(peak)
        for j in range(args.n_vectors):
            simd.store(work.staged, j, simd.load(work.staged, j) - shift)

    return namespace(
        Chain,
        *(start_group, load, start, predict, fixed_shift, transition, backward_step),
        stage_transitions_into,
        accumulate_counts=accumulate_counts,
        finish_group=finish_group,
        start_task=nothing,
        flush=nothing,
    )
