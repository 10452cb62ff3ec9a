"""How the experiments are timed."""

from collections.abc import Callable
from typing import TypeVar

from bench.timing import time_call

T = TypeVar("T")


def fastest(call: Callable[[], T]) -> tuple[T, float]:
    """What `call` returns, and the seconds of its fastest repeat. Only the first one compiles."""
    results: list[T] = []
    timing = time_call(lambda: results.append(call()), 0)
    return results[-1], timing.best_s
