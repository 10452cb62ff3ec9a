"""Log-probabilities with the maximum in place of the sum, for the best path. float64 only."""

import math

import numpy as np

from hmrnn_core.kernels.jit import Number, Value, first_of, inline, namespace, same
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.memory import single_values
from hmrnn_core.kernels.semirings.protocol import Semiring

LOG_OF_BOOST = 64 * math.log(2.0)


def max_plus(simd: Machine) -> Semiring:
    @inline
    def zero() -> Number:
        return simd.real(-np.inf)

    @inline
    def one() -> Number:
        return simd.real(0.0)

    @inline
    def fma(a: Number, b: Number, c: Number) -> Number:
        return simd.maximum(a + b, c)

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        level = simd.where(total > -np.inf, total, 0.0)
        return -level, level

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        return simd.real(x - shift)

    @inline
    def from_probability(p: Value) -> Number:
        tiny = p < 2.0**-1000  # the machine's log needs a normal number
        boosted = simd.where(tiny, p * 2.0**64, p)
        return simd.log(boosted) - simd.where(tiny, simd.real(LOG_OF_BOOST), 0.0)

    return namespace(
        Semiring,
        *(zero, one, fma, rescale, from_log, from_probability),
        **single_values(simd),
        add=simd.maximum,
        mul=simd.add,
        select=simd.where,
        sum_lanes=simd.max_lanes,
        tidy=same,
        floor_state=first_of,
        floor_transition=same,
        with_slope=first_of,
        plain=same,
        log=simd.real,
        log_unit=1.0,
        reciprocal=None,
        lift=None,
        size=None,
    )
