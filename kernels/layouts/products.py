"""The matrix products of the layout across states, a block of registers at a time."""

from typing import NamedTuple, Protocol

from hmrnn_core.kernels.jit import View, inline, namespace
from hmrnn_core.kernels.semirings.protocol import Semiring


class Matrix(NamedTuple):
    """Memory with two strides. A left operand's count in states, and the others' in vectors."""

    memory: View
    row_stride: int
    column_stride: int


class Block(NamedTuple):
    """A part of a product, and the registers that hold it."""

    sums: View
    row: int
    vector: int
    n_rows: int
    n_vectors: int


class Products(Protocol):
    def multiply(self, block: Block, left: Matrix, right: Matrix, first: int, stop: int) -> None:
        """Find a block of `left @ right`, from the terms `first` to `stop` of the inner sum."""

    def store(self, block: Block, out: Matrix, adding: bool) -> None:
        """Write a block to `out`, or add it."""


def products(semiring: Semiring) -> Products:
    @inline
    def multiply(block: Block, left: Matrix, right: Matrix, first: int, stop: int) -> None:
        for r in range(block.n_rows):
            for c in range(block.n_vectors):
                semiring.store(block.sums, r * block.n_vectors + c, semiring.zero())
        for d in range(first, stop):
            for r in range(block.n_rows):
                left_at = (block.row + r) * left.row_stride + d * left.column_stride
                a = semiring.element(left.memory, left_at)
                for c in range(block.n_vectors):
                    right_at = d * right.row_stride + (block.vector + c) * right.column_stride
                    b = semiring.load(right.memory, right_at)
                    at = r * block.n_vectors + c
                    semiring.store(
                        block.sums, at, semiring.fma(a, b, semiring.load(block.sums, at))
                    )

    @inline
    def store(block: Block, out: Matrix, adding: bool) -> None:
        for r in range(block.n_rows):
            for c in range(block.n_vectors):
                at = (block.row + r) * out.row_stride + (block.vector + c) * out.column_stride
                total = semiring.load(block.sums, r * block.n_vectors + c)
                if adding:
                    total = semiring.add(total, semiring.load(out.memory, at))
                semiring.store(out.memory, at, total)

    return namespace(Products, multiply, store)
