"""What the recurrence keeps count of: the log-likelihood, and bounds on its own error."""

from typing import Any

import numpy as np

from hmrnn_core.kernels import tables
from hmrnn_core.kernels.arithmetic import FLOOR, FLOORS_PER_ENTRY, TOLERATED_WEIGHT
from hmrnn_core.kernels.jit import Namespace, Number, Value, inline, two_sum
from hmrnn_core.kernels.job import Job, Spec
from hmrnn_core.kernels.kit import Kit
from hmrnn_core.kernels.workspace import LEAK, N_TALLIES, SCALED, SHIFTED, Work


def tracker(spec: Spec, kit: Kit, source: Namespace) -> Any:
    """The function that carries a filter's error over a step."""
    m, numbers, layout = kit
    real = np.dtype(spec.dtype).type
    nought, floor, per_floor = real(0), real(FLOOR[spec.dtype]), real(1 / FLOOR[spec.dtype])

    @inline
    def track(job: Job, work: Work, row: int, active: Value, handle: Any, scale: Number) -> None:
        """Send what the floors added through the same step, to bound the error of both states.

        `work.message` has the error of `predicted`, and `work.pulled` gets that of `filtered`.
        """
        first = row * layout.pitch(job)
        share = numbers.size(numbers.reciprocal(layout.row_sum(job, work.predicted, first)))
        leak = m.real(nought)
        for j in range(layout.cells(job)):
            alive = numbers.size(numbers.load(work.filtered, first + j)) > nought
            added = numbers.lift(m.where(alive, m.real(floor), nought))
            before = numbers.load(work.message, first + j)
            after = numbers.fma(before, source.emitted(job, work, handle, j), added)
            after = numbers.mul(after, scale)
            numbers.store(work.pulled, first + j, after)
            leak += m.fma(numbers.size(before) + floor, share, numbers.size(after))
        at = row * N_TALLIES + LEAK
        leak = m.where(active, leak * per_floor, nought)
        m.store(work.tallies, at, m.maximum(leak, m.load(work.tallies, at)))

    return track


def floors(spec: Spec, kit: Kit) -> Any:
    """The function that returns the floor of states, and the least state that is clear of it.

    The floors of a step add at most K of themselves to any state of the next, which is less than
    a rounding error in one that is clear. That next step may be another chunk's. Then only the
    total is seen, of which no state gets less than the spread of the transitions allows.

    A transfer matrix gets half the floor. Then it exceeds the true one by no more than the chunk's
    own sweep does, whose bound therefore covers both.
    """
    m, _, layout = kit
    real = np.dtype(spec.dtype).type
    usual = real(FLOOR[spec.dtype] / (2 if spec.call == "transfer" else 1))
    margin = real(FLOORS_PER_ENTRY / TOLERATED_WEIGHT[spec.dtype])
    lowers = spec.arithmetic == "scaled" and spec.chain == "shared" and not spec.linked
    spreads = spec.keeps_clear and spec.linked

    @inline
    def find(job: Job) -> tuple[Value, Value]:
        floor = layout.constant(job, tables.OWN_FLOOR) if lowers else m.real(usual)
        clear = floor * margin * m.real(layout.states(job))
        return floor, clear * layout.constant(job, tables.SPREAD) if spreads else clear

    return find


def tallier(spec: Spec, m: Namespace) -> Any:
    """The function that adds a step to a row's tallies."""
    varies, tangent = spec.chain != "shared", spec.tangent
    whole_scales = spec.arithmetic != "max_plus" and not tangent
    whole_shifts = spec.source != "density" and spec.dtype == "float64"
    falls = spec.arithmetic == "extended" and spec.call not in ("score", "certify") and not tangent
    nought = np.dtype(spec.dtype).type(0)

    @inline
    def add(work: Work, at: int, term: Value, whole: bool) -> None:
        """Whole numbers add without rounding. For others, keep the error beside the sum."""
        after, error = two_sum(m.load(work.tallies, at), term)
        m.store(work.tallies, at, after)
        if not whole:
            m.store(work.tallies, at + 1, m.load(work.tallies, at + 1) + error)

    @inline
    def tally(work: Work, row: int, active: Value, log_scale: Value, shifts: Any) -> None:
        """Equation 5, a step at a time."""
        at, log_scale = row * N_TALLIES, m.where(active, log_scale, nought)
        add(work, at + SCALED, log_scale, whole_scales)
        if not tangent:
            add(work, at + SHIFTED, m.where(active, shifts[0], nought), whole_shifts)
            if varies:
                add(work, at + SHIFTED, m.where(active, shifts[1], nought), False)
        if falls:
            add(work, at + LEAK, m.absolute(log_scale), True)

    return tally
