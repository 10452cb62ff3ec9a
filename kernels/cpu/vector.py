"""A Numba type for LLVM vectors, with operators and lane-wise functions.

A scalar that meets a vector is converted to the vector's element type and repeated in each lane.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

I32 = ir.IntType(32)


@cache
def has_feature(feature: str) -> bool:
    """Whether the CPU that Numba compiles for has an instruction set."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class Vector(types.Type):
    """`width` lanes of `dtype`."""

    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = types.unliteral(dtype), width
        super().__init__(f"{self.dtype}x{width}")

    @property
    def is_real(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def element(self) -> ir.Type:
        if self.is_real:
            return ir.DoubleType() if self.dtype.bitwidth == 64 else ir.FloatType()
        return ir.IntType(getattr(self.dtype, "bitwidth", 1))

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(self.element, self.width)

    @property
    def suffix(self) -> str:
        """How LLVM's intrinsics name this type."""
        return f"v{self.width}{self.element.intrinsic_name}"


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def primitive(describe: Callable[..., Any]) -> Any:
    """Make an intrinsic of `describe(*types) -> (result type, emit(builder, *values))`."""

    def typer(_: Any, *arguments: Any) -> Any:
        result, emit = describe(*arguments)

        def codegen(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            builder.numba_context = context
            value = emit(builder, *cgutils.unpack_tuple(builder, packed[0]))
            return context.get_dummy_value() if result is types.none else value

        return result(types.StarArgTuple.from_types(arguments)), codegen

    typer.__name__ = describe.__name__
    return intrinsic(typer)


def call_llvm(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    """The vector of the given `lanes` of `value`."""
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def convert(builder: Any, value: Any, source: types.Type, target: Vector) -> Any:
    """`value`, a scalar or a vector, as a `target`."""
    if not isinstance(source, Vector):
        scalar = builder.numba_context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(target.llvm(ir.Undefined), scalar, I32(0))
        return shuffle(builder, first, [0] * target.width)
    if source == target:
        return value
    grows = target.dtype.bitwidth > source.dtype.bitwidth
    if source.is_real and target.is_real:
        cast = builder.fpext if grows else builder.fptrunc
    elif source.is_real or target.is_real:
        cast = builder.fptosi if source.is_real else builder.sitofp
    else:
        cast = builder.sext if grows else builder.trunc
    return cast(value, target.llvm)


def common(*operands: types.Type) -> Any:
    """The vector type in which `operands` meet, or None if they are all scalars."""
    vectors = [operand for operand in operands if isinstance(operand, Vector)]
    if len({vector for vector in vectors if vector.is_real}) > 1:
        raise TypeError(f"{vectors} need an explicit conversion")
    return max(vectors, key=lambda v: (v.is_real, getattr(v.dtype, "bitwidth", 1)), default=None)


def _emitter(real: str, integer: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        if real.isalpha():
            return getattr(builder, real if vector.is_real else integer)(a, b)
        return (builder.fcmp_ordered if vector.is_real else builder.icmp_signed)(real, a, b)

    return emit


def _define_operator(function: Callable[..., Any], real: str, integer: str = "") -> None:
    """Give vectors an operator: a comparison, or the builder's methods for reals and integers."""
    emit = _emitter(real, integer)

    @type_callable(function)
    def _(_: Any) -> Any:
        def typer(a: types.Type, b: types.Type) -> Any:
            vector = common(a, b)
            return vector if integer or vector is None else Vector(types.boolean, vector.width)

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.numba_context = context
        vector = common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(convert(builder, *pair, vector) for pair in pairs))

    for scalar in (Vector, types.Number, types.Boolean):
        lower_builtin(function, Vector, scalar)(lower)
        if scalar is not Vector:
            lower_builtin(function, scalar, Vector)(lower)


_OPERATORS: list[Any] = [
    (operator.add, "fadd", "add"),
    (operator.iadd, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.and_, "none", "and_"),
    (operator.or_, "none", "or_"),
    (operator.lshift, "none", "shl"),
    (operator.rshift, "none", "lshr"),
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.eq, "=="),
    (operator.ne, "!="),
]
for _definition in _OPERATORS:
    _define_operator(*_definition)


@type_callable(operator.neg)
def _type_negation(_: Any) -> Any:
    return lambda a: a if isinstance(a, Vector) and a.is_real else None


@lower_builtin(operator.neg, Vector)
def _lower_negation(_: Any, builder: Any, __: Any, values: Any) -> Any:
    return builder.fneg(values[0])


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
sum_lanes = _lanewise("sum_lanes", _reduction(_emitter("fadd", "add")))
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


def converter(target: Vector) -> Any:
    """An intrinsic that converts a scalar or a vector to `target`."""

    def converted(source: types.Type) -> Any:
        return target, lambda builder, value: convert(builder, value, source, target)

    return primitive(converted)
