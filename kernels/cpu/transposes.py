"""Move a short row of memory for each lane, to or from a vector for each column.

Whole rows and a transposition in registers take a fraction of the time of an element at a time.
"""

from collections.abc import Callable, Iterable

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hmrnn_core.kernels.cpu.memory import lane_addresses
from hmrnn_core.kernels.cpu.sizes import each_size
from hmrnn_core.kernels.cpu.vector import I32, Lowering, Vector, convert, primitive, shuffle
from hmrnn_core.kernels.jit import Pointer, Value, View, outline


def _pick(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: Iterable[int]) -> ir.Value:
    lanes = list(lanes)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _recut(builder: ir.IRBuilder, vectors: list[ir.Value], width: int) -> list[ir.Value]:
    """The same elements, in order, in vectors of `width`."""
    while (count := vectors[0].type.count) < width:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_pick(builder, a, b, range(2 * count)) for a, b in pairs]
    starts = range(0, count, width)
    return [_pick(builder, v, v, range(at, at + width)) for v in vectors for at in starts]


def _to_columns(builder: ir.IRBuilder, rows: list[ir.Value]) -> list[ir.Value]:
    """Each stage parts even elements from odd ones, which rotates the bits of their places."""
    width = len(rows)
    vectors = _recut(builder, rows, width)
    for _ in range(len(vectors).bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [_pick(builder, *ab, range(odd, 2 * width, 2)) for odd in (0, 1) for ab in pairs]
    return vectors


def _to_rows(builder: ir.IRBuilder, columns: list[ir.Value]) -> list[ir.Value]:
    """The inverse of `_to_columns`."""
    size = len(columns)
    width = columns[0].type.count
    zipped = [lane // 2 + lane % 2 * width for lane in range(2 * width)]
    for _ in range(size.bit_length() - 1):
        pairs = zip(columns[: size // 2], columns[size // 2 :], strict=True)
        columns = [
            _pick(builder, *ab, zipped[at : at + width]) for ab in pairs for at in (0, width)
        ]
    return _recut(builder, columns, size)


class _Rows:
    """Rows of `k` elements in memory, one for each lane, and the `k` vectors of their columns."""

    def __init__(
        self, builder: ir.IRBuilder, kinds: list[types.Type], values: list[ir.Value], k: int
    ) -> None:
        pointer, index, view = kinds
        base, indices, first = values
        self._builder = builder
        self._padded = 1 << (k - 1).bit_length()
        self.row = Vector(pointer.dtype, k)
        self._column = Vector(view.dtype, index.width)
        addresses = lane_addresses(builder, base, indices, I32(0))
        self.places = [builder.bitcast(each, self.row.llvm.as_pointer()) for each in addresses]
        first = builder.bitcast(first, self._column.llvm.as_pointer())
        self._columns = [builder.gep(first, [I32(j)]) for j in range(k)]

    def copy_to_columns(self) -> None:
        builder = self._builder
        lanes = [min(j, self.row.width) for j in range(self._padded)]  # k is undefined
        undefined = self.row.llvm(ir.Undefined)
        rows = [_pick(builder, builder.load(at, align=1), undefined, lanes) for at in self.places]
        given = Vector(self.row.dtype, self._column.width)
        for column, at in zip(_to_columns(builder, rows), self._columns, strict=False):
            builder.store(convert(builder, column, given, self._column), at, align=1)

    def read_columns(self) -> list[ir.Value]:
        """What the columns hold, as rows."""
        builder = self._builder
        k = self.row.width
        columns = [builder.load(at, align=1) for at in self._columns]
        columns += [self._column.llvm(ir.Undefined)] * (self._padded - k)
        given = Vector(self._column.dtype, k)
        rows = [shuffle(builder, row, list(range(k))) for row in _to_rows(builder, columns)]
        return [convert(builder, row, given, self.row) for row in rows]


def _for_each_length(emit: Callable[..., None]) -> Callable[..., Value]:
    """The intrinsic of (pointer, index, view, k, *rest) that calls `emit(builder, rows, *rest)`."""

    def describe(*kinds: types.Type) -> Lowering:
        def emit_cases(builder: ir.IRBuilder, *values: ir.Value) -> None:
            for k in each_size(builder, values[3]):
                emit(builder, _Rows(builder, list(kinds[:3]), list(values[:3]), k), *values[4:])

        return types.none, emit_cases

    describe.__name__ = emit.__name__
    return primitive(describe)


@_for_each_length
def _gather(_: ir.IRBuilder, rows: _Rows) -> None:
    rows.copy_to_columns()


@_for_each_length
def _scatter(builder: ir.IRBuilder, rows: _Rows, flags: ir.Value) -> None:
    spare = cgutils.alloca_once(builder, rows.row.llvm)  # a store there beats a branch
    for lane, (row, at) in enumerate(zip(rows.read_columns(), rows.places, strict=True)):
        wanted = builder.extract_element(flags, I32(lane))
        builder.store(row, builder.select(wanted, at, spare), align=1)


@_for_each_length
def _add(builder: ir.IRBuilder, rows: _Rows) -> None:
    for row, at in zip(rows.read_columns(), rows.places, strict=True):
        builder.store(builder.fadd(builder.load(at, align=1), row), at, align=1)


@outline
def gather_rows(pointer: Pointer, index: Value, view: View, k: int) -> None:
    _gather(pointer, index, view, k)


@outline
def scatter_rows(pointer: Pointer, index: Value, view: View, k: int, flag: Value) -> None:
    _scatter(pointer, index, view, k, flag)


@outline
def add_rows(pointer: Pointer, index: Value, view: View, k: int) -> None:
    _add(pointer, index, view, k)
