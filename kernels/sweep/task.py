"""One task of a sweep: forward and back over each of its groups, and each segment's score."""

from collections.abc import Callable, Sequence

import numpy as np

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.config import KernelConfig
from hmrnn_core.kernels.jit import View, inline
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.sweep.backtrace import backtrace_loop
from hmrnn_core.kernels.sweep.backward import backward_loop
from hmrnn_core.kernels.sweep.conditions import Branches, counts, is_call, stores_history
from hmrnn_core.kernels.sweep.forward import forward_loop
from hmrnn_core.kernels.sweep.ops import Window, make_ops
from hmrnn_core.kernels.sweep.parts import make_parts
from hmrnn_core.kernels.sweep.workspace import (
    ERROR_BOUND,
    N_ACCUMULATORS,
    WEIGHT,
    Regions,
    Workspace,
    partitioner,
)

# Counts are summed in the arithmetic's dtype for about this many terms, which keeps float32's
# rounding well below the contract.
TERMS_PER_FLUSH = 4096

_weighs_counts = is_call("counts")


def sweep_task(
    configs: Sequence[KernelConfig], simd: Machine
) -> Callable[[KernelArgs, int, Regions], None]:
    """The function that sweeps one task, for any of `configs`, which are all of one variant."""
    variant = configs[0].variant
    branches = Branches(configs)
    ops = make_ops(variant, simd)
    parts = make_parts(ops, branches)
    _, _, semiring, layout, tiles = ops
    chain, source, _, likelihood, error_bound, _, boundaries, _ = parts
    partition_workspace = partitioner(variant, simd.onward)
    is_exact = variant.semiring == "extended"
    sums_paths = variant.semiring != "max_plus"
    forward = forward_loop(ops, parts)
    backward = (backward_loop if sums_paths else backtrace_loop)(ops, parts)
    slots_in_row = simd.width if variant.layout == "across_sequences" else 1
    most_terms = 0 if is_exact else TERMS_PER_FLUSH  # an exact sweep may skip its last group

    @inline
    def sweep(args: KernelArgs, task: int, regions: Regions) -> None:
        work = simd.by_reference(partition_workspace(args, regions, task)[0])
        start_task(args, work)
        n_terms = 0
        last = args.tasks[task + 1] - 1
        for g in range(args.tasks[task], last + 1):
            group = read_group(args, g)
            if is_exact and args.retry:
                score = args.scores[layout.by_slot(args.segments, group.first, 0)]
                if score == score:
                    continue
                simd.sync()  # every lane has read the score before one replaces it
            prologue(args, work, group)
            # Forward through the windows, then back through them, each after its own forward.
            top = 0
            if stores_history(args) and group.longest > args.window:
                top = (group.longest - 1) // args.window
            for turn in range(2 * top + 1):
                window = open_window(args, work, group, turn, top)
                forward(args, work, group, window)
                if stores_history(args) and turn >= top:
                    go_back(args, work, group, window)
                    n_terms += (window.stop - window.start) * layout.count_rows(group)
                    if n_terms >= most_terms or (g == last and window.start == 0):
                        flush_counts(args, work)
                        n_terms = 0
            epilogue(args, work, group)

    @inline
    def start_task(args: KernelArgs, work: Workspace) -> None:
        totals = simd.view_of(args.totals, work.totals)
        for vector in range(args.totals_size // simd.width):
            simd.store(totals, vector, simd.wide(0))
        simd.sync()
        for row in range(args.tile_rows):  # products also read rows that are unused
            tiles.clear_row(args, work.filtered, row * args.pitch)
            if stores_history(args):
                tiles.clear_row(args, work.predicted_grad, row * args.pitch)
        error_bound.start_task(args, work)
        chain.start_task(args, work)
        source.start_task(args, work)

    @inline
    def read_group(args: KernelArgs, g: int) -> Group:
        return Group(
            first=g * args.tile_rows * slots_in_row,
            members=args.groups[4 * g],
            codes=args.groups[4 * g + 1],
            longest=args.groups[4 * g + 2],
            shortest=args.groups[4 * g + 3],
        )

    @inline
    def prologue(args: KernelArgs, work: Workspace, group: Group) -> None:
        for row in range(layout.count_rows(group)):
            tiles.clear_row(args, work.filtered, row * args.pitch)
            if stores_history(args):
                tiles.clear_row(args, work.backward, row * args.pitch)
            boundaries.enter(args, work, group, row)
            error_bound.start_row(args, work, row)
            semiring.store(work.mass, row, semiring.zero())
            semiring.store(work.closing, row, semiring.zero())
            for which in range(N_ACCUMULATORS):
                tiles.set_accumulator(work, row, which, simd.real(0))
            if counts(args):
                weight = simd.real(1)
                if args.weighted and _weighs_counts(args):
                    segment = layout.by_slot(args.segments, group.first, row)
                    weight = simd.real(layout.gather(args.weights, segment, 0))
                tiles.set_accumulator(work, row, WEIGHT, weight)
        chain.start_group(args, work, group)

    @inline
    def copy_tile(
        args: KernelArgs, group: Group, source: View, start: int, target: View, place: int
    ) -> None:
        for row in range(layout.count_rows(group)):
            for j in range(args.n_vectors):
                at = row * args.pitch + j
                semiring.store(target, place + at, semiring.load(source, start + at))

    @inline
    def open_window(args: KernelArgs, work: Workspace, group: Group, turn: int, top: int) -> Window:
        """Save or restore the checkpoint before a window. `top` is the number of the last one."""
        if not stores_history(args):
            return Window(0, group.longest, True)
        number = top - abs(top - turn)
        checkpoint = number * layout.count_rows(group) * args.pitch
        if turn < top:
            copy_tile(args, group, work.filtered, 0, work.checkpoints, checkpoint)
        elif turn > top:
            copy_tile(args, group, work.checkpoints, checkpoint, work.filtered, 0)
        copy_tile(args, group, work.filtered, 0, work.history, 0)
        start = number * args.window
        return Window(start, min(start + args.window, group.longest), turn <= top)

    @inline
    def turn_round(args: KernelArgs, work: Workspace, group: Group) -> None:
        """An impossible or skipped sequence gets the backward vector 0, and so no counts."""
        for row in range(layout.count_rows(group)):
            mass = semiring.load(work.mass, row)
            if args.chunked:
                mass = semiring.load(work.closing, row)
            closing = semiring.reciprocal(mass)
            if not is_exact and counts(args) and args.retry:
                segment = layout.by_slot(args.segments, group.first, row)
                score = simd.real(layout.gather(args.scores, segment, 0))
                closing = semiring.select(score == score, closing, semiring.zero())
            semiring.store(work.closing, row, closing)

    @branches.only_if(stores_history)
    @inline
    def go_back(args: KernelArgs, work: Workspace, group: Group, window: Window) -> None:
        if sums_paths:  # noqa: SIM102  (apart, so that Numba leaves it out of other builds)
            if window.first_time:
                turn_round(args, work, group)
        backward(args, work, group, window)

    @branches.only_if(counts)
    @inline
    def flush_counts(args: KernelArgs, work: Workspace) -> None:
        chain.flush(args, work)
        source.flush(args, work)

    @inline
    def finalize(args: KernelArgs, work: Workspace, group: Group, row: int) -> None:
        """Write a row's scores: NaN where the sweep cannot vouch for its results."""
        score = likelihood.score(args, work, group, row)
        bound = simd.wide(layout.sum_values(tiles.accumulator(work, row, ERROR_BOUND)))
        certain = ((bound <= error_bound.limit) & (score < np.inf)) | (score == -np.inf)
        segment = layout.by_slot(args.segments, group.first, row)
        used = layout.by_slot(args.lengths, group.first, row) > 0
        layout.scatter(args.scores, segment, used, simd.where(certain, score, np.nan))

    @inline
    def epilogue(args: KernelArgs, work: Workspace, group: Group) -> None:
        chain.finish_group(args, work, group)
        for row in range(layout.count_rows(group)):
            if is_exact or not args.retry:
                finalize(args, work, group, row)
            if sums_paths and stores_history(args):
                boundaries.leave(args, work, group, row)

    return sweep
