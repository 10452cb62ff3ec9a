"""The arithmetic of the exact redo. arithmetic.py lists its operations."""

import math
from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Namespace, Number, Value, View, first_of, inline, same

LN2 = math.log(2.0)
# Extended numbers count whole levels exactly while the leading state falls by fewer bits than this.
DEEPEST_FALL = 2.0**57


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
    bits = 128.0
    nats = bits * LN2
    nats_high = float(np.float32(nats))  # short enough to multiply by a level without rounding
    nats_low = nats - nats_high + bits * 2.3190468138462996e-17  # what LN2 was rounded by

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
        excess = m.maximum(m.nearest(m.exponent(a[0]) * (1 / bits)), -7.0)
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
        level = m.where(total[0] > 0.0, total[1], 0.0)
        return (m.inverse_power(total[0]), -level), m.exponent(total[0]) + level * bits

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
    def from_log(x: Value) -> Number:
        level = m.nearest(x * (1 / nats))
        rest = m.where(x > -1e15, x - level * nats_high - level * nats_low, 0.0)
        return m.where(x > -np.inf, m.exp(rest), 0.0), level

    @inline
    def plain(a: Number) -> Value:
        return a[0] * power(m.minimum(7.0, a[1]))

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
