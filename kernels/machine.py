"""The operations on lanes that the shared kernels are written in.

On the CPU (`cpu/machine.py`) a lane is an element of a SIMD register. On a GPU (`cuda/machine.py`)
it is a thread of a block. Python's operators work lane by lane on both.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

from hmrnn_core.kernels.jit import Pointer, Value, View

Record = TypeVar("Record")


class Machine(Protocol):
    dtype: str
    width: int  # lanes in a vector
    registers: int  # how many vectors fit in registers
    broadcasts_freely: bool  # whether an operand can be one element in memory, for all lanes

    def __hash__(self) -> int: ...

    def with_constant_size(self, function: Callable[..., None]) -> Callable[..., None]:
        """A decorator for a function whose first argument is a small number of states.

        Its loops over those are unrolled even in a build that serves any number.
        """

    # Conversions.

    def real(self, x: Value) -> Value:
        """To the machine's dtype."""

    def wide(self, x: Value) -> Value:
        """To float64."""

    def integer(self, x: Value) -> Value:
        """To int64."""

    def by_reference(self, record: Record) -> Record:
        """A named tuple, in the form that is quickest to compile. It must not be returned."""

    # Lane by lane.

    def add(self, a: Value, b: Value) -> Value: ...

    def mul(self, a: Value, b: Value) -> Value: ...

    def fma(self, a: Value, b: Value, c: Value) -> Value:
        """a * b + c."""

    def where(self, flag: Value, a: Value, b: Value) -> Value: ...

    def minimum(self, a: Value, b: Value) -> Value:
        """`b` if either is NaN."""

    def maximum(self, a: Value, b: Value) -> Value:
        """`b` if either is NaN."""

    def absolute(self, x: Value) -> Value: ...

    def nearest(self, x: Value) -> Value:
        """The nearest whole number."""

    def exp(self, x: Value) -> Value:
        """For x whose result is a normal number."""

    def log(self, x: Value) -> Value:
        """For 0 and positive normal numbers."""

    def exponent(self, x: Value) -> Value:
        """floor(log2 |x|)."""

    def inverse_power(self, x: Value) -> Value:
        """2 ** -exponent(x)."""

    def power_of_two(self, n: Value) -> Value:
        """For whole n up to the largest exponent; 0 at one below the least."""

    # Across the lanes.

    def lane(self) -> Value:
        """Each lane's number."""

    def sum_lanes(self, x: Value) -> Value:
        """The sum, in every lane."""

    def max_lanes(self, x: Value) -> Value:
        """The largest, in every lane."""

    def uniform(self, x: Value) -> Value:
        """A value that all lanes agree on, as a scalar."""

    def permute(self, table: Value, index: Value) -> Value:
        """In each lane, what lane `index` has in `table`. Only on the CPU."""

    def sync(self) -> None:
        """Let each lane see what the others have stored."""

    # Memory, a vector at a time.

    def view_of(self, pointer: Pointer, offset: int) -> View:
        """The vectors from element `offset` on."""

    def onward(self, view: View, vectors: int) -> View: ...

    def load(self, view: View, vector: int) -> Value: ...

    def store(self, view: View, vector: int, x: Value) -> None: ...

    def load_where(self, view: View, flag: Value, other: Value) -> Value:
        """The first vector, with `other` in the lanes where `flag` fails, which read nothing."""

    def store_where(self, view: View, flag: Value, x: Value) -> None: ...

    def element(self, view: View, index: int) -> Value:
        """One element, in every lane."""

    # Memory, lane by lane.

    def gather(self, pointer: Pointer, index: Value, offset: int) -> Value:
        """`pointer[offset + index]`."""

    def scatter(self, pointer: Pointer, index: Value, offset: int, x: Value, flag: Value) -> None:
        """`pointer[offset + index] = x` where `flag` holds."""

    def gather_rows(self, pointer: Pointer, index: Value, view: View, k: int) -> None:
        """Fill `k` vectors of `view` with the `k` elements that each lane has at its `index`."""

    def scatter_rows(self, pointer: Pointer, index: Value, view: View, k: int, flag: Value) -> None:
        """The inverse of `gather_rows`, where `flag` holds."""

    def add_rows(self, pointer: Pointer, index: Value, view: View, k: int) -> None:
        """As `scatter_rows`, but adding, in a fixed order. Lanes may have the same `index`."""

    def put(self, pointer: Pointer, index: int, x: Value) -> None:
        """Store a value that all lanes agree on."""

    def reduce_add(self, pointer: Pointer, index: int, x: Value) -> None:
        """Add the sum of the lanes to `pointer[index]`."""

    def prefetch(self, pointer: Pointer, index: int) -> None:
        """Start to bring `pointer[index]` into the cache. Any address will do."""

    def as_float32(self, pointer: Pointer) -> Pointer:
        """A pointer of either precision, that is known to point to float32."""
