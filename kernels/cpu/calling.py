"""Intrinsics for calling a compiled sweep by its address, and for the floating-point mode."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.cpu.vector import I32, call_llvm, primitive

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_TO_ZERO = 0x8000


@primitive
def call(address: types.Integer, first: types.Type, second: types.Type) -> Any:
    """Call the C function `void(int64, int64)` at `address`."""

    def emit(builder: Any, target: Any, *arguments: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(target, signature.as_pointer()), arguments)

    return types.none, emit


def reader(record: types.Type) -> Any:
    """An intrinsic that reads a `record` of 8-byte fields from an address."""

    def read(address: types.Integer) -> Any:
        def emit(builder: Any, at: Any) -> Any:
            layout = builder.numba_context.get_value_type(record)
            return builder.load(builder.inttoptr(at, layout.as_pointer()))

        return record, emit

    return primitive(read)


@primitive
def as_pointers(arguments: types.BaseTuple) -> Any:
    """`arguments`, with a pointer in place of each array."""
    kinds = [types.CPointer(a.dtype) if isinstance(a, types.Array) else a for a in arguments]
    result = types.BaseTuple.from_types(kinds)

    def emit(builder: Any, packed: Any) -> Any:
        context = builder.numba_context
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, packed), strict=True)
        ]
        return context.make_tuple(builder, result, values)

    return result, emit


def _set_mode(builder: Any, mode: Any) -> None:
    if _X86:
        slot = cgutils.alloca_once_value(builder, mode)
        call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)


@primitive
def flush_subnormals() -> Any:
    """Round this thread's subnormal results to zero, and return the mode to restore.

    Some CPUs take a hundred cycles over each. A sweep meets them only in messages that carry
    no weight.
    """

    def emit(builder: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, I32(0))
        slot.align = 64  # and so the stack is, or registers spilled there would straddle lines
        if _X86:
            call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        mode = builder.load(slot)
        _set_mode(builder, builder.or_(mode, I32(_FLUSH_TO_ZERO)))
        return mode

    return types.int32, emit


@primitive
def restore_mode(mode: types.Integer) -> Any:
    """Undo `flush_subnormals`."""
    return types.none, _set_mode
