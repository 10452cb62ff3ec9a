"""An initial distribution and a transition matrix that all sequences and steps share."""

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.chains.protocol import Chain
from hmrnn_core.kernels.jit import Number, Value, View, inline, namespace, nothing
from hmrnn_core.kernels.sweep.conditions import Branches, counts
from hmrnn_core.kernels.sweep.ops import Ops, Step, Window
from hmrnn_core.kernels.sweep.workspace import WEIGHT, Workspace
from hmrnn_core.kernels.tables import places


def shared_chain(ops: Ops, branches: Branches) -> Chain:
    """The chain in `args.chain_table`."""
    variant, simd, semiring, layout, tiles = ops
    span = variant.span

    @inline
    def clear_counts(args: KernelArgs, work: Workspace) -> None:
        tiles.clear_row(args, work.starts, 0)
        for i in range(args.n_vectors * span):
            tiles.clear_row(args, work.pairs, i * args.n_vectors)

    @inline
    def start_task(args: KernelArgs, work: Workspace) -> None:
        layout.prepare(args, work)
        if counts(args):
            clear_counts(args, work)

    @inline
    def load(*_: object) -> Value:
        return simd.real(0)

    @inline
    def start(args: KernelArgs, work: Workspace, group: Group, shift: Value) -> Value:
        for row in range(layout.count_rows(group)):
            opens = layout.by_slot(args.opens, group.first, row) > 0
            for j in range(args.n_vectors):
                at = row * args.pitch + j
                h1 = layout.read_table(args.chain_table, j)
                if args.chunked:
                    h1 = semiring.select(opens, h1, semiring.load(work.predicted, at))
                semiring.store(work.predicted, at, h1)
        return shift

    @inline
    def predict(args: KernelArgs, work: Workspace, n_rows: int, source: View, target: View) -> None:
        layout.multiply(args, work, n_rows, False, source, target)

    @inline
    def fixed_shift(args: KernelArgs, group: Group, row: int) -> Value:
        n_starts = simd.wide(layout.by_slot(args.opens, group.first, row))
        n_transitions = simd.wide(layout.by_slot(args.lengths, group.first, row)) - n_starts
        by_start = simd.wide(tiles.chain_constant(args, places.INITIAL_SHIFT))
        by_transition = simd.wide(tiles.chain_constant(args, places.TRANSITION_SHIFT))
        return n_transitions * by_transition + n_starts * by_start

    @inline
    def transition(args: KernelArgs, _: Workspace, i: int, j: int) -> Number:
        at = places.unfloored_at(args.n_states, args.n_vectors)
        return layout.read_table(args.chain_table, at + j * args.n_states + i)

    @inline
    def place_in_recent(args: KernelArgs, window: Window, t: int) -> int:
        """Transitions are counted `pair_depth` steps at a time, from the window's first one."""
        first = window.start if args.chunked else max(window.start, 1)
        return (t - first) & (args.pair_depth - 1)

    @branches.only_if(counts)
    @inline
    def accumulate_counts(args: KernelArgs, work: Workspace, step: Step, window: Window) -> None:
        weight = semiring.lift(tiles.accumulator(work, step.row, WEIGHT))
        tile = place_in_recent(args, window, step.t) * layout.count_rows(step.group) * args.pitch
        for j in range(args.n_vectors):
            predicted_grad = semiring.load(work.predicted_grad, step.first + j)
            semiring.store(work.recent, tile + step.first + j, semiring.mul(predicted_grad, weight))
        if step.t == 0:
            opens = layout.by_slot(args.opens, step.group.first, step.row) > 0
            for j in range(args.n_vectors):
                before = semiring.load(work.starts, j)
                after = semiring.add(before, semiring.mul(semiring.load(work.posterior, j), weight))
                if args.chunked:
                    after = semiring.select(opens, after, before)
                semiring.store(work.starts, j, after)

    @branches.only_if(counts)
    @inline
    def accumulate_transitions(
        args: KernelArgs, work: Workspace, group: Group, window: Window, t: int
    ) -> None:
        if place_in_recent(args, window, t) == 0:
            n_rows = layout.count_rows(group)
            n_steps = min(args.pair_depth, window.stop - t)
            layout.accumulate_pairs(args, work, (t - window.start) * n_rows, n_steps * n_rows)

    @inline
    def backward_step(
        args: KernelArgs, work: Workspace, group: Group, window: Window, t: int
    ) -> None:
        n_living = layout.count_living(args, group, t)
        layout.multiply(args, work, n_living, True, work.predicted_grad, work.backward)
        accumulate_transitions(args, work, group, window, t)

    @inline
    def flush(args: KernelArgs, work: Workspace) -> None:
        row_size = args.n_vectors * span
        starts, pairs = layout.summed(args, work)
        for j in range(args.n_vectors):
            layout.reduce_add(args, work.totals, j, semiring.plain(semiring.load(starts, j)))
            for i in range(args.n_states):
                pair = semiring.load(pairs, j * row_size + i)
                count = semiring.plain(semiring.mul(transition(args, work, i, j), pair))
                layout.reduce_add(args, work.totals + (1 + i) * row_size, j, count)
        clear_counts(args, work)

    @inline
    def stage_transitions_into(args: KernelArgs, work: Workspace, _: Step, state: Value) -> None:
        at = places.backward_at(args.n_states, args.n_vectors)
        for j in range(args.n_vectors):
            logs = layout.look_up(args.chain_table, state, at + j * args.n_states)
            simd.store(work.staged, j, logs)

    return namespace(
        Chain,
        *(start_task, load, start, predict, fixed_shift, transition, backward_step, flush),
        stage_transitions_into,
        accumulate_counts=accumulate_counts,
        start_group=nothing,
        finish_group=nothing,
    )
