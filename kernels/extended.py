"""The arithmetic of the exact redo. arithmetic.py lists its operations."""

import math
from decimal import Context, Decimal
from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Number, Value, View, first_of, inline, same, two_sum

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


def paired_memory(single: Namespace, width: int) -> dict[str, Any]:
    """Loads and stores of pairs, kept in adjacent cells, from those of their halves."""

    @inline
    def load(view: View, cell: int) -> Number:
        return single.load(view, 2 * cell), single.load(view, 2 * cell + 1)

    @inline
    def store(view: View, cell: int, a: Number) -> None:
        single.store(view, 2 * cell, a[0])
        single.store(view, 2 * cell + 1, a[1])

    @inline
    def element(view: View, index: int) -> Number:
        at = index + (index & -width)
        return single.element(view, at), single.element(view, at + width)

    return {"load": load, "store": store, "element": element}


def extended(m: Namespace) -> Namespace:
    """Pairs (mantissa, level) of float64 that stand for mantissa * 2 ** (128 * level).

    Valid down to `DEEPEST_FALL`: nothing underflows, and a state that trails by millions of nats
    keeps all its digits, which a logarithm would not. A tidy mantissa lies within 2 ** +-64, so
    that four of them can be multiplied. Zero has level -inf.
    """
    bits = LEVEL_BITS
    nats = bits * LN2
    nats_high, nats_middle, nats_low = _split_level()

    @inline
    def power(level: Value) -> Value:
        return m.power_of_two(m.maximum(level * bits, -1023.0))  # 0 far below, and for NaN

    @inline
    def zero() -> Number:
        return m.real(0.0), m.real(-np.inf)

    @inline
    def one() -> Number:
        return m.real(1.0), m.real(0.0)

    @inline
    def add(a: Number, b: Number) -> Number:
        level = m.maximum(a[1], b[1])
        return m.fma(a[0], power(a[1] - level), b[0] * power(b[1] - level)), level

    @inline
    def mul(a: Number, b: Number) -> Number:
        return a[0] * b[0], a[1] + b[1]

    @inline
    def fma(a: Number, b: Number, c: Number) -> Number:
        return add(mul(a, b), c)

    @inline
    def tidy(a: Number) -> Number:
        excess = m.nearest(m.exponent(a[0]) * (1 / bits))
        excess = m.minimum(m.maximum(excess, -7.0), 7.0)  # so that its power is a normal number
        return a[0] * power(-excess), m.where(a[0] != 0.0, a[1] + excess, -np.inf)

    @inline
    def block(h1: Number, emitted: Number) -> Number:
        return tidy(mul(h1, emitted))

    @inline
    def across(a: Number) -> Number:
        level = m.max_lanes(a[1])
        return m.sum_lanes(a[0] * power(a[1] - level)), level

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        """A total of 0 gets the scale 1, since a huge one could overflow beside a mantissa."""
        mantissa, level = select(total[0] > 0.0, total, one())
        return (m.inverse_power(mantissa), -level), m.exponent(mantissa) + level * bits

    @inline
    def select(flag: Value, a: Number, b: Number) -> Number:
        return m.where(flag, a[0], b[0]), m.where(flag, a[1], b[1])

    @inline
    def reciprocal(a: Number) -> Number:
        return select(a[0] > 0.0, (1.0 / a[0], -a[1]), zero())

    @inline
    def lift(x: Value) -> Number:
        return tidy((m.real(x), m.real(0.0)))

    @inline
    def from_probability(p: Value) -> Number:
        return tidy((p * 2.0**bits, m.real(-1.0)))  # also right for a subnormal p

    @inline
    def less_levels(x: Value, level: Value) -> Value:
        """x - level * nats, from halves of `level` whose large products round nothing."""
        upper = m.nearest(level * (1 / LEVELS_IN_LOWER_HALF)) * LEVELS_IN_LOWER_HALF
        lower = level - upper
        rest = x - upper * nats_high - lower * nats_high
        return rest - upper * nats_middle - lower * nats_middle - level * nats_low

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        """Beside a huge mask, x - shift rounds away what tells the paths apart. That is kept."""
        shifted, rounding = two_sum(x, -shift)
        level = m.nearest(shifted * (1 / nats))
        rest = m.where(shifted > DEEPEST_LOG, less_levels(shifted, level) + rounding, 0.0)
        return m.where(shifted > -np.inf, m.exp(rest), 0.0), level

    @inline
    def plain(a: Number) -> Value:
        """In two factors, since a large mantissa can make up for a power that would underflow."""
        level = m.minimum(7.0, a[1])
        first = m.maximum(level, -7.0)
        return a[0] * power(first) * power(level - first)

    @inline
    def log(a: Number) -> Value:
        return m.log(a[0]) + a[1] * nats

    @inline
    def part(a: Number, which: int) -> Value:
        return a[which]

    @inline
    def size(a: Number) -> Value:
        return m.absolute(a[0])

    return Namespace(
        *(zero, one, add, mul, fma, tidy, block, across, rescale, select, reciprocal),
        *(lift, from_probability, from_log, plain, log, part, size),
        **paired_memory(m, m.width),
        unit=LN2,
        carry=first_of,
        as_move=same,
    )
