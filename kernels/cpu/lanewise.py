"""Functions on vectors: lane by lane, and across the lanes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.cpu.vector import (
    I32,
    Vector,
    call_llvm,
    common,
    convert,
    has_feature,
    primitive,
    shuffle,
)


def _lanewise(name: str, emit: Callable[..., Any]) -> Any:
    """An intrinsic that brings its operands to one vector type and calls `emit` on them."""

    def describe(*operands: types.Type) -> Any:
        vector = common(*operands)

        def converted(builder: Any, *values: Any) -> Any:
            pairs = zip(values, operands, strict=True)
            return emit(builder, vector, *(convert(builder, *pair, vector) for pair in pairs))

        return vector, converted

    describe.__name__ = name
    return primitive(describe)


def _llvm_function(name: str) -> Callable[..., Any]:
    return lambda builder, v, *values: call_llvm(builder, f"{name}.{v.suffix}", v.llvm, *values)


def _keep_first_if(comparison: str) -> Callable[..., Any]:
    return lambda builder, _, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, value: Any) -> Any:
        for bit in reversed(range(vector.width.bit_length() - 1)):
            partners = [lane ^ (1 << bit) for lane in range(vector.width)]
            value = combine(builder, vector, value, shuffle(builder, value, partners))
        return value

    return emit


fma = _lanewise("fma", _llvm_function("llvm.fmuladd"))
absolute = _lanewise("absolute", _llvm_function("llvm.fabs"))
nearest = _lanewise("nearest", _llvm_function("llvm.rint"))
# These two return their second operand if either is NaN.
maximum = _lanewise("maximum", _keep_first_if(">"))
minimum = _lanewise("minimum", _keep_first_if("<"))
# These two leave their result in every lane.
sum_lanes = _lanewise("sum_lanes", _reduction(lambda builder, _, a, b: builder.fadd(a, b)))
max_lanes = _lanewise("max_lanes", _reduction(_keep_first_if(">")))


@primitive
def where(flag: types.Type, a: types.Type, b: types.Type) -> Any:
    """`a` in the lanes where `flag` holds, else `b`."""
    vector = common(a, b)
    return vector, lambda builder, chosen, x, y: builder.select(
        chosen, convert(builder, x, a, vector), convert(builder, y, b, vector)
    )


@primitive
def polynomial(x: Vector, coefficients: types.UniTuple) -> Any:
    """Horner's rule, the highest power's coefficient first."""

    def emit(builder: Any, value: Any, packed: Any) -> Any:
        total, *rest = (
            convert(builder, coefficient, coefficients.dtype, x)
            for coefficient in cgutils.unpack_tuple(builder, packed)
        )
        for coefficient in rest:
            total = _llvm_function("llvm.fmuladd")(builder, x, total, value, coefficient)
        return total

    return x, emit


@primitive
def reinterpret(x: Vector) -> Any:
    """The same bits as integers if they are reals, and as reals if they are integers."""
    dtype = getattr(types, f"{'int' if x.is_real else 'float'}{x.dtype.bitwidth}")
    result = Vector(dtype, x.width)
    return result, lambda builder, value: builder.bitcast(value, result.llvm)


@primitive
def permute(table: Vector, index: Vector) -> Any:
    """`table[index]` in each lane."""
    bits = table.dtype.bitwidth

    def emit(builder: Any, values: Any, indices: Any) -> Any:
        if has_feature("avx512f"):
            wide = convert(
                builder, indices, index, Vector(getattr(types, f"int{bits}"), table.width)
            )
            name = f"llvm.x86.avx512.permvar.{'df' if bits == 64 else 'sf'}.512"
            return call_llvm(builder, name, table.llvm, values, wide)
        if has_feature("avx2"):  # this moves halves of a float64
            halves = ir.VectorType(ir.FloatType(), 8)
            if bits == 64:
                doubled = shuffle(builder, builder.add(indices, indices), [0, 0, 1, 1, 2, 2, 3, 3])
                indices = builder.add(doubled, doubled.type([0, 1] * 4))
            moved = call_llvm(
                builder, "llvm.x86.avx2.permps", halves, builder.bitcast(values, halves), indices
            )
            return builder.bitcast(moved, table.llvm)
        result = table.llvm(ir.Undefined)
        for lane in range(table.width):
            picked = builder.extract_element(values, builder.extract_element(indices, I32(lane)))
            result = builder.insert_element(result, picked, I32(lane))
        return result

    return table, emit


@primitive
def first_lane(x: Vector) -> Any:
    """Lane 0 as a scalar."""
    return x.dtype, lambda builder, value: builder.extract_element(value, I32(0))
