"""The shapes that are timed, and the model and data drawn for each."""

import argparse
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench import ROOT

PBCSEQ = ROOT / "examples" / "data" / "pbcseq.csv"  # yearly visits of liver patients


class Problem(NamedTuple):
    """A model, as probabilities in the dtype to compute in, and sequences of equal length."""

    initial: np.ndarray  # (K,)
    transition: np.ndarray  # (K, K)
    emission: np.ndarray  # (K, C)
    observations: np.ndarray  # (N, T)

    @property
    def parameters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.initial, self.transition, self.emission


@dataclass(frozen=True)
class Workload:
    """A shape, with the speed-up over the fastest peer that the project aims for on it."""

    name: str
    n_states: int
    n_symbols: int
    n_sequences: int
    n_steps: int
    goal: float | None = None

    def __str__(self) -> str:
        size = f"K={self.n_states} C={self.n_symbols:,} {self.n_sequences:,} x {self.n_steps:,}"
        return f"{self.name}: {size}" if self.name else size

    def draw(self, dtype: str) -> Problem:
        """Rows uniform on the simplex and uniform symbols, the same in every process."""
        random = np.random.default_rng(0)
        states = np.ones(self.n_states)
        symbols = np.ones(self.n_symbols)
        return Problem(
            random.dirichlet(states).astype(dtype),
            random.dirichlet(states, self.n_states).astype(dtype),
            random.dirichlet(symbols, self.n_states).astype(dtype),
            random.integers(self.n_symbols, size=(self.n_sequences, self.n_steps)),
        )


def upstream_weights(n_sequences: int) -> np.ndarray:
    """A random weight for each sequence's log-likelihood, the same in every process."""
    return np.random.default_rng(1).uniform(0.5, 1.5, n_sequences)


def revival(n_states: int, n_sequences: int, n_steps: int) -> Problem:
    """A left-to-right chain whose first state underflows early, and proves right in the end."""
    transition = 0.99 * np.eye(n_states) + 0.01 * np.eye(n_states, k=1)
    transition[-1, -1] = 1
    emission = np.where(np.eye(n_states), 0.94, 0.06 / (n_states - 1))
    observations = np.zeros((n_sequences, n_steps), dtype=np.int64)
    observations[:, : n_steps // 4] = n_states - 1
    return Problem(np.eye(n_states)[0], transition, emission, observations)


def shape(text: str) -> Workload:
    """A command line's K,C,N,T."""
    sizes = text.split(",")
    if len(sizes) != 4 or not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise argparse.ArgumentTypeError(f"expected four positive integers K,C,N,T, got {text!r}")
    n_states, n_symbols, n_sequences, n_steps = map(int, sizes)
    return Workload("", n_states, n_symbols, n_sequences, n_steps)


# The goals are for float64 on a processor with AVX-512.
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("paper", 2, 2, 1, 200, goal=4),
        Workload("clinic", 3, 3, 426, 5, goal=12),
        Workload("cohort", 5, 5, 50_000, 8, goal=22),
        Workload("batch", 8, 16, 256, 600, goal=50),
        Workload("long", 4, 4, 1, 1_000_000, goal=55),
        Workload("wide", 64, 256, 64, 500, goal=11),
        Workload("huge", 256, 1024, 32, 200, goal=3.5),
    )
}
