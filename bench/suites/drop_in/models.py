"""Models and data for hmmlearn's classes, the same for either library."""

from typing import Any, NamedTuple

import numpy as np

N_STATES = 4
N_SYMBOLS = 4
N_FEATURES = 3
N_MIX = 2
N_TRIALS = 10
CLASSES = ("CategoricalHMM", "GaussianHMM", "GMMHMM", "MultinomialHMM", "PoissonHMM")


class Shape(NamedTuple):
    n_sequences: int
    n_steps: int
    n_lengths: int = 1  # each call takes the next of so many lengths, from `n_steps` up

    def __str__(self) -> str:
        longest = f"..{self.n_steps + self.n_lengths - 1}" if self.n_lengths > 1 else ""
        return f"{self.n_sequences:,} x {self.n_steps:,}{longest}"


def build(library: Any, name: str, implementation: str = "scaling", k: int = N_STATES) -> Any:
    """A model of `k` states that is the same for every library. Covariances are diagonal."""
    random = np.random.default_rng(0)
    d = N_FEATURES
    model = getattr(library, name)(k, implementation=implementation, init_params="", tol=-np.inf)
    model.startprob_ = random.dirichlet(np.ones(k))
    model.transmat_ = random.dirichlet(np.ones(k), k)
    if name == "CategoricalHMM":
        model.emissionprob_ = random.dirichlet(np.ones(N_SYMBOLS), k)
    elif name == "MultinomialHMM":
        model.n_trials = N_TRIALS
        model.emissionprob_ = random.dirichlet(np.ones(d), k)
    elif name == "PoissonHMM":
        model.lambdas_ = random.uniform(1, 9, (k, d))
    else:
        shape = (k, d) if name == "GaussianHMM" else (k, N_MIX, d)
        model.means_ = random.normal(size=shape)
        model.covars_ = random.uniform(0.5, 2, shape)
        if name == "GMMHMM":
            model.n_mix = N_MIX
            model.weights_ = random.dirichlet(np.ones(N_MIX), k)
    return model


def draw(name: str, shape: Shape) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """`X` and `lengths`, for each of the shape's lengths."""
    random = np.random.default_rng(1)
    data = []
    for n_steps in range(shape.n_steps, shape.n_steps + shape.n_lengths):
        n = shape.n_sequences * n_steps
        X: np.ndarray
        if name == "CategoricalHMM":
            X = random.integers(N_SYMBOLS, size=(n, 1))
        elif name == "MultinomialHMM":
            X = random.multinomial(N_TRIALS, np.full(N_FEATURES, 1 / N_FEATURES), n)
        elif name == "PoissonHMM":
            X = random.poisson(5, (n, N_FEATURES))
        else:
            X = random.normal(size=(n, N_FEATURES))
        data.append((X, np.full(shape.n_sequences, n_steps) if shape.n_sequences > 1 else None))
    return data


def fit(model: Any, data: Any, n_updates: int) -> Any:
    model.n_iter = model.monitor_.n_iter = n_updates
    return model.fit(*data)
