"""Probabilities, rescaled at each step by a power of two, which rounds nothing.

States and transitions that are not exactly zero are carried on at or above a floor. So no state is
lost, zeros are exactly the structural ones, and the result is an upper bound. It is valid only when
the sweep finds that next to no posterior weight rests on the floors: see sweep/error_bounds.py.
Each count is taken with its own parameter as it is, not as floored.
"""

import math

import numpy as np

from hmrnn_core.kernels.jit import Number, Value, first_of, inline, namespace, same
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.memory import single_values
from hmrnn_core.kernels.semirings.protocol import Semiring

# The square of a floor, over twice the number of states, must still be a normal number. Where no
# transition is that small, states get a lower one: `tables.places.OWN_FLOOR`.
FLOOR = {"float64": 2.0**-480, "float32": 2.0**-56}
# The posterior weight that may rest on floors, which bounds the relative error of a likelihood
# and the absolute error of a posterior. In one step an entry gains its own floor, two from the
# transitions' floors, and under two from factors that were raised to a normal number.
TOLERATED_WEIGHT = {"float64": 2.0**-80, "float32": 2.0**-24}
FLOORS_PER_ENTRY = 5
# A shifted log below this is taken as a zero, so that a mask gets a gradient of exactly 0. No sweep
# that passes its checks falls nearly so far. One that then finds no path must be done again.
LOG_OF_NOTHING = {"float64": -1e13, "float32": -1e7}


def scaled(simd: Machine, dtype: str) -> Semiring:
    """The semiring on `simd`, for numbers that are to be kept as `dtype`."""
    # A bare Python float would turn float32 arithmetic into float64 on a GPU.
    real = np.dtype(simd.dtype).type
    ZERO = real(0)
    ONE = real(1)
    usual_floor = real(FLOOR[dtype])
    least = real(4 * np.finfo(dtype).tiny)
    log_least = np.log(least)
    log_of_nothing = real(LOG_OF_NOTHING[dtype])

    @inline
    def zero() -> Number:
        return simd.real(ZERO)

    @inline
    def one() -> Number:
        return simd.real(ONE)

    @inline
    def floor_state(
        _: Number, h1: Number, emitted: Number, unscaled: Number, floor: Value
    ) -> Number:
        possible = simd.minimum(unscaled, emitted) > ZERO
        return simd.where(possible, simd.fma(h1, emitted, floor), ZERO)

    @inline
    def floor_transition(a: Number) -> Number:
        return simd.maximum(a, simd.where(a > ZERO, simd.real(usual_floor), ZERO))

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        return simd.inverse_power(total), simd.exponent(total)

    @inline
    def reciprocal(a: Number) -> Number:
        return simd.where(a > ZERO, ONE / a, ZERO)

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        shifted = x - shift
        return simd.where(
            shifted > log_of_nothing, simd.exp(simd.maximum(shifted, log_least)), ZERO
        )

    @inline
    def from_probability(p: Value) -> Number:
        return simd.where(p > ZERO, simd.maximum(p, least), ZERO)

    return namespace(
        Semiring,
        *(zero, one, floor_state, floor_transition, rescale, reciprocal),
        *(from_log, from_probability),
        **single_values(simd),
        add=simd.add,
        mul=simd.mul,
        fma=simd.fma,
        select=simd.where,
        sum_lanes=simd.sum_lanes,
        tidy=same,
        with_slope=first_of,
        plain=same,
        log=simd.log,
        lift=simd.real,
        size=simd.absolute,
        log_unit=math.log(2.0),
    )
