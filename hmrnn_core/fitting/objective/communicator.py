"""The processes that share a fit."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from hmrnn_core.results import Array

Value = TypeVar("Value")


class Communicator:
    """One process alone. In a group of several, each holds some sequences and makes every call.

    The search is rank 0's alone: it must `broadcast` whatever it asks of the data.
    """

    rank = 0
    size = 1

    def all_reduce(self, array: Array) -> Array:
        """The sum of every rank's float64 `array`, the same to the bit for all."""
        return array

    def all_reduce_results(self, work: Callable[[], Array], size: int) -> Array:
        """`all_reduce` what `work` returns, a vector of `size`. An error for one is one for all."""
        return work()

    def all_gather(self, value: Value) -> list[Value]:
        """Every rank's `value`, by rank."""
        return [value]

    def require_equal(self, settings: dict[str, object]) -> None:
        """Raise if the ranks' `settings` differ."""

    def broadcast(self, call: str, *arrays: Array) -> None:
        """If this rank is searching on behalf of the others, have them make this call too."""

    def leading(self, size: int) -> AbstractContextManager[None]:
        """A block of rank 0's, in which the others `follow`, for models of `size`."""
        return nullcontext()

    def follow(self, size: int, *calls: Callable[..., object]) -> None:
        """Make those of `calls` that rank 0 broadcasts, until its block ends."""

    def from_leader(self, value: Any = None) -> Any:
        """Rank 0's `value`."""
        return value

    def together(self) -> AbstractContextManager[None]:
        """A block of a rank's own work: if it raises for one, it raises for all."""
        return nullcontext()


SINGLE_PROCESS = Communicator()
