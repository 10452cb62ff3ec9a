"""Whether a sweep can vouch for its results. docs/derivation.md proves each bound.

In the scaled semiring, a row's `ERROR_BOUND` is the posterior weight that may rest on floors,
counted in floors. It is found in one of three ways:

    a forward sweep alone    fails if any state comes near the floor
    a filter                 sends what the floors add through the same recurrence
    a sweep in both ways     weighs each floor by the backward vector

In the extended semiring it is how far the leading state has fallen, in bits.
"""

from typing import NamedTuple, Protocol

import numpy as np

from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.chains.protocol import Chain
from hmrnn_core.kernels.jit import Number, Value, inline, namespace, nothing
from hmrnn_core.kernels.semirings.extended import DEEPEST_FALL
from hmrnn_core.kernels.semirings.scaled import FLOOR, FLOORS_PER_ENTRY, TOLERATED_WEIGHT
from hmrnn_core.kernels.sources.protocol import EmissionSource
from hmrnn_core.kernels.sweep.conditions import (
    Branches,
    is_call,
    is_filter_vjp,
    is_transfer,
    tracks_error,
)
from hmrnn_core.kernels.sweep.ops import Ops, Step
from hmrnn_core.kernels.sweep.workspace import ERROR_BOUND, Workspace
from hmrnn_core.kernels.tables import places

# In float32, a product can round away many small terms one way and not the other. The posteriors
# then stop summing to 1. They may drift so far, which is checked at every so many steps.
MOST_DRIFT = 2.5e-4
STEPS_PER_CHECK = 8

_checks_underflow = is_call("score", "filter")
_finds_posteriors = is_call("counts", "smooth", "pairs")
_finds_only_scores = is_call("score", "certify")


class Rescaling(NamedTuple):
    """How a step's h3 was brought near 1."""

    total: Number  # its sum before
    scale: Number
    log_scale: Value  # minus the log of `scale`, in the semiring's unit
    earlier: Number  # the scale of the step before


class Floors(NamedTuple):
    floor: Value  # what is added to each state that is possible
    clear: Value  # the least state that the floors of the step before do not disturb


class ErrorBound(Protocol):
    limit: float  # of the bound, summed over a row

    def find_floors(self, args: KernelArgs) -> Floors: ...

    def start_task(self, args: KernelArgs, work: Workspace) -> None: ...

    def start_row(self, args: KernelArgs, work: Workspace, row: int) -> None: ...

    def predict(self, args: KernelArgs, work: Workspace, n_rows: int) -> None:
        """Follow equation 2."""

    def check_forward(
        self,
        args: KernelArgs,
        work: Workspace,
        step: Step,
        rescaling: Rescaling,
        shift: Value,
        floors: Floors,
    ) -> None:
        """Follow equations 3 and 4, while the step's emissions are still at hand."""

    def check_backward(self, args: KernelArgs, work: Workspace, step: Step) -> None: ...


def error_bound(ops: Ops, branches: Branches, chain: Chain, source: EmissionSource) -> ErrorBound:
    if ops.variant.semiring == "scaled":
        return _weight_on_floors(ops, branches, chain, source)
    return _depth_of_fall(ops)


def _depth_of_fall(ops: Ops) -> ErrorBound:
    """For the semirings without floors. Only the extended one has a limit."""
    variant, simd, _, _, tiles = ops

    @inline
    def find_floors(_: KernelArgs) -> Floors:
        return Floors(simd.real(0.0), simd.real(0.0))

    @inline
    def add_fall(
        args: KernelArgs, work: Workspace, step: Step, rescaling: Rescaling, *_: Value
    ) -> None:
        if not _finds_only_scores(args):
            fall = simd.absolute(simd.where(step.active, rescaling.log_scale, 0.0))
            fall += tiles.accumulator(work, step.row, ERROR_BOUND)
            tiles.set_accumulator(work, step.row, ERROR_BOUND, fall)

    falls = variant.semiring == "extended" and not variant.tangent
    return namespace(
        ErrorBound,
        find_floors,
        **dict.fromkeys(("start_task", "start_row", "predict", "check_backward"), nothing),
        check_forward=add_fall if falls else nothing,
        limit=DEEPEST_FALL * simd.width,  # every lane has counted the fall
    )


def _weight_on_floors(
    ops: Ops, branches: Branches, chain: Chain, source: EmissionSource
) -> ErrorBound:
    variant, simd, semiring, layout, tiles = ops
    real = np.dtype(variant.dtype).type
    ZERO = real(0)
    ONE = real(1)
    INF = real(np.inf)
    usual_floor = real(FLOOR[variant.dtype])
    half_floor = real(FLOOR[variant.dtype] / 2)
    per_floor = real(1 / FLOOR[variant.dtype])
    margin = real(FLOORS_PER_ENTRY / TOLERATED_WEIGHT[variant.dtype])
    most_drift = real(MOST_DRIFT)
    may_drift = variant.dtype == "float32"
    has_tangents = variant.tangent

    @inline
    def find_floors(args: KernelArgs) -> Floors:
        """The floors of a step add at most K of themselves to any state of the next.

        That is less than a rounding error in a state that is clear. The next step may be another
        chunk's. Then only the total is seen, of which no state gets less than the spread of the
        transitions allows.

        A transfer matrix gets half the floor. Then it exceeds the true one by no more than the
        chunk's own sweep does, whose bound therefore covers both.
        """
        floor = simd.real(half_floor if is_transfer(args) else usual_floor)
        if not (args.indexed or args.chunked):
            floor = tiles.chain_constant(args, places.OWN_FLOOR)
        clear = floor * margin * simd.real(args.n_states)
        if args.chunked and _checks_underflow(args):
            clear = clear * tiles.chain_constant(args, places.SPREAD)
        return Floors(floor, clear)

    @branches.only_if(_checks_underflow)
    @inline
    def check_underflow(
        args: KernelArgs, work: Workspace, step: Step, total: Number, clear: Value
    ) -> None:
        lowest = total
        if step.t > 0 and not args.chunked:
            for j in range(args.n_vectors):
                possible = semiring.load(work.filtered, step.first + j) > ZERO
                predicted = semiring.load(work.predicted, step.first + j)
                lowest = simd.where(possible, simd.minimum(predicted, lowest), lowest)
        bound = tiles.accumulator(work, step.row, ERROR_BOUND)
        bound = simd.where((lowest < clear) & step.active, INF, bound)
        tiles.set_accumulator(work, step.row, ERROR_BOUND, bound)

    @branches.only_if(tracks_error)
    @inline
    def start_row(args: KernelArgs, work: Workspace, row: int) -> None:
        tiles.clear_row(args, work.filtered_error, row * args.pitch)
        tiles.clear_row(args, work.predicted_error, row * args.pitch)

    @inline
    def start_task(args: KernelArgs, work: Workspace) -> None:
        for row in range(args.tile_rows):  # products also read rows that are unused
            start_row(args, work, row)

    @branches.only_if(tracks_error)
    @inline
    def predict(args: KernelArgs, work: Workspace, n_rows: int) -> None:
        chain.predict(args, work, n_rows, work.filtered_error, work.predicted_error)

    @branches.only_if(tracks_error)
    @inline
    def track_error(
        args: KernelArgs, work: Workspace, step: Step, rescaling: Rescaling, shift: Value
    ) -> None:
        """Bound the error of both states. This leaves `predicted` rescaled, as its error is."""
        for j in range(args.n_vectors):
            h1 = semiring.mul(semiring.load(work.predicted, step.first + j), rescaling.earlier)
            semiring.store(work.predicted, step.first + j, h1)
        share = semiring.size(semiring.reciprocal(tiles.sum_row(args, work.predicted, step.first)))
        error = simd.real(ZERO)
        for j in range(args.n_vectors):
            possible = semiring.size(semiring.load(work.filtered, step.first + j)) > ZERO
            added = semiring.lift(simd.where(possible, simd.real(usual_floor), ZERO))
            before = semiring.load(work.predicted_error, step.first + j)
            after = semiring.fma(before, source.emitted(args, work, step, shift, j), added)
            after = semiring.mul(after, rescaling.scale)
            semiring.store(work.filtered_error, step.first + j, after)
            error += simd.fma(semiring.size(before) + usual_floor, share, semiring.size(after))
        error = simd.where(step.active, error * per_floor, ZERO)
        bound = simd.maximum(error, tiles.accumulator(work, step.row, ERROR_BOUND))
        tiles.set_accumulator(work, step.row, ERROR_BOUND, bound)

    @inline
    def check_forward(
        args: KernelArgs,
        work: Workspace,
        step: Step,
        rescaling: Rescaling,
        shift: Value,
        floors: Floors,
    ) -> None:
        check_underflow(args, work, step, rescaling.total, floors.clear)
        track_error(args, work, step, rescaling, shift)

    @inline
    def has_drifted(args: KernelArgs, work: Workspace) -> Value:
        """A sequence without a backward vector has no posterior, which is no drift."""
        total = simd.real(ZERO)
        for j in range(args.n_vectors):
            total += semiring.load(work.posterior, j)
        total = layout.sum_values(total)
        return (total > ZERO) & (simd.absolute(total - ONE) > most_drift)

    @inline
    def check_backward(args: KernelArgs, work: Workspace, step: Step) -> None:
        weight = simd.real(ZERO)
        for j in range(args.n_vectors):
            backward = semiring.load(work.backward, step.first + j)
            if has_tangents:
                size = semiring.size(backward)
            else:  # only a loss on the filter can make it negative
                size = semiring.size(backward) if is_filter_vjp(args) else backward
            weight = weight + size if j else size
        scale = semiring.size(semiring.load(work.scales, step.past))
        bound = simd.fma(weight, scale, tiles.accumulator(work, step.row, ERROR_BOUND))
        if may_drift:  # noqa: SIM102  (apart, so that Numba leaves it out of other builds)
            if _finds_posteriors(args) and step.t & (STEPS_PER_CHECK - 1) == 0:
                bound += simd.where(has_drifted(args, work), simd.real(INF), ZERO)
        tiles.set_accumulator(work, step.row, ERROR_BOUND, bound)

    return namespace(
        ErrorBound,
        *(find_floors, start_task, check_forward, check_backward),
        start_row=start_row,
        predict=predict,
        limit=TOLERATED_WEIGHT[variant.dtype] / (FLOORS_PER_ENTRY * FLOOR[variant.dtype]),
    )
