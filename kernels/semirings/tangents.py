"""Pairs (value, tangent), which make any sweep differentiate itself along a direction.

With them the recurrence yields the derivative of its results, and the gradient yields a
Hessian-vector product. What leaves the sweep, through `plain` and `log`, is the tangent.
"""

import numpy as np

from hmrnn_core.kernels.jit import Number, Value, inline, namespace
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.memory import pairs_of
from hmrnn_core.kernels.semirings.protocol import Semiring


def with_tangents(simd: Machine, base: Semiring) -> Semiring:
    """The semiring of pairs of `base`'s numbers."""
    ZERO = np.dtype(simd.dtype).type(0)

    @inline
    def zero() -> Number:
        return base.zero(), base.zero()

    @inline
    def one() -> Number:
        return base.one(), base.zero()

    @inline
    def add(a: Number, b: Number) -> Number:
        return base.add(a[0], b[0]), base.add(a[1], b[1])

    @inline
    def mul(a: Number, b: Number) -> Number:
        return base.mul(a[0], b[0]), base.fma(a[1], b[0], base.mul(a[0], b[1]))

    @inline
    def fma(a: Number, b: Number, c: Number) -> Number:
        return base.fma(a[0], b[0], c[0]), base.fma(a[1], b[0], base.fma(a[0], b[1], c[1]))

    @inline
    def tidy(a: Number) -> Number:
        return base.tidy(a[0]), base.tidy(a[1])

    @inline
    def floor_state(
        h3: Number, h1: Number, emitted: Number, unscaled: Number, floor: Value
    ) -> Number:
        return base.floor_state(h3[0], h1[0], emitted[0], unscaled[0], floor), h3[1]

    @inline
    def floor_transition(a: Number) -> Number:
        return base.floor_transition(a[0]), a[1]

    @inline
    def sum_lanes(a: Number) -> Number:
        return base.sum_lanes(a[0]), base.sum_lanes(a[1])

    @inline
    def select(flag: Value, a: Number, b: Number) -> Number:
        return base.select(flag, a[0], b[0]), base.select(flag, a[1], b[1])

    @inline
    def varied(value: Number, slope: Value) -> Number:
        """The number whose log has the tangent `slope`."""
        return value, base.mul(value, base.lift(slope))

    @inline
    def log(a: Number) -> Value:
        return base.plain(base.mul(a[1], base.reciprocal(a[0])))

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        """The scale also cancels the total's tangent, which would grow and drown the rest.

        A total of 0 gets the scale 1. The largest, which `base` gives it, would overflow a tangent.
        """
        slope = log(total)
        scale = base.select(base.size(total[0]) > ZERO, base.rescale(total[0])[0], base.one())
        return varied(scale, -slope), slope

    @inline
    def reciprocal(a: Number) -> Number:
        return varied(base.reciprocal(a[0]), -log(a))

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        return base.from_log(x, shift), base.zero()

    @inline
    def with_slope(a: Number, slope: Value) -> Number:
        return varied(a[0], slope)

    @inline
    def lift(x: Value) -> Number:
        return base.lift(x), base.zero()

    @inline
    def plain(a: Number) -> Value:
        return base.plain(a[1])

    @inline
    def size(a: Number) -> Value:
        return base.size(a[0])

    return namespace(
        Semiring,
        *(zero, one, add, mul, fma, tidy, floor_state, floor_transition, sum_lanes, select),
        *(log, rescale, reciprocal, from_log, with_slope, lift, plain, size),
        **pairs_of(base, simd.width),
        from_probability=None,  # tangents come with logs
        log_unit=1.0,
    )
