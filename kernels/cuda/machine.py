"""A block of threads as a machine. kernels/cpu/machine.py lists the operations.

A value is a scalar in each thread. A view is (array, this thread's first element, the stride
between cells), so neighbouring threads touch neighbouring elements and accesses coalesce.
"""

import math
from typing import Any

import numpy as np

from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.device import sync, thread
from hmrnn_core.kernels.jit import Namespace, Pointer, Value, View, add, inline, mul, same


@inline
def fma(a: Value, b: Value, c: Value) -> Value:
    return a * b + c  # the compiler fuses it


@inline
def where(flag: Value, a: Value, b: Value) -> Value:
    return a if flag else b


@inline
def minimum(a: Value, b: Value) -> Value:
    return a if a < b else b


@inline
def maximum(a: Value, b: Value) -> Value:
    return a if a > b else b


@inline
def absolute(x: Value) -> Value:
    return abs(x)


@inline
def wide(x: Value) -> Value:
    return np.float64(x)


@inline
def integer(x: Value) -> Value:
    return np.int64(x)


@inline
def private(array: Any) -> View:
    """A view of a thread's own array."""
    return array, np.int64(0), np.int64(1)


@inline
def onward(view: View, cells: int) -> View:
    return view[0], view[1] + cells * view[2], view[2]


@inline
def load(view: View, cell: int) -> Value:
    return view[0][view[1] + cell * view[2]]


@inline
def store(view: View, cell: int, x: Value) -> None:
    view[0][view[1] + cell * view[2]] = x


@inline
def load_where(view: View, flag: Value, other: Value) -> Value:
    return load(view, 0) if flag else other


@inline
def store_where(view: View, flag: Value, x: Value) -> None:
    if flag:
        store(view, 0, x)


@inline
def element(view: View, index: int) -> Value:
    return view[0][view[1] - thread() + index]


@inline
def gather(pointer: Pointer, index: Value, offset: int) -> Value:
    return pointer[offset + index]


@inline
def scatter(pointer: Pointer, index: Value, offset: int, x: Value, flag: Value) -> None:
    if flag:
        pointer[offset + index] = x


@inline
def put(pointer: Pointer, index: int, x: Value) -> None:
    scatter(pointer, index, 0, x, thread() == 0)


def _elementary(dtype: str) -> list[object]:
    info, to_real = np.finfo(dtype), np.dtype(dtype).type
    to_bits = np.dtype(f"int{info.bits}").type
    digits, bias = info.nmant, info.maxexp - 1
    field_mask, never = 2 * bias + 1, to_real(-np.inf)
    rounder, largest_fraction = to_real(1.5 * 2.0**digits), to_real(2.0 ** (digits - 1))

    @inline
    def real(x: Value) -> Value:
        return to_real(x)

    @inline
    def field(x: Value) -> Value:
        return to_bits((to_real(x).view(to_bits) >> digits) & field_mask)

    @inline
    def from_field(biased: Value) -> Value:
        return to_bits(biased << digits).view(to_real)

    @inline
    def exponent(x: Value) -> Value:
        return to_real(to_bits(field(x) - bias))

    @inline
    def inverse_power(x: Value) -> Value:
        return from_field(2 * bias - field(x))

    @inline
    def power_of_two(n: Value) -> Value:
        return from_field(to_bits(n) + bias)

    @inline
    def nearest(x: Value) -> Value:
        return (x + rounder) - rounder if abs(x) < largest_fraction else x

    @inline
    def exp(x: Value) -> Value:
        return to_real(math.exp(x))

    @inline
    def log(x: Value) -> Value:
        return to_real(math.log(x)) if x > 0 else never

    return [real, exponent, inverse_power, power_of_two, nearest, exp, log]


def machine(dtype: str, width: int) -> Namespace:
    """The machine of a block of `width` threads, whole warps, computing in `dtype`."""
    real = np.dtype(dtype).type
    sum_wide = device.reduction(add, np.float64, width)

    @inline
    def view_of(pointer: Pointer, offset: int) -> View:
        return pointer, offset + thread(), np.int64(width)

    @inline
    def deposit(pointer: Pointer, index: int, x: Value) -> None:
        total = sum_wide(wide(x))
        if thread() == 0:
            pointer[index] += total

    return Namespace(
        *(add, mul, fma, where, minimum, maximum, absolute, wide, integer, sync),
        *(view_of, onward, load, store, load_where, store_where, element),
        *(gather, scatter, put, deposit, *_elementary(dtype)),
        dtype=dtype,
        registers=255,
        repeats_freely=True,
        width=width,
        lane=thread,
        uniform=same,
        sum_lanes=device.reduction(add, real, width),
        max_lanes=device.reduction(maximum, real, width),
    )
