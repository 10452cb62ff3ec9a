"""What an adapter returns, and how it declines a problem."""

from collections.abc import Callable
from typing import Any

from bench.workloads import Problem

# The log-likelihood (a total, or one for each sequence), then the initial, transition and
# emission counts, each in the library's own array type: converting them is not timed.
Answer = tuple[Any, Any, Any, Any]
Pass = Callable[[], Answer]
# Any timed call. `bench.suites.surface.truth` says what the calls other than a pass return.
Run = Callable[[], tuple[Any, ...]]

MAX_BYTES = 4e9
# A Python loop costs tens of microseconds a round, so more rounds than this take many seconds.
MAX_PYTHON_ROUNDS = 100_000
# On a GPU, up to so many states or symbols, sums beat a matrix product and atomic additions.
FEW = 16


class UnsuitedError(Exception):
    """The adapter cannot run this problem, or not in reasonable time and memory."""


def limit_python_loop(rounds: int, over: str) -> None:
    if rounds > MAX_PYTHON_ROUNDS:
        raise UnsuitedError(f"would loop in Python over {rounds:,} {over}")


def limit_pair_arrays(problem: Problem, copies: int, most_bytes: float = MAX_BYTES) -> None:
    """Decline if `copies` arrays of N x T x K x K would be too large."""
    needed = copies * problem.observations.size * problem.transition.nbytes
    if needed > most_bytes:
        raise UnsuitedError(f"would need about {needed / 1e9:.0f} GB of N x T x K x K arrays")


def require_transitions(problem: Problem) -> None:
    if problem.observations.shape[1] < 2:
        raise UnsuitedError("needs at least two steps")
