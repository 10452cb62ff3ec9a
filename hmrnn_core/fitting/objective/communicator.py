"""The processes that share a fit."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from hmrnn_core.results import Array


class Team:
    """One process alone. In a team of several, each holds some sequences and makes every call.

    The search is the first member's alone: whatever it asks of the data must `summon` the others.
    """

    rank, size = 0, 1

    def add_up(self, array: Array) -> Array:
        """The sum of every member's float64 `array`, the same to the bit for all."""
        return array

    def add_up_results(self, work: Callable[[], Array], size: int) -> Array:
        """`add_up` what `work` returns, a vector of `size`. An error for one is one for all."""
        return work()

    def gather(self, value: Any) -> list[Any]:
        """Every member's `value`, by rank."""
        return [value]

    def agree(self, settings: dict[str, Any]) -> None:
        """Raise if the members' `settings` differ."""

    def summon(self, call: str, *arrays: Array) -> None:
        """If this member is searching on behalf of the others, have them make this call too."""

    def leading(self, size: int) -> AbstractContextManager[None]:
        """A block of the first member's, in which the others `follow`, for models of `size`."""
        return nullcontext()

    def follow(self, size: int, *calls: Callable[..., Any]) -> None:
        """Make those of `calls` that the first member summons, until its block ends."""

    def from_leader(self, value: Any = None) -> Any:
        """The first member's `value`."""
        return value

    def together(self) -> AbstractContextManager[None]:
        """A block of a member's own work: if it raises for one, it raises for all."""
        return nullcontext()


ALONE = Team()
