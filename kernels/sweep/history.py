"""What the forward loop keeps for the backward one."""

from typing import Protocol

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.jit import Number, Value, inline, namespace
from hmrnn_core.kernels.sources.protocol import EmissionSource
from hmrnn_core.kernels.sweep.conditions import (
    Branches,
    caches_emissions,
    is_filter_vjp,
    stores_history,
)
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import Workspace


class History(Protocol):
    def keep_state(
        self,
        args: KernelArgs,
        work: Workspace,
        step: Step,
        j: int,
        h1: Number,
        emitted: Number,
        h3: Number,
    ) -> None:
        """Take vector j of a step. `h3` is without floors."""

    def keep_step(self, args: KernelArgs, work: Workspace, step: Step, scale: Number) -> None:
        """Finish the step, now that its scale is known."""

    def recall_emissions(self, args: KernelArgs, work: Workspace, step: Step) -> Value:
        """As the source's `observe`, on the way back."""

    def emitted(
        self, args: KernelArgs, work: Workspace, step: Step, shift: Value, j: int
    ) -> Number:
        """As the source's, on the way back."""


def history(ops: Ops, branches: Branches, source: EmissionSource) -> History:
    _, simd, semiring, _, _ = ops

    @branches.only_if(stores_history)
    @inline
    def keep_state(
        args: KernelArgs,
        work: Workspace,
        step: Step,
        j: int,
        h1: Number,
        emitted: Number,
        h3: Number,
    ) -> None:
        semiring.store(work.spare, j, h3)
        if is_filter_vjp(args):
            semiring.store(work.predicted_history, step.past * args.pitch + j, h1)
        if caches_emissions(args):
            semiring.store(work.emitted_history, step.past * args.pitch + j, emitted)

    @branches.only_if(stores_history)
    @inline
    def keep_step(args: KernelArgs, work: Workspace, step: Step, scale: Number) -> None:
        for j in range(args.n_vectors):
            filtered = semiring.mul(semiring.load(work.spare, j), scale)
            semiring.store(work.history, step.in_history + j, filtered)
        semiring.store(work.scales, step.past, scale)

    @inline
    def no_shift(*_: object) -> Value:
        return simd.real(0)

    @inline
    def cached(args: KernelArgs, work: Workspace, step: Step, _: Value, j: int) -> Number:
        return semiring.load(work.emitted_history, step.past * args.pitch + j)

    return namespace(
        History,
        keep_state=keep_state,
        keep_step=keep_step,
        recall_emissions=branches.choose(caches_emissions, no_shift, source.observe),
        emitted=branches.choose(caches_emissions, cached, source.emitted),
    )
