"""Intrinsics that move vectors to and from memory. Values are converted as they are stored."""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.cpu.vector import I32, Lowering, Vector, call_llvm, convert, primitive
from hmrnn_core.kernels.jit import Value

I64 = ir.IntType(64)


def _as_index(builder: ir.IRBuilder, value: ir.Value, source: types.Type) -> ir.Value:
    return builder.numba_context.cast(builder, value, source, types.int64)


def _address(builder: ir.IRBuilder, pointer: ir.Value, index: ir.Value, vector: Vector) -> ir.Value:
    return builder.bitcast(builder.gep(pointer, [index]), vector.llvm.as_pointer())


def lane_addresses(
    builder: ir.IRBuilder, base: ir.Value, indices: ir.Value, offset: ir.Value
) -> list[ir.Value]:
    pointer = builder.gep(base, [offset])
    lanes = range(indices.type.count)
    return [builder.gep(pointer, [builder.extract_element(indices, I32(lane))]) for lane in lanes]


def _mask(builder: ir.IRBuilder, value: ir.Value, source: types.Type, width: int) -> ir.Value:
    return convert(builder, value, source, Vector(types.boolean, width))


@primitive
def advance(pointer: types.CPointer, offset: types.Integer) -> Lowering:
    """`pointer` moved on by `offset` elements."""
    return pointer, lambda builder, p, i: builder.gep(p, [_as_index(builder, i, offset)])


@primitive
def as_float32(_: types.CPointer) -> Lowering:
    """The same address, as that of float32."""
    single = ir.FloatType().as_pointer()
    return types.CPointer(types.float32), lambda builder, pointer: builder.bitcast(pointer, single)


@primitive
def prefetch(pointer: types.CPointer, offset: types.Integer) -> Lowering:
    """Start to bring `pointer[offset]` into the cache. Any address will do."""

    def emit(builder: ir.IRBuilder, base: ir.Value, at: ir.Value) -> None:
        address = builder.bitcast(builder.gep(base, [at]), ir.IntType(8).as_pointer())
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.none, emit


@primitive
def gather(pointer: types.CPointer, index: Vector, offset: types.Integer) -> Lowering:
    """`pointer[offset + index]` in each lane."""
    vector = Vector(pointer.dtype, index.width)

    def emit(builder: ir.IRBuilder, base: ir.Value, indices: ir.Value, at: ir.Value) -> ir.Value:
        result = vector.llvm(ir.Undefined)
        for lane, address in enumerate(lane_addresses(builder, base, indices, at)):
            result = builder.insert_element(result, builder.load(address), I32(lane))
        return result

    return vector, emit


@primitive
def scatter(
    pointer: types.CPointer, index: Vector, offset: types.Integer, x: Vector, flag: Vector
) -> Lowering:
    """`pointer[offset + index] = x` in the lanes where `flag` holds."""
    vector = Vector(pointer.dtype, index.width)

    def emit(
        builder: ir.IRBuilder,
        base: ir.Value,
        indices: ir.Value,
        at: ir.Value,
        value: ir.Value,
        chosen: ir.Value,
    ) -> None:
        value = convert(builder, value, x, vector)
        spare = cgutils.alloca_once(builder, vector.element)  # a store there beats a branch
        for lane, address in enumerate(lane_addresses(builder, base, indices, at)):
            target = builder.select(builder.extract_element(chosen, I32(lane)), address, spare)
            builder.store(builder.extract_element(value, I32(lane)), target)

    return types.none, emit


def contiguous(width: int, masks_freely: bool) -> dict[str, Callable[..., Value]]:
    """The intrinsics that move `width` consecutive elements.

    Unless the CPU `masks_freely`, masked stores are avoided: AMD's older ones take tens of cycles.
    """

    def load(view: types.CPointer, place: types.Integer) -> Lowering:
        vector = Vector(view.dtype, width)

        def emit(builder: ir.IRBuilder, base: ir.Value, at: ir.Value) -> ir.Value:
            index = builder.mul(_as_index(builder, at, place), I64(width))
            return builder.load(_address(builder, base, index, vector), align=1)

        return vector, emit

    def store(view: types.CPointer, place: types.Integer, x: types.Type) -> Lowering:
        vector = Vector(view.dtype, width)

        def emit(builder: ir.IRBuilder, base: ir.Value, at: ir.Value, value: ir.Value) -> None:
            index = builder.mul(_as_index(builder, at, place), I64(width))
            target = _address(builder, base, index, vector)
            builder.store(convert(builder, value, x, vector), target, align=1)

        return types.none, emit

    def load_where(view: types.CPointer, flag: types.Type, other: types.Type) -> Lowering:
        vector = Vector(view.dtype, width)

        def emit(
            builder: ir.IRBuilder, base: ir.Value, chosen: ir.Value, fill: ir.Value
        ) -> ir.Value:
            rest = _mask(builder, chosen, flag, width), convert(builder, fill, other, vector)
            name = f"llvm.masked.load.{vector.suffix}.p0"
            return call_llvm(builder, name, vector.llvm, base, I32(1), *rest)

        return vector, emit

    def store_where(view: types.CPointer, flag: types.Type, x: types.Type) -> Lowering:
        vector = Vector(view.dtype, width)

        def emit(builder: ir.IRBuilder, base: ir.Value, chosen: ir.Value, value: ir.Value) -> None:
            value = convert(builder, value, x, vector)
            mask = _mask(builder, chosen, flag, width)
            name = f"llvm.masked.store.{vector.suffix}.p0"
            whole = cgutils.false_bit
            some = cgutils.true_bit
            if not masks_freely:
                bits = builder.bitcast(mask, ir.IntType(width))
                whole = builder.icmp_signed("==", bits, bits.type(-1))
                some = builder.icmp_signed("!=", bits, bits.type(0))
            with builder.if_else(whole) as (plainly, masked):
                with plainly:
                    builder.store(value, _address(builder, base, I64(0), vector), align=1)
                with masked, builder.if_then(some):
                    call_llvm(builder, name, ir.VoidType(), value, base, I32(1), mask)

        return types.none, emit

    def lane() -> Lowering:
        vector = Vector(types.int32, width)
        return vector, lambda _: vector.llvm(list(range(width)))

    functions: list[Callable[..., Lowering]] = [load, store, load_where, store_where, lane]
    return {function.__name__: primitive(function) for function in functions}


def stack_allocator(dtype: types.Type, size: int) -> Callable[..., Value]:
    """An intrinsic that reserves `size` elements, for as long as its caller runs.

    Memory that is only ever indexed by constants, once loops are unrolled, ends up in registers.
    """

    def allocate() -> Lowering:
        def emit(builder: ir.IRBuilder) -> ir.Value:
            element = Vector(dtype, 1).element
            with builder.goto_entry_block():
                memory = builder.alloca(ir.ArrayType(element, size))
            memory.align = 64
            return builder.bitcast(memory, element.as_pointer())

        return types.CPointer(dtype), emit

    return primitive(allocate)
