"""Functions on vectors: lane by lane, and across the lanes."""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.compile.target import Target
from hmrnn_core.kernels.cpu.vector import (
    I32,
    Emit,
    Lowering,
    Vector,
    call_llvm,
    common,
    convert,
    primitive,
    shuffle,
)
from hmrnn_core.kernels.jit import Value


def _lanewise(name: str, emit: Emit) -> Callable[..., Value]:
    """An intrinsic that brings its operands to one vector type and calls `emit` on them."""

    def describe(*operands: types.Type) -> Lowering:
        vector = common(*operands)

        def converted(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
            pairs = zip(values, operands, strict=True)
            return emit(builder, vector, *(convert(builder, *pair, vector) for pair in pairs))

        return vector, converted

    describe.__name__ = name
    return primitive(describe)


def _llvm_function(name: str) -> Emit:
    return lambda builder, v, *values: call_llvm(builder, f"{name}.{v.suffix}", v.llvm, *values)


def _keep_first_if(comparison: str) -> Emit:
    return lambda builder, _, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _reduction(combine: Emit) -> Emit:
    def emit(builder: ir.IRBuilder, vector: Vector, value: ir.Value) -> ir.Value:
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
def where(flag: types.Type, a: types.Type, b: types.Type) -> Lowering:
    """`a` in the lanes where `flag` holds, else `b`."""
    vector = common(a, b)
    return vector, lambda builder, chosen, x, y: builder.select(
        chosen, convert(builder, x, a, vector), convert(builder, y, b, vector)
    )


@primitive
def polynomial(x: Vector, coefficients: types.UniTuple) -> Lowering:
    """Horner's rule, the highest power's coefficient first."""

    def emit(builder: ir.IRBuilder, value: ir.Value, packed: ir.Value) -> ir.Value:
        total, *rest = (
            convert(builder, coefficient, coefficients.dtype, x)
            for coefficient in cgutils.unpack_tuple(builder, packed)
        )
        for coefficient in rest:
            total = _llvm_function("llvm.fmuladd")(builder, x, total, value, coefficient)
        return total

    return x, emit


@primitive
def reinterpret(x: Vector) -> Lowering:
    """The same bits as integers if they are reals, and as reals if they are integers."""
    dtype = getattr(types, f"{'int' if x.is_real else 'float'}{x.dtype.bitwidth}")
    result = Vector(dtype, x.width)
    return result, lambda builder, value: builder.bitcast(value, result.llvm)


def _permute_avx512(
    builder: ir.IRBuilder, table: Vector, values: ir.Value, index: ir.Value
) -> ir.Value:
    if table.dtype.bitwidth == 64:
        index = builder.sext(index, ir.VectorType(ir.IntType(64), table.width))
    name = f"llvm.x86.avx512.permvar.{'df' if table.dtype.bitwidth == 64 else 'sf'}.512"
    return call_llvm(builder, name, table.llvm, values, index)


def _permute_avx2(
    builder: ir.IRBuilder, table: Vector, values: ir.Value, index: ir.Value
) -> ir.Value:
    """This moves halves of a float64."""
    halves = ir.VectorType(ir.FloatType(), 8)
    if table.dtype.bitwidth == 64:
        doubled = shuffle(builder, builder.add(index, index), [0, 0, 1, 1, 2, 2, 3, 3])
        index = builder.add(doubled, doubled.type([0, 1] * 4))
    values = builder.bitcast(values, halves)
    return builder.bitcast(
        call_llvm(builder, "llvm.x86.avx2.permps", halves, values, index), table.llvm
    )


def _permute_by_lane(
    builder: ir.IRBuilder, table: Vector, values: ir.Value, index: ir.Value
) -> ir.Value:
    result = table.llvm(ir.Undefined)
    for lane in range(table.width):
        picked = builder.extract_element(values, builder.extract_element(index, I32(lane)))
        result = builder.insert_element(result, picked, I32(lane))
    return result


def permuter(target: Target) -> Callable[..., Value]:
    """The intrinsic for `table[index]` in each lane. The table fills a register."""
    emit = _permute_by_lane
    if target.has("avx2"):
        emit = _permute_avx512 if target.has("avx512f") else _permute_avx2

    def permute(table: Vector, _: Vector) -> Lowering:
        return table, lambda builder, values, index: emit(builder, table, values, index)

    return primitive(permute)


@primitive
def first_lane(x: Vector) -> Lowering:
    """Lane 0 as a scalar."""
    return x.dtype, lambda builder, value: builder.extract_element(value, I32(0))
