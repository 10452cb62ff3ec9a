"""A Numba type for LLVM vectors, with Python's operators.

A scalar that meets a vector is converted to the vector's element type and repeated in each lane.
"""

import operator
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hmrnn_core.kernels.jit import Value

I32 = ir.IntType(32)

Emit = Callable[..., ir.Value]  # given an `ir.IRBuilder` and operands, adds instructions
Lowering = tuple[types.Type, Emit]  # the type of a result, and how to compute it


class Vector(types.Type):
    """`width` lanes of `dtype`."""

    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype = types.unliteral(dtype)
        self.width = width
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
    def __init__(self, manager: object, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def primitive(describe: Callable[..., Lowering]) -> Callable[..., Value]:
    """Make an intrinsic of `describe(*types) -> (result type, emit(builder, *values))`."""

    def typer(_: object, *arguments: types.Type) -> tuple[Signature, Emit]:
        result, emit = describe(*arguments)

        def codegen(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, packed: list[ir.Value]
        ) -> ir.Value:
            builder.numba_context = context
            value = emit(builder, *cgutils.unpack_tuple(builder, packed[0]))
            return context.get_dummy_value() if result is types.none else value

        return result(types.StarArgTuple.from_types(arguments)), codegen

    typer.__name__ = describe.__name__
    return intrinsic(typer)


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call the LLVM intrinsic `name`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: ir.IRBuilder, value: ir.Value, lanes: list[int]) -> ir.Value:
    """The vector of the given `lanes` of `value`."""
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def convert(builder: ir.IRBuilder, value: ir.Value, source: types.Type, target: Vector) -> ir.Value:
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


def common(*operands: types.Type) -> types.Type:
    """The vector type in which `operands` meet, or None if they are all scalars."""
    vectors = [operand for operand in operands if isinstance(operand, Vector)]
    if len({vector for vector in vectors if vector.is_real}) > 1:
        raise TypeError(f"{vectors} need an explicit conversion")
    return max(vectors, key=lambda v: (v.is_real, getattr(v.dtype, "bitwidth", 1)), default=None)


def _emitter(real: str, integer: str) -> Emit:
    def emit(builder: ir.IRBuilder, vector: Vector, a: ir.Value, b: ir.Value) -> ir.Value:
        if real.isalpha():
            return getattr(builder, real if vector.is_real else integer)(a, b)
        return (builder.fcmp_ordered if vector.is_real else builder.icmp_signed)(real, a, b)

    return emit


def _define_operator(function: Callable[..., object], real: str, integer: str) -> None:
    """Give vectors an operator: a comparison, or the builder's methods for reals and integers."""
    emit = _emitter(real, integer)

    @type_callable(function)
    def _(_: object) -> Callable[..., types.Type]:
        def typer(a: types.Type, b: types.Type) -> types.Type:
            vector = common(a, b)
            return vector if integer or vector is None else Vector(types.boolean, vector.width)

        return typer

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
    ) -> ir.Value:
        builder.numba_context = context
        vector = common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(convert(builder, *pair, vector) for pair in pairs))

    for scalar in (Vector, types.Number, types.Boolean):
        lower_builtin(function, Vector, scalar)(lower)
        if scalar is not Vector:
            lower_builtin(function, scalar, Vector)(lower)


_OPERATORS: list[tuple[Callable[..., object], str, str]] = [
    (operator.add, "fadd", "add"),
    (operator.iadd, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.and_, "none", "and_"),
    (operator.or_, "none", "or_"),
    (operator.lshift, "none", "shl"),
    (operator.rshift, "none", "lshr"),
    (operator.lt, "<", ""),
    (operator.le, "<=", ""),
    (operator.gt, ">", ""),
    (operator.eq, "==", ""),
    (operator.ne, "!=", ""),
]
for _definition in _OPERATORS:
    _define_operator(*_definition)


@type_callable(operator.neg)
def _type_negation(_: object) -> Callable[..., types.Type]:
    return lambda a: a if isinstance(a, Vector) and a.is_real else None


@lower_builtin(operator.neg, Vector)
def _lower_negation(
    _: BaseContext, builder: ir.IRBuilder, __: Signature, values: list[ir.Value]
) -> ir.Value:
    return builder.fneg(values[0])


def converter(target: Vector) -> Callable[..., Value]:
    """An intrinsic that converts a scalar or a vector to `target`."""

    def converted(source: types.Type) -> Lowering:
        return target, lambda builder, value: convert(builder, value, source, target)

    return primitive(converted)
