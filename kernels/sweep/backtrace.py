"""Viterbi's way back. It finds each best predecessor again, so no pointers are stored."""

import numpy as np

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.jit import Value, inline
from hmrnn_core.kernels.sweep.forward import Loop
from hmrnn_core.kernels.sweep.ops import Ops, Step, Window
from hmrnn_core.kernels.sweep.parts import Parts
from hmrnn_core.kernels.sweep.workspace import NEXT_STATE, Workspace


def backtrace_loop(ops: Ops, parts: Parts) -> Loop:
    """The function that writes the best path through the window that is in `work.history`."""
    _, simd, _, layout, tiles = ops
    chain = parts.chain
    boundaries = parts.boundaries

    @inline
    def backtrace(args: KernelArgs, work: Workspace, group: Group, window: Window) -> None:
        for t in range(window.stop - 1, window.start - 1, -1):
            for row in range(layout.count_rows(group)):
                step = tiles.locate(args, group, row, t, window.start)
                stage_onward(args, work, step)
                state = best_state(args, work, step)
                tiles.set_accumulator(work, row, NEXT_STATE, state)
                layout.scatter(args.path, step.position, step.active, state)

    @inline
    def stage_onward(args: KernelArgs, work: Workspace, step: Step) -> None:
        """The log of going on from each state: to the path's next one, or out of the segment."""
        some_have_ended = step.t + 1 >= step.group.shortest
        if some_have_ended:
            for j in range(args.n_vectors):
                simd.store(work.spare, j, simd.real(0.0))
            boundaries.weigh_by_exit(args, work, step)
        following = layout.as_index(tiles.accumulator(work, step.row, NEXT_STATE))
        chain.stage_transitions_into(args, work, step, following)
        if some_have_ended:
            goes_on = step.length > step.t + 1
            for j in range(args.n_vectors):
                onward = simd.where(goes_on, simd.load(work.staged, j), simd.load(work.spare, j))
                simd.store(work.staged, j, onward)

    @inline
    def best_state(args: KernelArgs, work: Workspace, step: Step) -> Value:
        """Of equally good states it takes the first."""
        best = simd.real(-np.inf)
        state = simd.real(0.0)
        for j in range(args.n_vectors):
            score = simd.load(work.history, step.in_history + j) + simd.load(work.staged, j)
            state = simd.where(score > best, layout.state_numbers(j), state)
            best = simd.maximum(score, best)
        return -layout.max_values(simd.where(best == layout.max_values(best), -state, -np.inf))

    return backtrace
