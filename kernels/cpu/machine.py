"""The CPU as a machine: the operations on lanes that the shared kernels are written in.

    real(x), wide(x), integer(x)    convert to the machine's dtype, to float64, to int64
    add, mul, fma, where, minimum, maximum, absolute, nearest, exp, log    lane by lane
    exponent(x), inverse_power(x), power_of_two(n)    floor(log2 |x|), 2 ** -that, 2 ** n
    lane(), sum_lanes(x), max_lanes(x), uniform(x)    across the lanes
    view_of(pointer, offset), onward(view, cells)     address memory in cells
    load, store, load_where, store_where, element     move cells, or one element to all lanes
    gather, scatter, deposit, permute                 address memory lane by lane
    rows_of(k)                                        the same for rows of k elements; not on a GPU
    prefetch(pointer, index)                          ask for memory early; not on a GPU
    put(pointer, index, x)                            store what every lane agrees on
    sync()                                            let each lane see the others' stores

Python's operators work on lanes too. `registers` is how many cells a lane has registers for.
`repeats_freely` is whether an operation can take one element in memory as its operand in all lanes.
"""

import math
from functools import cache

import numpy as np
from numba import types

from hmrnn_core.kernels.cpu import lanewise, memory, transposes, vector
from hmrnn_core.kernels.cpu.lanewise import reinterpret
from hmrnn_core.kernels.cpu.vector import Vector
from hmrnn_core.kernels.jit import Namespace, Pointer, Value, View, add, inline, mul


def register_bytes() -> int:
    """The size of a cell for the CPU that Numba compiles for. LLVM splits it on narrower ones."""
    return 64 if vector.has_feature("avx512f") else 32


def _elementary(dtype: str) -> list[object]:
    """Powers of two from a float's bits, and exp and log from those."""
    info = np.finfo(dtype)
    digits, bias = info.nmant, info.maxexp - 1
    exponent_field = (2 * bias + 1) << digits
    # Small integers added to 2 ** digits land in the low bits of the mantissa.
    whole, whole_bits = 2.0**digits, (bias + digits) << digits
    ln2_high = 0.693359375 if dtype == "float32" else 6.93147180369123816490e-01
    ln2_low = math.log(2.0) - ln2_high + 2.3190468138462996e-17
    # Taylor series, cut where the next term falls below the rounding error.
    exp_degree, log_terms = (7, 5) if dtype == "float32" else (13, 11)
    exp_series = tuple(1 / math.factorial(n) for n in range(exp_degree, -1, -1))
    log_series = tuple(2 / (2 * n + 1) for n in range(log_terms - 1, -1, -1))
    log2_e, root_2 = 1 / math.log(2.0), math.sqrt(2.0)

    @inline
    def exponent(x: Value) -> Value:
        field = (reinterpret(x) & exponent_field) >> digits
        return reinterpret(field | whole_bits) - (whole + bias)

    @inline
    def inverse_power(x: Value) -> Value:
        return reinterpret((2 * bias << digits) - (reinterpret(x) & exponent_field))

    @inline
    def power_of_two(n: Value) -> Value:
        """For whole n up to the largest exponent; 0 at one below the least."""
        return reinterpret(reinterpret(n + (whole + bias)) << digits)

    @inline
    def exp(x: Value) -> Value:
        """For x whose result is a normal number."""
        n = lanewise.nearest(x * log2_e)
        rest = lanewise.fma(n, -ln2_low, lanewise.fma(n, -ln2_high, x))
        return lanewise.polynomial(rest, exp_series) * power_of_two(n)

    @inline
    def log(x: Value) -> Value:
        """For 0 and positive normal numbers."""
        near = x * root_2
        n, mantissa = exponent(near), x * inverse_power(near)
        s = (mantissa - 1.0) / (mantissa + 1.0)
        series = lanewise.fma(s, lanewise.polynomial(s * s, log_series), n * ln2_low)
        return lanewise.where(x > 0.0, lanewise.fma(n, ln2_high, series), -np.inf)

    return [exponent, inverse_power, power_of_two, exp, log]


@cache
def machine(dtype: str, width: int) -> Namespace:
    """The machine with `width` lanes of `dtype`."""
    real = vector.converter(Vector(getattr(types, dtype), width))
    wide = vector.converter(Vector(types.float64, width))

    @inline
    def onward(view: View, cells: int) -> View:
        return memory.advance(view, cells * width)

    @inline
    def element(view: View, index: int) -> Value:
        return real(view[index])

    @inline
    def deposit(pointer: Pointer, index: int, x: Value) -> None:
        """Add the sum of the lanes to `pointer[index]`."""
        pointer[index] += lanewise.first_lane(lanewise.sum_lanes(wide(x)))

    @inline
    def put(pointer: Pointer, index: int, x: Value) -> None:
        pointer[index] = lanewise.first_lane(x)

    @inline
    def sync() -> None:
        """The lanes of a register already move in step."""

    return Namespace(
        *(add, mul, onward, element, deposit, put, sync, *_elementary(dtype)),
        *(lanewise.fma, lanewise.where, lanewise.minimum, lanewise.maximum, lanewise.nearest),
        *(lanewise.absolute, lanewise.sum_lanes, lanewise.max_lanes, lanewise.permute),
        *(memory.gather, memory.scatter, memory.prefetch, transposes.rows_of),
        **memory.contiguous(width),
        dtype=dtype,
        registers=register_bytes() // 2,
        repeats_freely=vector.has_feature("avx512f"),
        width=width,
        real=real,
        wide=wide,
        integer=vector.converter(Vector(types.int64, width)),
        uniform=lanewise.first_lane,
        view_of=memory.advance,
    )
