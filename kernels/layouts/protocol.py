"""The operations whose form depends on what a lane holds.

A *row* is `n_vectors` vectors, which hold all the states of one sequence or of one in each lane.
"""

from typing import Protocol

from hmrnn_core.kernels.arguments import Group, KernelArgs
from hmrnn_core.kernels.jit import Number, Pointer, Value, View
from hmrnn_core.kernels.sweep.workspace import Workspace


class Layout(Protocol):
    # The rows of a tile.

    def count_rows(self, group: Group) -> int: ...

    def count_living(self, args: KernelArgs, group: Group, t: int) -> int:
        """The first rows, in which a sequence has a step t. Products can leave the others out."""

    def by_slot(self, pointer: Pointer, first: int, row: int) -> Value:
        """The row's entries of an array by slot, whose group starts at `first`."""

    def keep_if(self, active: Value, index: Value) -> Value:
        """Each active sequence's `index`, and 0 for the others."""

    # The states of a row.

    def state_numbers(self, j: int) -> Value:
        """The number of the state in each lane of vector j."""

    def pick(self, view: View, first: int, state: int) -> Number:
        """One state of the row that starts at `first`."""

    def place(self, view: View, state: int, a: Number) -> None:
        """Set one state of a view's first row."""

    def sync(self) -> None:
        """Let `pick` see what has been stored."""

    def sum_states(self, a: Number) -> Number:
        """The sum over the states in a vector."""

    def sum_values(self, x: Value) -> Value:
        """The same for plain values."""

    def max_values(self, x: Value) -> Value: ...

    def as_index(self, x: Value) -> Value:
        """A value that is the same for all of a sequence's states, as an index."""

    # Tables.

    def read_table(self, table: Pointer, place: int) -> Number:
        """A number that all sequences share."""

    def read_constant(self, table: Pointer, element: int) -> Value:
        """A plain value that all sequences share."""

    def look_up(self, table: Pointer, index: Value, place: int) -> Number:
        """The number at `place` plus each sequence's own `index`."""

    # Other arrays, in which each sequence has a place of its own.

    def gather(self, pointer: Pointer, index: Value, offset: int) -> Value:
        """One element for each sequence, in the array's own type."""

    def scatter(self, pointer: Pointer, index: Value, active: Value, x: Value) -> None:
        """Store one element for each active sequence."""

    def read_row(
        self, args: KernelArgs, pointer: Pointer, at: Value, active: Value, fill: Value, row: View
    ) -> None:
        """Copy to `row` the K elements that each active sequence has at `at`, or else `fill`."""

    def write_row(
        self, args: KernelArgs, pointer: Pointer, at: Value, active: Value, row: View
    ) -> None:
        """The inverse of `read_row`."""

    def prefetch_row(self, args: KernelArgs, pointer: Pointer, at: Value, line: int) -> None:
        """Start to fetch a row's elements, of which a cache line holds `line`."""

    # Counts.

    def add_row(self, args: KernelArgs, at: Value, row: View) -> None:
        """Add `row` to `args.totals`, at each sequence's own place."""

    def reduce_add(self, args: KernelArgs, at: int, j: int, x: Value) -> None:
        """Add vector j, summed over the sequences, to the row of `args.totals` at `at`."""

    # A shared chain.

    def prepare(self, args: KernelArgs, work: Workspace) -> None:
        """Once for each task."""

    def multiply(
        self,
        args: KernelArgs,
        work: Workspace,
        n_rows: int,
        transposed: bool,
        source: View,
        target: View,
    ) -> None:
        """target = source @ the transition matrix."""

    def accumulate_pairs(self, args: KernelArgs, work: Workspace, first: int, depth: int) -> None:
        """Add to `pairs` the outer products of `history` from `first` on with `recent`, by row."""

    def summed(self, args: KernelArgs, work: Workspace) -> tuple[View, View]:
        """`starts` and `pairs`, where a loop can index them. It may overwrite `history`."""
