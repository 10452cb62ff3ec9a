"""Equation 5, a step at a time: the log of the last h3's sum, and of all that was divided out."""

from typing import Protocol

import numpy as np

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.chains.protocol import Chain
from hmrnn_core.kernels.jit import Value, inline, namespace, two_sum
from hmrnn_core.kernels.sweep.conditions import is_call, is_transfer, reads_densities
from hmrnn_core.kernels.sweep.error_bounds import Rescaling
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import LOG_SCALE, LOG_SHIFT, Workspace

# A huge positive log that no likely path takes is shifted out, and then cancelled by the scales.
# A score has lost its accuracy if the shifts are this many times its size plus its steps.
MOST_CANCELLED_IN_FLOAT64 = 1e5
MOST_CANCELLED_IN_FLOAT32 = 1e10

_is_viterbi = is_call("viterbi")


class Likelihood(Protocol):
    def add_step(
        self,
        args: KernelArgs,
        work: Workspace,
        step: Step,
        rescaling: Rescaling,
        emission_shift: Value,
        chain_shift: Value,
    ) -> None:
        """The shifts are the logs of what the step's parameters were divided by."""

    def score(self, args: KernelArgs, work: Workspace, group: Group, row: int) -> Value:
        """The log-likelihood, in float64; NaN if it has been lost in rounding."""


def likelihood(ops: Ops, chain: Chain) -> Likelihood:
    variant, simd, semiring, layout, tiles = ops
    ZERO = np.dtype(variant.dtype).type(0)
    has_tangents = variant.tangent  # then the result is a derivative, to which shifts add nothing
    in_float64 = variant.dtype == "float64"
    whole_scales = variant.semiring != "max_plus" and not has_tangents
    may_cancel = variant.semiring != "scaled" and not has_tangents
    # The tangent's score without a path. In the scaled semiring, a path may only have been masked.
    without_a_path = 0.0 if variant.semiring == "extended" else np.nan

    @inline
    def accumulate(work: Workspace, step: Step, which: int, term: Value, whole: bool) -> None:
        """Whole numbers add without rounding. For others, keep the error beside the sum."""
        term = simd.where(step.active, term, ZERO)
        total, error = two_sum(tiles.accumulator(work, step.row, which), term)
        tiles.set_accumulator(work, step.row, which, total)
        if not whole:
            error = tiles.accumulator(work, step.row, which + 1) + error
            tiles.set_accumulator(work, step.row, which + 1, error)

    @inline
    def accumulated(work: Workspace, row: int, which: int) -> Value:
        total = simd.wide(tiles.accumulator(work, row, which))
        return total + simd.wide(tiles.accumulator(work, row, which + 1))

    @inline
    def add_step(
        args: KernelArgs,
        work: Workspace,
        step: Step,
        rescaling: Rescaling,
        emission_shift: Value,
        chain_shift: Value,
    ) -> None:
        accumulate(work, step, LOG_SCALE, rescaling.log_scale, whole_scales)
        if not has_tangents:
            whole = in_float64 and not (reads_densities(args) or args.indexed != 0)
            accumulate(work, step, LOG_SHIFT, emission_shift, whole)
            if args.indexed:
                accumulate(work, step, LOG_SHIFT, chain_shift, False)
        if step.t + 1 >= step.group.shortest:
            mass = semiring.mul(rescaling.total, rescaling.scale)
            earlier = semiring.load(work.mass, step.row)
            ending = step.length == step.t + 1
            semiring.store(work.mass, step.row, semiring.select(ending, mass, earlier))

    @inline
    def score(args: KernelArgs, work: Workspace, group: Group, row: int) -> Value:
        mass = semiring.load(work.mass, row)
        if args.chunked and _is_viterbi(args):  # the best path must leave by the chunk's exit
            mass = semiring.load(work.closing, row)
        log_mass = simd.wide(semiring.log(mass))
        total = simd.fma(accumulated(work, row, LOG_SCALE), semiring.log_unit, log_mass)
        # All rows of a transfer matrix have the same shifts, which could swamp their differences.
        if is_transfer(args):
            return total
        shifts = accumulated(work, row, LOG_SHIFT) + chain.fixed_shift(args, group, row)
        total += shifts
        if has_tangents:
            total = simd.where(semiring.size(mass) > ZERO, total, without_a_path)
        if may_cancel:
            most = MOST_CANCELLED_IN_FLOAT32 if args.float32_io else MOST_CANCELLED_IN_FLOAT64
            length = simd.wide(layout.by_slot(args.lengths, group.first, row))
            total = simd.where(shifts <= most * (simd.absolute(total) + length), total, np.nan)
        return total

    return namespace(Likelihood, add_step, score)
