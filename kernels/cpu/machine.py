"""The CPU as a machine: a lane is an element of a SIMD register."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types

from hmrnn_core.kernels.compile.target import Target
from hmrnn_core.kernels.cpu import lanewise, memory, references, sizes, transposes, vector
from hmrnn_core.kernels.cpu.lanewise import reinterpret
from hmrnn_core.kernels.cpu.vector import Vector
from hmrnn_core.kernels.jit import Pointer, Value, View, add, inline, mul, namespace, nothing
from hmrnn_core.kernels.machine import Machine


def _elementary(dtype: str) -> list[Callable[..., Value]]:
    """Powers of two from a float's bits, and exp and log from those."""
    info = np.finfo(dtype)
    digits = info.nmant
    bias = info.maxexp - 1
    exponent_field = (2 * bias + 1) << digits
    # Small integers added to 2 ** digits land in the low bits of the mantissa.
    whole = 2.0**digits
    whole_bits = (bias + digits) << digits
    ln2_high = 0.693359375 if dtype == "float32" else 6.93147180369123816490e-01
    ln2_low = math.log(2.0) - ln2_high + 2.3190468138462996e-17
    # Taylor series, cut where the next term falls below the rounding error.
    exp_degree, log_terms = (7, 5) if dtype == "float32" else (13, 11)
    exp_series = tuple(1 / math.factorial(n) for n in range(exp_degree, -1, -1))
    log_series = tuple(2 / (2 * n + 1) for n in range(log_terms - 1, -1, -1))
    log2_e = 1 / math.log(2.0)
    root_2 = math.sqrt(2.0)

    @inline
    def exponent(x: Value) -> Value:
        field = (reinterpret(x) & exponent_field) >> digits
        return reinterpret(field | whole_bits) - (whole + bias)

    @inline
    def inverse_power(x: Value) -> Value:
        return reinterpret((2 * bias << digits) - (reinterpret(x) & exponent_field))

    @inline
    def power_of_two(n: Value) -> Value:
        return reinterpret(reinterpret(n + (whole + bias)) << digits)

    @inline
    def exp(x: Value) -> Value:
        n = lanewise.nearest(x * log2_e)
        rest = lanewise.fma(n, -ln2_low, lanewise.fma(n, -ln2_high, x))
        return lanewise.polynomial(rest, exp_series) * power_of_two(n)

    @inline
    def log(x: Value) -> Value:
        near = x * root_2
        n = exponent(near)
        mantissa = x * inverse_power(near)
        s = (mantissa - 1.0) / (mantissa + 1.0)
        series = lanewise.fma(s, lanewise.polynomial(s * s, log_series), n * ln2_low)
        return lanewise.where(x > 0.0, lanewise.fma(n, ln2_high, series), -np.inf)

    return [exponent, inverse_power, power_of_two, exp, log]


@cache
def machine(dtype: str, width: int, target: Target) -> Machine:
    """The machine with `width` lanes of `dtype`."""
    real = vector.converter(Vector(getattr(types, dtype), width))
    wide = vector.converter(Vector(types.float64, width))

    @inline
    def onward(view: View, vectors: int) -> View:
        return memory.advance(view, vectors * width)

    @inline
    def element(view: View, index: int) -> Value:
        return real(view[index])

    @inline
    def reduce_add(pointer: Pointer, index: int, x: Value) -> None:
        pointer[index] += lanewise.first_lane(lanewise.sum_lanes(wide(x)))

    @inline
    def put(pointer: Pointer, index: int, x: Value) -> None:
        pointer[index] = lanewise.first_lane(x)

    return namespace(
        Machine,
        *(add, mul, onward, element, reduce_add, put, *_elementary(dtype)),
        *(lanewise.fma, lanewise.where, lanewise.minimum, lanewise.maximum, lanewise.nearest),
        *(lanewise.absolute, lanewise.sum_lanes, lanewise.max_lanes, lanewise.permuter(target)),
        *(memory.gather, memory.scatter, memory.prefetch, memory.as_float32),
        references.by_reference,
        sizes.with_constant_size,
        *(transposes.gather_rows, transposes.scatter_rows, transposes.add_rows),
        **memory.contiguous(width, masks_freely=target.has("avx512f")),
        dtype=dtype,
        width=width,
        registers=target.register_bytes // 2,
        broadcasts_freely=target.has("avx512f"),
        real=real,
        wide=wide,
        integer=vector.converter(Vector(types.int64, width)),
        uniform=lanewise.first_lane,
        view_of=memory.advance,
        sync=nothing,  # the lanes of a register already move in step
    )
