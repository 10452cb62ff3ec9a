"""Intrinsics for frames (see compile/frames.py), calls by address, and the floating-point mode."""

from collections.abc import Callable, Iterator
from itertools import count

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.compile.target import IS_X86
from hmrnn_core.kernels.cpu.vector import I32, Lowering, call_llvm, primitive
from hmrnn_core.kernels.jit import Value

_WORD = ir.IntType(64)
_FLUSH_TO_ZERO = 0x8000


@primitive
def call(_: types.Integer, *kinds: types.Type) -> Lowering:
    """Call the C function at an address, on integers and pointers."""

    def emit(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> None:
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)

    return types.none, emit


def _read(builder: ir.IRBuilder, kind: types.Type, places: Iterator[ir.Value]) -> ir.Value:
    """A value of `kind`, from the words at the next `places`."""
    context = builder.numba_context

    def word(as_kind: types.Type) -> ir.Value:
        as_type = context.get_value_type(as_kind)
        return builder.load(builder.bitcast(next(places), as_type.as_pointer()))

    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(builder, each, places) for each in kind])
    if kind == types.boolean:
        return builder.icmp_signed("!=", word(types.int64), _WORD(0))
    if not isinstance(kind, types.Array):
        return word(kind)
    data = word(types.CPointer(kind.dtype))
    shape = [word(types.int64) for _ in range(kind.ndim)]
    itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return array._getvalue()  # noqa: SLF001


def reader(kind: types.Type) -> Callable[..., Value]:
    """An intrinsic that reads a value of `kind` from the frame that it is given."""

    def read(_: types.CPointer) -> Lowering:
        def emit(builder: ir.IRBuilder, frame: ir.Value) -> ir.Value:
            return _read(builder, kind, (builder.gep(frame, [_WORD(place)]) for place in count()))

        return kind, emit

    return primitive(read)


@primitive
def as_frame(_: types.BaseTuple) -> Lowering:
    """A frame of these integers and pointers, which lasts as long as the caller runs."""

    def emit(builder: ir.IRBuilder, words: ir.Value) -> ir.Value:
        return builder.bitcast(cgutils.alloca_once_value(builder, words), _WORD.as_pointer())

    return types.CPointer(types.int64), emit


@primitive
def as_pointer(source: types.Type) -> Lowering:
    """A pointer to an array's first element, or to the int64 at an address."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        if not isinstance(source, types.Array):
            return builder.inttoptr(value, _WORD.as_pointer())
        context = builder.numba_context
        return context.make_array(source)(context, builder, value).data

    return types.CPointer(source.dtype if isinstance(source, types.Array) else types.int64), emit


@primitive
def as_result(source: types.Type) -> Lowering:
    """What a kernel returns, as the float64 that its entry returns."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        if source == types.none:
            return ir.DoubleType()(0.0)
        return builder.numba_context.cast(builder, value, source, types.float64)

    return types.float64, emit


def _set_mode(builder: ir.IRBuilder, mode: ir.Value) -> None:
    if IS_X86:
        slot = cgutils.alloca_once_value(builder, mode)
        call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)


@primitive
def flush_subnormals() -> Lowering:
    """Round this thread's subnormal results to zero, and return the mode to restore.

    Some CPUs take a hundred cycles over each. A sweep meets them only in backward vectors that
    carry no weight.
    """

    def emit(builder: ir.IRBuilder) -> ir.Value:
        slot = cgutils.alloca_once_value(builder, I32(0))
        slot.align = 64  # and so the stack is, or registers spilled there would straddle lines
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        mode = builder.load(slot)
        _set_mode(builder, builder.or_(mode, I32(_FLUSH_TO_ZERO)))
        return mode

    return types.int32, emit


@primitive
def restore_mode(_: types.Integer) -> Lowering:
    """Undo `flush_subnormals`."""
    return types.none, _set_mode
