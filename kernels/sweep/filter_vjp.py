"""A loss on the filter's states, which adds its own derivatives to the backward loop at each step.

Its chain is an indexed one, so a tile has one row.
"""

from typing import Protocol

import numpy as np

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Pointer, View, inline, namespace
from hmrnn_core.kernels.sweep.conditions import Branches, is_filter_vjp
from hmrnn_core.kernels.sweep.io import Io
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import Workspace


class FilterVjp(Protocol):
    def weigh_likelihood(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """Multiply `work.spare` by the loss's derivative by the log-likelihood."""

    def add_to_backward(self, args: KernelArgs, work: Workspace, step: Step) -> None: ...

    def add_to_predicted_grad(self, args: KernelArgs, work: Workspace, step: Step) -> None: ...


def filter_vjp(ops: Ops, branches: Branches, io: Io) -> FilterVjp:
    variant, simd, semiring, layout, tiles = ops
    ZERO = np.dtype(variant.dtype).type(0)

    @inline
    def weigh_likelihood(args: KernelArgs, work: Workspace, step: Step) -> None:
        segment = layout.by_slot(args.segments, step.group.first, step.row)
        weight = semiring.lift(simd.real(layout.gather(args.weights, segment, 0)))
        for j in range(args.n_vectors):
            semiring.store(work.spare, j, semiring.mul(semiring.load(work.spare, j), weight))

    @inline
    def add_derivative(
        args: KernelArgs,
        work: Workspace,
        step: Step,
        cotangents: Pointer,
        states: View,
        first: int,
        target: View,
    ) -> None:
        """Add to `target` the derivative by a row of `states`, given that by the row normalised."""
        possible = semiring.size(semiring.load(work.closing, 0)) > ZERO
        share = semiring.reciprocal(tiles.sum_row(args, states, first))
        io.read_row(args, cotangents, step.position * args.n_states, step.active, ZERO, work.staged)
        mean = simd.real(ZERO)
        for j in range(args.n_vectors):
            state = semiring.plain(semiring.mul(semiring.load(states, first + j), share))
            mean = simd.fma(simd.load(work.staged, j), state, mean)
        mean = layout.sum_values(mean)
        for j in range(args.n_vectors):
            centred = simd.where(step.active & possible, simd.load(work.staged, j) - mean, ZERO)
            total = semiring.fma(semiring.lift(centred), share, semiring.load(target, j))
            semiring.store(target, j, total)

    @inline
    def add_to_backward(args: KernelArgs, work: Workspace, step: Step) -> None:
        cotangents = args.filtered_cotangent
        add_derivative(args, work, step, cotangents, work.history, step.in_history, work.backward)

    @inline
    def add_to_predicted_grad(args: KernelArgs, work: Workspace, step: Step) -> None:
        cotangents = args.predicted_cotangent
        states = work.predicted_history
        first = step.past * args.pitch
        add_derivative(args, work, step, cotangents, states, first, work.predicted_grad)

    if_asked = branches.only_if(is_filter_vjp)
    return namespace(
        FilterVjp,
        weigh_likelihood=if_asked(weigh_likelihood),
        add_to_backward=if_asked(add_to_backward),
        add_to_predicted_grad=if_asked(add_to_predicted_grad),
    )
