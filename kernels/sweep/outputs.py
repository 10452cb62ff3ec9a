"""Write the results that a call has for each step."""

from collections.abc import Callable
from typing import Protocol

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.chains.protocol import Chain
from hmrnn_core.kernels.jit import Number, Pointer, Value, View, inline, namespace
from hmrnn_core.kernels.sweep.conditions import Branches, counts, is_call, reads_densities
from hmrnn_core.kernels.sweep.io import Io
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import Workspace

_is_smooth = is_call("smooth")


class Outputs(Protocol):
    def write_filtered(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """On the way forward."""

    def write_smoothed(self, args: KernelArgs, work: Workspace, step: Step) -> None:
        """On the way back."""


@inline
def _writes_posterior(args: KernelArgs) -> bool:
    """The gradient by the log-densities is the posterior."""
    return _is_smooth(args) or (counts(args) and reads_densities(args))


def outputs(ops: Ops, branches: Branches, io: Io, chain: Chain) -> Outputs:
    variant, simd, semiring, layout, tiles = ops
    line = variant.span  # a vector fills a cache line

    def normalised_as(shown: Callable[[Number], Value]) -> Callable[..., None]:
        @inline
        def stage(args: KernelArgs, work: Workspace, tile: View, first: int) -> None:
            share = semiring.reciprocal(tiles.sum_row(args, tile, first))
            for j in range(args.n_vectors):
                state = semiring.mul(semiring.load(tile, first + j), share)
                simd.store(work.staged, j, shown(state))

        return stage

    stage_probabilities = normalised_as(semiring.plain)
    stage_logs = normalised_as(semiring.log)

    @inline
    def write_staged(
        args: KernelArgs, work: Workspace, step: Step, out: Pointer, ahead: int
    ) -> None:
        """Also ask for the memory of the step that is so far `ahead`."""
        at = step.position * args.n_states
        io.write_row(args, out, at, step.active, work.staged)
        io.prefetch_row(args, out, at + ahead * args.n_states, line)

    @branches.only_if(is_call("filter", "track"))
    @inline
    def write_probabilities(args: KernelArgs, work: Workspace, step: Step) -> None:
        stage_probabilities(args, work, work.filtered, step.first)
        write_staged(args, work, step, args.states, 2)
        if args.writes_predicted:
            stage_probabilities(args, work, work.predicted, step.first)
            write_staged(args, work, step, args.predicted, 2)

    @branches.only_if(is_call("logs"))
    @inline
    def write_logs(args: KernelArgs, work: Workspace, step: Step) -> None:
        stage_logs(args, work, work.filtered, step.first)
        write_staged(args, work, step, args.states, 2)

    @branches.only_if(is_call("last"))
    @inline
    def write_last_logs(args: KernelArgs, work: Workspace, step: Step) -> None:
        if step.t + 1 >= step.group.shortest:
            stage_logs(args, work, work.filtered, step.first)
            at = layout.by_slot(args.sequences, step.group.first, step.row) * args.n_states
            io.write_row(args, args.states, at, step.length == step.t + 1, work.staged)

    @inline
    def write_filtered(args: KernelArgs, work: Workspace, step: Step) -> None:
        write_probabilities(args, work, step)
        write_logs(args, work, step)
        write_last_logs(args, work, step)

    @branches.only_if(_writes_posterior)
    @inline
    def write_posterior(args: KernelArgs, work: Workspace, step: Step) -> None:
        for j in range(args.n_vectors):
            simd.store(work.staged, j, semiring.plain(semiring.load(work.posterior, j)))
        write_staged(args, work, step, args.states, -2)

    @branches.only_if(is_call("pairs"))
    @inline
    def write_pairs(args: KernelArgs, work: Workspace, step: Step) -> None:
        """The posterior of the states at t - 1 and t."""
        k = args.n_states
        opens = layout.by_slot(args.opens, step.group.first, step.row)
        active = (opens <= step.t) & step.active
        position = layout.by_slot(args.pair_origins, step.group.first, step.row) + (step.t - 1)
        for i in range(k):
            before = layout.pick(work.history, step.past * args.pitch, i)
            for j in range(args.n_vectors):
                predicted_grad = semiring.load(work.predicted_grad, step.first + j)
                after = semiring.mul(chain.transition(args, work, i, j), predicted_grad)
                simd.store(work.staged, j, semiring.plain(semiring.mul(before, after)))
            io.write_row(args, args.states, position * (k * k) + i * k, active, work.staged)

    @inline
    def write_smoothed(args: KernelArgs, work: Workspace, step: Step) -> None:
        write_posterior(args, work, step)
        write_pairs(args, work, step)

    return namespace(Outputs, write_filtered, write_smoothed)
