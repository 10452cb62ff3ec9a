"""The paper's block in three arithmetics, the last in extended.py.

Equation 3 is h2 = ReLU(h1 [diag(Psi_1) ... diag(Psi_C)] + Y - 1), and equation 4 sums h2 over the
symbols. The ReLU keeps the observed symbol's units and zeroes the others, so together they are

    h3 = h1 * emitted,    emitted = Psi[:, observed symbol].

That product is `block` below. Its gradient takes `message`, the derivative with respect to h3, to
`message * emitted` for h1 and to the posterior `h3 * message` for log(emitted): see backward.py.
docs/derivation.md has the proofs.

An arithmetic is a namespace built on a machine `m`:

    zero(), one(), add(a, b), mul(a, b), fma(a, b, c), reciprocal(a), select(flag, a, b)
    block(h1, emitted)       h3
    carry(h3, h1, emitted, source, floor)    what the next step is given in its place; `source`
                             is h1 before it was rescaled, which is known sooner
    as_move(a)               what a product is given in place of a transition entry
    rescale(total)           a factor that brings `total` near 1, and minus its log in `unit`s
    tidy(a)                  `a` in the form that further products need
    across(a)                the sum over the lanes, in every lane
    size(a)                  a value that is positive unless `a` is 0; if scaled, |a|
    from_log(x, shift)       the number whose log is x - shift
    from_probability(p), lift(x), plain(a), log(a)
    load(view, cell), store(view, cell, a), element(view, index), part(a, which)
"""

from functools import cache
from typing import Any

import numpy as np

from hmrnn_core.kernels.extended import LN2, extended
from hmrnn_core.kernels.jit import Namespace, Number, Value, first_of, inline, same

# The square of a floor, over twice the number of states, must still be a normal number. Where no
# transition is that small, states get a lower one: `tables.OWN_FLOOR`.
FLOOR = {"float64": 2.0**-480, "float32": 2.0**-56}
# The posterior weight that may rest on floors, which bounds the relative error of a likelihood
# and the absolute error of a posterior. In one step an entry gains its own floor, two from the
# transitions' floors, and under two from factors that were raised to a normal number.
TOLERATED_WEIGHT = {"float64": 2.0**-80, "float32": 2.0**-24}
FLOORS_PER_ENTRY = 5
# A shifted log below this is taken as a zero, so that a mask gets a gradient of exactly 0. No sweep
# that passes its checks falls nearly so far. One that then finds no path must be done again.
LOG_OF_NOTHING = {"float64": -1e13, "float32": -1e7}


def count_tolerated(dtype: str) -> float:
    """The tolerated weight, in floors."""
    return TOLERATED_WEIGHT[dtype] / (FLOORS_PER_ENTRY * FLOOR[dtype])


def _single_values(m: Namespace) -> dict[str, Any]:
    """What the arithmetics share whose numbers are single values."""

    @inline
    def part(a: Number, _: int) -> Value:
        return a

    memory = {"part": part, "load": m.load, "store": m.store, "element": m.element}
    return {**memory, "select": m.where, "tidy": same, "plain": same}


def scaled(m: Namespace, dtype: str) -> Namespace:
    """Probabilities, rescaled at each step by a power of two, which rounds nothing.

    States and transitions that are not exactly zero are carried on at or above a floor. So no
    state is lost, zeros are exactly the structural ones, and the result is an upper bound. It is
    valid only when the sweep finds that next to no posterior weight rests on the floors.
    Each count is taken with its own parameter as it is, not as floored.
    """
    real = np.dtype(m.dtype).type
    floor, least = real(FLOOR[dtype]), real(4 * np.finfo(dtype).tiny)
    log_least = np.log(least)
    nought, unity, nothing = real(0), real(1), real(LOG_OF_NOTHING[dtype])

    @inline
    def zero() -> Number:
        return m.real(nought)

    @inline
    def one() -> Number:
        return m.real(unity)

    @inline
    def floor_where(support: Value) -> Number:
        return m.where(support > nought, m.real(floor), nought)

    @inline
    def carry(_: Number, h1: Number, emitted: Number, source: Number, added: Value) -> Number:
        return m.where(m.minimum(source, emitted) > nought, m.fma(h1, emitted, added), nought)

    @inline
    def as_move(a: Number) -> Number:
        return m.maximum(a, floor_where(a))

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        return m.inverse_power(total), m.exponent(total)

    @inline
    def reciprocal(a: Number) -> Number:
        return m.where(a > nought, unity / a, nought)

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        shifted = x - shift
        return m.where(shifted > nothing, m.exp(m.maximum(shifted, log_least)), nought)

    @inline
    def from_probability(p: Value) -> Number:
        return m.where(p > nought, m.maximum(p, least), nought)

    return Namespace(
        *(zero, one, carry, as_move, rescale, reciprocal, from_log, from_probability),
        **_single_values(m),
        add=m.add,
        mul=m.mul,
        block=m.mul,
        fma=m.fma,
        across=m.sum_lanes,
        lift=m.real,
        size=m.absolute,
        log=m.log,
        unit=LN2,
    )


def max_plus(m: Namespace) -> Namespace:
    """Log-probabilities with the maximum in place of the sum, for the best path. float64 only."""

    @inline
    def zero() -> Number:
        return m.real(-np.inf)

    @inline
    def one() -> Number:
        return m.real(0.0)

    @inline
    def fma(a: Number, b: Number, c: Number) -> Number:
        return m.maximum(a + b, c)

    @inline
    def rescale(total: Number) -> tuple[Number, Value]:
        level = m.where(total > -np.inf, total, 0.0)
        return -level, level

    @inline
    def from_log(x: Value, shift: Value) -> Number:
        return m.real(x - shift)

    @inline
    def from_probability(p: Value) -> Number:
        tiny = p < 2.0**-1000  # m.log needs a normal number
        return m.log(m.where(tiny, p * 2.0**64, p)) - m.where(tiny, m.real(64 * LN2), 0.0)

    return Namespace(
        *(zero, one, fma, rescale, from_log, from_probability),
        **_single_values(m),
        add=m.maximum,
        mul=m.add,
        block=m.add,
        carry=first_of,
        as_move=same,
        across=m.max_lanes,
        log=m.real,
        unit=1.0,
    )


@cache
def build(name: str, m: Namespace, dtype: str) -> Namespace:
    """The arithmetic called `name` on machine `m`, for numbers to be kept as `dtype`."""
    if name == "scaled":
        return scaled(m, dtype)
    return extended(m) if name == "extended" else max_plus(m)
