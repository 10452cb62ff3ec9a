"""Draw data like pbcseq's from the model fitted to it, fit again, and keep the intervals."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

import hmrnn_core as hmrnn
from bench.workloads import PBCSEQ

Array = np.ndarray
N_STATES = 3


def pbcseq() -> tuple[Array, Array]:
    """The patients' symbols, with -1 for missed visits and as padding; and their lengths."""
    frame = pd.read_csv(PBCSEQ)
    wide = frame.pivot(index="id", columns="time", values="obs")
    return wide.fillna(-1).to_numpy(np.int64), frame.groupby("id").size().to_numpy()


def flat(parts: Iterable[Array], order: Iterable[int] = range(N_STATES)) -> Array:
    """The three parts as one vector, with the states in `order`."""
    initial, transition, emission = parts
    states = list(order)
    ordered = initial[states], transition[states][:, states], emission[states]
    return np.concatenate([part.ravel() for part in ordered])


def values(model: hmrnn.HMM) -> Array:
    return flat([model.initial, model.transition, model.emission])


def limits(fit: hmrnn.Fit, order: Iterable[int] = range(N_STATES)) -> Array:
    """The lower and the upper limits of the 95% intervals."""
    parts = fit.standard_errors().intervals(0.95).values()
    return np.array([flat([part[side] for part in parts], order) for side in (0, 1)])


def matching(model: hmrnn.HMM, truth: hmrnn.HMM) -> tuple[int, ...]:
    """The order of the model's states in which their emissions are nearest to the true ones."""
    return min(
        itertools.permutations(range(truth.n_states)),
        key=lambda order: abs(model.emission[list(order)] - truth.emission).sum(),
    )


def simulate(truth: hmrnn.HMM, symbols: Array, lengths: Array, n: int, seed: int) -> Array:
    """The `limits` of `n` default fits, each to a sample with the lengths and gaps of `symbols`."""
    found = []
    for rng in np.random.default_rng(seed).spawn(n):
        drawn = truth.sample(symbols.shape[1], n_sequences=len(symbols), seed=rng).observations
        data = hmrnn.Sequences(np.where(symbols < 0, -1, drawn), lengths)
        fit = hmrnn.fit(data, n_states=truth.n_states, seed=rng, progress=False)
        found.append(limits(fit, matching(fit.model, truth)))
    return np.array(found)
