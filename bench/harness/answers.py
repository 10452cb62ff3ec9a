"""Checking a pass's answer before it is timed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bench.adapters import numba_loop
from bench.adapters.interface import Answer
from bench.workloads import Problem, upstream_weights

PARTS = ("log-likelihood", "initial counts", "transition counts", "emission counts")

# Relative to the largest entry. This only has to catch a pass that computes something else. In
# float32 it is looser than hmrnn's own contract, so that rounding does not disqualify a peer.
TOLERANCE = {"float64": 1e-8, "float32": 1e-2}


class WrongAnswerError(Exception):
    """A pass disagrees with the reference."""


def reference(problem: Problem, weighted: bool = False) -> Answer:
    """The plain loop's answer, computed in float64 on the parameters as given."""
    initial, transition, emission = (p.astype(np.float64) for p in problem.parameters)
    n_sequences, n_steps = problem.observations.shape
    symbols = problem.observations.ravel()
    lengths = np.full(n_sequences, n_steps)
    weights = upstream_weights(n_sequences) if weighted else np.ones(n_sequences)
    return numba_loop.sweep(initial, transition, emission, symbols, lengths, weights, lengths[:0])[
        0
    ]


def check(answer: Answer, expected: Answer, dtype: str) -> float:
    """Return the largest relative error, or raise if it is beyond the dtype's tolerance."""
    log_likelihood, *counts = answer
    return check_parts(PARTS, (on_host(log_likelihood).sum(), *counts), expected, dtype)


def check_parts(
    names: Iterable[str], parts: Iterable[Any], expected: Iterable[Any], dtype: str
) -> float:
    """As `check`, for any named arrays."""
    worst = 0.0
    for name, got, want in zip(names, map(on_host, parts), map(on_host, expected), strict=True):
        if got.shape != want.shape:
            raise WrongAnswerError(f"{name}: shape {got.shape}, expected {want.shape}")
        error = float(np.abs(got - want).max() / max(np.abs(want).max(), 1.0))
        if not error <= TOLERANCE[dtype]:
            raise WrongAnswerError(f"{name} off by {error:.1e}")
        worst = max(worst, error)
    return worst


def on_host(part: Any) -> np.ndarray:
    return np.asarray(part.detach().cpu() if hasattr(part, "detach") else part, dtype=np.float64)
