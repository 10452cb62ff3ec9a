"""Intrinsics that move a short row of memory for each lane, to or from a cell for each column.

Whole rows and a transposition in registers take a fraction of the time of an element at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.cpu.memory import lane_addresses
from hmrnn_core.kernels.cpu.vector import I32, Vector, convert, primitive, shuffle
from hmrnn_core.kernels.jit import Namespace


def _pick(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _recut(builder: Any, vectors: list[Any], width: int) -> list[Any]:
    """The same elements, in order, in vectors of `width`."""
    while (count := vectors[0].type.count) < width:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_pick(builder, a, b, range(2 * count)) for a, b in pairs]
    starts = range(0, count, width)
    return [_pick(builder, v, v, range(at, at + width)) for v in vectors for at in starts]


def _to_columns(builder: Any, rows: list[Any]) -> list[Any]:
    """Each stage parts even elements from odd ones, which rotates the bits of their places."""
    width, vectors = len(rows), _recut(builder, rows, len(rows))
    for _ in range(len(vectors).bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [_pick(builder, *ab, range(odd, 2 * width, 2)) for odd in (0, 1) for ab in pairs]
    return vectors


def _to_rows(builder: Any, columns: list[Any]) -> list[Any]:
    """The inverse of `_to_columns`."""
    size, width = len(columns), columns[0].type.count
    zipped = [lane // 2 + lane % 2 * width for lane in range(2 * width)]
    for _ in range(size.bit_length() - 1):
        pairs = zip(columns[: size // 2], columns[size // 2 :], strict=True)
        columns = [
            _pick(builder, *ab, zipped[at : at + width]) for ab in pairs for at in (0, width)
        ]
    return _recut(builder, columns, size)


def rows_of(k: int) -> Namespace:
    """For rows of `k` elements, each at `pointer[offset + index]`, and `k` cells at `view`."""
    padded = 1 << (k - 1).bit_length()

    def places(builder: Any, row: Vector, *where: Any) -> list[Any]:
        return [builder.bitcast(a, row.llvm.as_pointer()) for a in lane_addresses(builder, *where)]

    def cells(builder: Any, view: Any, cell: Vector) -> list[Any]:
        first = builder.bitcast(view, cell.llvm.as_pointer())
        return [builder.gep(first, [I32(j)]) for j in range(k)]

    def load_rows(builder: Any, view: Any, cell: Vector, row: Vector) -> list[Any]:
        columns = [builder.load(at, align=1) for at in cells(builder, view, cell)]
        rows = _to_rows(builder, columns + [cell.llvm(ir.Undefined)] * (padded - k))
        own = Vector(cell.dtype, k)
        return [convert(builder, shuffle(builder, r, list(range(k))), own, row) for r in rows]

    @primitive
    def gather(pointer: Any, index: Vector, offset: types.Integer, view: Any) -> Any:
        row, cell = Vector(pointer.dtype, k), Vector(view.dtype, index.width)

        def emit(builder: Any, base: Any, indices: Any, at: Any, target: Any) -> None:
            rows = [builder.load(a, align=1) for a in places(builder, row, base, indices, at)]
            lanes = [min(j, k) for j in range(padded)]  # k is in the undefined second operand
            rows = [_pick(builder, r, row.llvm(ir.Undefined), lanes) for r in rows]
            given = Vector(pointer.dtype, index.width)
            for column, to in zip(
                _to_columns(builder, rows), cells(builder, target, cell), strict=False
            ):
                builder.store(convert(builder, column, given, cell), to, align=1)

        return types.none, emit

    @primitive
    def scatter(pointer: Any, index: Vector, view: Any, flag: Vector) -> Any:
        row, cell = Vector(pointer.dtype, k), Vector(view.dtype, index.width)

        def emit(builder: Any, base: Any, indices: Any, source: Any, chosen: Any) -> None:
            spare = cgutils.alloca_once(builder, row.llvm)  # a store there beats a branch
            targets = places(builder, row, base, indices, I32(0))
            for lane, values in enumerate(load_rows(builder, source, cell, row)):
                wanted = builder.extract_element(chosen, I32(lane))
                builder.store(values, builder.select(wanted, targets[lane], spare), align=1)

        return types.none, emit

    @primitive
    def scatter_add(pointer: Any, index: Vector, offset: types.Integer, view: Any) -> Any:
        row, cell = Vector(pointer.dtype, k), Vector(view.dtype, index.width)

        def emit(builder: Any, base: Any, indices: Any, at: Any, source: Any) -> None:
            targets = places(builder, row, base, indices, at)
            for values, to in zip(load_rows(builder, source, cell, row), targets, strict=True):
                builder.store(builder.fadd(builder.load(to, align=1), values), to, align=1)

        return types.none, emit

    return Namespace(gather=gather, scatter=scatter, scatter_add=scatter_add)
