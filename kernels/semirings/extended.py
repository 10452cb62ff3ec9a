"""Pairs (mantissa, level) of float64 that stand for mantissa * 2 ** (128 * level).

This is the exact fallback, valid down to `DEEPEST_FALL`. Nothing underflows, and a state that
trails by millions of nats keeps all its digits, which a logarithm would not. A tidy mantissa lies
within 2 ** +-64, so that four of them can be multiplied. Zero has the level -inf.
"""

import math
from decimal import Context, Decimal

import numpy as np

from hmrnn_core.kernels.jit import Number, Value, first_of, inline, namespace, same, two_sum
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.memory import pairs_of
from hmrnn_core.kernels.semirings.protocol import Semiring

LN2 = math.log(2.0)
# Extended numbers count whole levels exactly while the leading state falls by fewer bits than this.
DEEPEST_FALL = 2.0**57
# Logs are converted exactly down to here. A lower one can matter only after such a fall.
DEEPEST_LOG = -1.25 * DEEPEST_FALL * LN2
LEVEL_BITS = 128.0
LEVELS_IN_LOWER_HALF = 2.0**25  # a count of levels has up to 51 bits


def _split_level() -> tuple[float, float, float]:
    """The nats in a level as a sum of three floats, of which the first two have only 24 bits."""
    precise = Context(prec=50)
    nats = precise.multiply(precise.ln(2), int(LEVEL_BITS))
    high = float(np.float32(float(nats)))
    rest = precise.subtract(nats, Decimal.from_float(high))
    middle = float(np.float32(float(rest)))
    return high, middle, float(precise.subtract(rest, Decimal.from_float(middle)))


def extended(simd: Machine) -> Semiring:
    bits = LEVEL_BITS
    nats = bits * LN2
    nats_high, nats_middle, nats_low = _split_level()

    @inline
    def power(level: Value) -> Value:
        return simd.power_of_two(simd.maximum(level * bits, -1023.0))  # 0 far below, and for NaN

    @inline
    def zero() -> Number:
        return simd.real(0.0), simd.real(-np.inf)

    @inline
    def one() -> Number:
        return simd.real(1.0), simd.real(0.0)

    @inline
    def add(a: Number, b: Number) -> Number:
        level = simd.maximum(a[1], b[1])
        return simd.fma(a[0], power(a[1] - level), b[0] * power(b[1] - level)), level

    @inline
    def mul(a: Number, b: Number) -> Number:
        return a[0] * b[0], a[1] + b[1]

    @inline
    def fma(a: Number, b: Number, c: Number) -> Number:
        return add(mul(a, b), c)

    @inline
    def tidy(a: Number) -> Number:
        excess = simd.nearest(simd.exponent(a[0]) * (1 / bits))
        excess = simd.minimum(
            simd.maximum(excess, -7.0), 7.0
        )  # so that its power is a normal number
        return a[0] * power(-excess), simd.where(a[0] != 0.0, a[1] + excess, -np.inf)

    @inline
    def sum_lanes(a: Number) -> Number:
        level = simd.max_lanes(a[1])
        return simd.sum_lanes(a[0] * power(a[1] - level)), level

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        """A total of 0 gets the scale 1, since a huge one could overflow beside a mantissa."""
        mantissa, level = select(total[0] > 0.0, total, one())
        return (simd.inverse_power(mantissa), -level), simd.exponent(mantissa) + level * bits

    @inline
    def select(flag: Value, a: Number, b: Number) -> Number:
        return simd.where(flag, a[0], b[0]), simd.where(flag, a[1], b[1])

    @inline
    def reciprocal(a: Number) -> Number:
        return select(a[0] > 0.0, (1.0 / a[0], -a[1]), zero())

    @inline
    def lift(x: Value) -> Number:
        return tidy((simd.real(x), simd.real(0.0)))

    @inline
    def from_probability(p: Value) -> Number:
        return tidy((p * 2.0**bits, simd.real(-1.0)))  # also right for a subnormal p

    @inline
    def less_levels(x: Value, level: Value) -> Value:
        """x - level * nats, from halves of `level` whose large products round nothing."""
        upper = simd.nearest(level * (1 / LEVELS_IN_LOWER_HALF)) * LEVELS_IN_LOWER_HALF
        lower = level - upper
        rest = x - upper * nats_high - lower * nats_high
        return rest - upper * nats_middle - lower * nats_middle - level * nats_low

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        """Beside a huge mask, x - shift rounds away what tells the paths apart. That is kept."""
        shifted, rounding = two_sum(x, -shift)
        level = simd.nearest(shifted * (1 / nats))
        rest = simd.where(shifted > DEEPEST_LOG, less_levels(shifted, level) + rounding, 0.0)
        return simd.where(shifted > -np.inf, simd.exp(rest), 0.0), level

    @inline
    def plain(a: Number) -> Value:
        """In two factors, since a large mantissa can make up for a power that would underflow."""
        level = simd.minimum(7.0, a[1])
        first = simd.maximum(level, -7.0)
        return a[0] * power(first) * power(level - first)

    @inline
    def log(a: Number) -> Value:
        return simd.log(a[0]) + a[1] * nats

    @inline
    def size(a: Number) -> Value:
        return simd.absolute(a[0])

    return namespace(
        Semiring,
        *(zero, one, add, mul, fma, tidy, sum_lanes, rescale, select, reciprocal),
        *(lift, from_probability, from_log, plain, log, size),
        **pairs_of(simd, simd.width),
        floor_state=first_of,
        floor_transition=same,
        with_slope=first_of,
        log_unit=LN2,
    )
