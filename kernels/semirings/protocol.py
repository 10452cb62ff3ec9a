"""The operations of a semiring, lane by lane."""

from typing import Protocol

from hmrnn_core.kernels.jit import Number, Value, View


class Semiring(Protocol):
    log_unit: float  # the nats in a unit of what `rescale` returns

    def zero(self) -> Number: ...

    def one(self) -> Number: ...

    def add(self, a: Number, b: Number) -> Number: ...

    def mul(self, a: Number, b: Number) -> Number: ...

    def fma(self, a: Number, b: Number, c: Number) -> Number:
        """a * b + c."""

    def select(self, flag: Value, a: Number, b: Number) -> Number: ...

    def sum_lanes(self, a: Number) -> Number:
        """The sum over the lanes, in every lane."""

    def tidy(self, a: Number) -> Number:
        """`a` in the form that further products need."""

    def rescale(self, total: Number) -> tuple[Number, Value]:
        """A factor that brings `total` near 1, and minus its log."""

    # Floors, which only the scaled semiring has.

    def floor_state(
        self, h3: Number, h1: Number, emitted: Number, unscaled: Number, floor: Value
    ) -> Number:
        """`h3`, which is `h1 * emitted`, plus `floor` unless a factor is exactly 0.

        `unscaled` is `h1` before it was rescaled, which is known sooner.
        """

    def floor_transition(self, a: Number) -> Number:
        """What a product is given in place of the transition `a`."""

    # Conversions.

    def from_log(self, x: Value, shift: Value) -> Number:
        """The number whose log is x - shift."""

    def from_probability(self, p: Value) -> Number: ...

    def with_slope(self, a: Number, slope: Value) -> Number:
        """`a`, with `slope` as the tangent of its log if the semiring has tangents."""

    def plain(self, a: Number) -> Value:
        """`a` as a real, or else its tangent."""

    def log(self, a: Number) -> Value:
        """The log of `a`, or else the tangent of that."""

    # For sums over paths, so not in max-plus.

    def reciprocal(self, a: Number) -> Number:
        """0 for 0."""

    def lift(self, x: Value) -> Number:
        """A real of either sign, as a number."""

    def size(self, a: Number) -> Value:
        """A value that is positive unless `a` is 0. If scaled, |a|."""

    # Memory. A number takes up `count_parts` vectors, but is addressed as one.

    def load(self, view: View, place: int) -> Number: ...

    def store(self, view: View, place: int, a: Number) -> None: ...

    def element(self, view: View, index: int) -> Number:
        """One lane of one number, in every lane."""

    def part(self, a: Number, which: int) -> Value: ...
