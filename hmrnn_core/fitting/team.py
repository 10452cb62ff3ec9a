"""The processes that share a fit."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from hmrnn_core.results import Array


class Team:
    """One process alone. In a team of several, each holds some sequences and makes every call."""

    rank, size = 0, 1

    def add_up(self, array: Array) -> Array:
        """The sum of every member's float64 `array`, the same to the bit for all."""
        return array

    def add_up_results(self, work: Callable[[], Array], size: int) -> Array:
        """`add_up` what `work` returns, a vector of `size`. If it raises for one, it does for all."""
        return work()

    def gather(self, value: Any) -> list[Any]:
        """Every member's `value`, by rank."""
        return [value]

    def agree(self, rng: np.random.Generator, settings: dict[str, Any]) -> np.random.Generator:
        """One generator for all. Raises if the members' `settings` differ."""
        return rng

    def together(self) -> AbstractContextManager[None]:
        """A block of a member's own work: if it raises for one, it raises for all."""
        return nullcontext()


ALONE = Team()
