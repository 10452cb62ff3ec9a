"""A block of threads as a machine: a lane is a thread.

A value is a scalar in each thread. A view is (array, this thread's first element, the stride
between vectors), so neighbouring threads touch neighbouring elements and accesses coalesce.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.device import sync, thread
from hmrnn_core.kernels.jit import Pointer, Value, View, add, inline, mul, namespace, nothing, same
from hmrnn_core.kernels.machine import Machine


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
def private(array: Pointer) -> View:
    """A view of a thread's own array."""
    return array, np.int64(0), np.int64(1)


@inline
def onward(view: View, vectors: int) -> View:
    return view[0], view[1] + vectors * view[2], view[2]


@inline
def load(view: View, vector: int) -> Value:
    return view[0][view[1] + vector * view[2]]


@inline
def store(view: View, vector: int, x: Value) -> None:
    view[0][view[1] + vector * view[2]] = x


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
def gather_rows(pointer: Pointer, index: Value, view: View, k: int) -> None:
    for j in range(k):
        store(view, j, pointer[index + j])


@inline
def scatter_rows(pointer: Pointer, index: Value, view: View, k: int, flag: Value) -> None:
    for j in range(k):
        scatter(pointer, index, j, load(view, j), flag)


@inline
def put(pointer: Pointer, index: int, x: Value) -> None:
    scatter(pointer, index, 0, x, thread() == 0)


def _elementary(dtype: str) -> list[Callable[..., Value]]:
    info = np.finfo(dtype)
    to_real = np.dtype(dtype).type
    to_bits = np.dtype(f"int{info.bits}").type
    digits = info.nmant
    bias = info.maxexp - 1
    field_mask = 2 * bias + 1
    NEG_INF = to_real(-np.inf)
    rounder = to_real(1.5 * 2.0**digits)
    largest_fraction = to_real(2.0 ** (digits - 1))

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
        return to_real(math.log(x)) if x > 0 else NEG_INF

    return [real, exponent, inverse_power, power_of_two, nearest, exp, log]


def machine(dtype: str, width: int) -> Machine:
    """The machine of a block of `width` threads, whole warps, computing in `dtype`."""
    return _machine(dtype, width, device.WARP)


@cache
def _machine(dtype: str, width: int, _: int) -> Machine:
    real = np.dtype(dtype).type
    sum_wide = device.reduction(add, np.float64, width)
    max_wide = device.reduction(maximum, np.float64, width)

    @inline
    def view_of(pointer: Pointer, offset: int) -> View:
        return pointer, offset + thread(), np.int64(width)

    @inline
    def reduce_add(pointer: Pointer, index: int, x: Value) -> None:
        total = sum_wide(wide(x))
        if thread() == 0:
            pointer[index] += total

    @inline
    def add_rows(pointer: Pointer, index: Value, view: View, k: int) -> None:
        """The threads that have the same index add together, and the indices take turns."""
        waiting = wide(index)
        chosen = max_wide(waiting)
        while chosen >= 0:
            for j in range(k):
                term = wide(load(view, j)) if waiting == chosen else wide(0)
                reduce_add(pointer, integer(chosen) + j, term)
            waiting = wide(-1) if waiting == chosen else waiting
            chosen = max_wide(waiting)

    return namespace(
        Machine,
        *(add, mul, fma, where, minimum, maximum, absolute, wide, integer, sync),
        *(view_of, onward, load, store, load_where, store_where, element),
        *(gather, scatter, gather_rows, scatter_rows, add_rows, put, reduce_add),
        *_elementary(dtype),
        dtype=dtype,
        width=width,
        registers=255,
        broadcasts_freely=True,
        lane=thread,
        uniform=same,
        by_reference=same,
        with_constant_size=same,
        as_float32=same,  # each kernel is compiled for its own pointers
        sum_lanes=device.reduction(add, real, width),
        max_lanes=device.reduction(maximum, real, width),
        prefetch=nothing,
        permute=None,
    )
