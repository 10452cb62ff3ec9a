"""Shapes and kinds of model drawn at random, and the data that each model generates."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import hmrnn_core as hmrnn
from bench.harness.answers import TOLERANCE
from bench.workloads import Problem, Workload

MOST_STATES = 512
MOST_SYMBOLS = 50_000
MOST_SEQUENCES = 10**6
MOST_STEPS = 10**7
MOST_CELLS = 1e8  # N x T x K
FEWEST_STEPS = 10
CHAINS = ("dense", "sticky", "left-to-right", "tiny")
STAY = 0.999  # of a sticky chain
TINY = {"float64": 1e-200, "float32": 1e-30}
UNEVEN_SHARE = 0.4  # of the cases
LENGTH_SPREAD = 2.0  # the deviation of a length's logarithm
MISSING_SHARE = 0.3  # of the cases
MISSING_STEPS = 0.2  # of such a case's steps


class Data(NamedTuple):
    """A model, and sequences of any lengths end to end. -1 is a missing observation."""

    parameters: tuple[np.ndarray, np.ndarray, np.ndarray]
    symbols: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Data":
        n_sequences, n_steps = problem.observations.shape
        return cls(problem.parameters, problem.observations.ravel(), np.full(n_sequences, n_steps))


@dataclass(frozen=True)
class Case:
    """`n_steps` is the mean length. The same fields give the same numbers in every process."""

    n_states: int
    n_symbols: int
    n_sequences: int
    n_steps: int
    dtype: str = "float64"
    chain: str = "dense"
    uneven: bool = False
    missing: bool = False
    seed: int = 0

    def __str__(self) -> str:
        size = str(Workload("", self.n_states, self.n_symbols, self.n_sequences, self.n_steps))
        traits = ["uneven"] * self.uneven + ["missing"] * self.missing
        return " ".join([size, self.chain, *traits])

    @property
    def total_steps(self) -> int:
        return self.n_sequences * self.n_steps

    def data(self) -> Data:
        random = np.random.default_rng([self.seed, 1])
        model = _model(self)
        lengths = np.full(self.n_sequences, self.n_steps)
        if self.uneven:
            shares = random.lognormal(0, LENGTH_SPREAD, self.n_sequences)
            lengths = 1 + random.multinomial(self.total_steps - len(shares), shares / shares.sum())
        symbols = np.concatenate(model.sample(lengths, seed=random).observations)
        if self.missing:
            symbols[random.random(symbols.size) < MISSING_STEPS] = -1
        return Data(_parameters(model), symbols, lengths)

    def rectangle(self, n_sequences: int, n_steps: int) -> Problem:
        """Complete sequences of one length from the same model, which is what the peers get."""
        model = _model(self)
        sample = model.sample(n_steps, n_sequences=n_sequences, seed=[self.seed, 2])
        return Problem(*_parameters(model), sample.observations)


def _parameters(model: hmrnn.HMM) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return model.initial.copy(), model.transition.copy(), model.emission.copy()  # writable


@lru_cache(1)
def _model(case: Case) -> hmrnn.HMM:
    random = np.random.default_rng([case.seed, 0])
    k = case.n_states
    initial = random.dirichlet(np.ones(k))
    transition = random.dirichlet(np.ones(k), k)
    emission = random.dirichlet(np.ones(case.n_symbols), k)
    if case.chain == "sticky":
        transition = STAY * np.eye(k) + (1 - STAY) * transition
    elif case.chain == "left-to-right":  # a sequence of the mean length just reaches the end
        leave = min(k / case.n_steps, 0.5)
        initial = np.eye(k)[0]
        transition = (1 - leave) * np.eye(k) + leave * np.eye(k, k=1)
    elif case.chain == "tiny":  # as a long fit leaves them
        for rows in (initial, transition, emission):
            lost = (random.random(rows.shape) < 0.5) & (rows < rows.max(-1, keepdims=True))
            rows[lost] = TINY[case.dtype]
    return hmrnn.HMM(initial, transition, emission, dtype=case.dtype, normalize=True)


def draw(seed: int, index: int, most_cells: float = MOST_CELLS) -> Case:
    """Sizes are log-uniform. Any eight cases in a row have every chain in both dtypes."""
    random = np.random.default_rng([seed, index])

    def between(least: float, most: float) -> int:
        return min(int(math.exp(random.uniform(math.log(least), math.log(most + 1)))), int(most))

    n_states = between(2, min(MOST_STATES, most_cells // FEWEST_STEPS))
    n_symbols = between(2, MOST_SYMBOLS)
    # The larger of two is spread as N x T would be, if each were drawn alone.
    steps = max(between(FEWEST_STEPS, most_cells // n_states) for _ in range(2))
    n_sequences = between(math.ceil(steps / MOST_STEPS), min(steps, MOST_SEQUENCES))
    n_steps = steps // n_sequences
    return Case(
        n_states,
        n_symbols,
        n_sequences,
        n_steps,
        dtype=list(TOLERANCE)[(index + index // len(CHAINS)) % 2],
        chain=CHAINS[index % len(CHAINS)],
        uneven=random.random() < UNEVEN_SHARE and min(n_sequences, n_steps) > 1,
        missing=random.random() < MISSING_SHARE,
        seed=int(random.integers(2**32)),
    )
