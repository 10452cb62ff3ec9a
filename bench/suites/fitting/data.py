"""Data to fit, each with the best log-likelihood known for it."""

import csv
import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hmrnn_core as hmrnn

# A data set in the folder HMRNN_DATA, and the case of its reference file.
BEST_KNOWN = (
    ("pbcseq", "missing_visits"),
    *(("srhs", f"basic_k{k}") for k in range(2, 6)),
    ("english", "k2"),
    ("mvad", "k5_seqhmm_shipped"),
)
# The shares of A, C, G and T in each kind of region.
REGIONS = (
    (0.30, 0.20, 0.20, 0.30),
    (0.25, 0.25, 0.25, 0.25),
    (0.20, 0.30, 0.30, 0.20),
    (0.22, 0.22, 0.28, 0.28),
)
GENOMES = ((2, 50_000, 5000), (3, 200_000, 3000), (4, 500_000, 8000))  # states, steps, mean stay
# The best that any search has found for mvad as a mixture of chains of 3 and 4 states.
MVAD_MIXTURE = -16221.729


class Mixture(NamedTuple):
    """A design for simulated sequences, each of which stays in one block of states."""

    blocks: tuple[int, ...]  # their sizes
    n_symbols: int
    n_sequences: int
    n_steps: int
    stay: float  # about how long a state lasts
    spread: float  # the Dirichlet parameter of the emissions: a small one favours a few symbols


MIXTURES = (
    Mixture((2, 2), 4, 500, 30, 4, 1.0),
    Mixture((3, 3), 6, 500, 60, 30, 0.1),
    Mixture((3, 4), 6, 600, 50, 10, 0.3),
    Mixture((2, 2, 3), 8, 400, 60, 20, 0.15),
    Mixture((2, 2, 2, 2), 5, 600, 40, 6, 0.5),
    Mixture((1, 3, 4), 10, 300, 80, 15, 0.2),
    Mixture((3, 3, 3), 8, 400, 40, 8, 0.3),
)


class UnavailableError(Exception):
    """The data set is not on this machine."""


class Target(NamedTuple):
    data: hmrnn.Sequences
    n_states: int
    best: float
    zeros: dict[str, np.ndarray] | None = None


def read_sequences(folder: Path, description: dict[str, Any]) -> list[list[int]]:
    """The sequences that a reference file describes. An empty cell is a missed visit."""
    text = (folder / description["file"]).read_text()
    if description["alphabet"]:
        return [[description["alphabet"].index(each) for each in text.rstrip("\n")]]
    by_id: dict[str, list[int]] = {}
    for row in csv.DictReader(text.splitlines()):
        by_id.setdefault(row["id"], []).append(int(row["obs"] or -1))
    return list(by_id.values())


def real(name: str, case_id: str) -> Target:
    """Judged against another program's fit."""
    if not os.environ.get("HMRNN_DATA"):
        raise UnavailableError("set HMRNN_DATA to the folder of reference data sets")
    folder = Path(os.environ["HMRNN_DATA"]) / name
    reference = json.loads((folder / "reference.json").read_text())
    (case,) = (each for each in reference["cases"] if each["id"] == case_id)
    data = hmrnn.Sequences(read_sequences(folder, reference["data"]))
    return Target(data, case["model"]["n_states"], case["loglik"])


def genome(n_states: int, n_steps: int, stay: int) -> Target:
    """Judged against Baum-Welch from the model that it was drawn from."""
    transition = np.where(np.eye(n_states), 1 - 1 / stay, 1 / stay / (n_states - 1))
    truth = hmrnn.HMM(np.full(n_states, 1 / n_states), transition, REGIONS[:n_states])
    data = hmrnn.Sequences(truth.sample(n_steps, seed=0).observations)
    return Target(data, n_states, hmrnn.fit(data, start=truth, method="baum-welch").log_likelihood)


def between_blocks(blocks: Sequence[int]) -> np.ndarray:
    """The mask of the moves that a mixture forbids, for blocks of these sizes."""
    block = np.repeat(np.arange(len(blocks)), blocks)
    return np.not_equal.outer(block, block)


def mvad_mixture() -> Target:
    data = real("mvad", "k5").data
    return Target(data, 7, MVAD_MIXTURE, {"transition": between_blocks((3, 4))})


def mixture(design: Mixture, seed: int = 0) -> Target:
    """Judged against a fit from the model that it was drawn from."""
    rng = np.random.default_rng(seed)
    k = sum(design.blocks)
    forbidden = between_blocks(design.blocks)
    moves = rng.exponential(size=(k, k)) * ~forbidden
    staying = np.diag(design.stay * rng.uniform(0.5, 1.5, k))
    truth = hmrnn.HMM(
        rng.uniform(1, 2, k),
        moves / moves.sum(1, keepdims=True) + staying,
        rng.dirichlet(np.full(design.n_symbols, design.spread), k) + 1e-3,
        normalize=True,
    )
    drawn = truth.sample(design.n_steps, n_sequences=design.n_sequences, seed=seed)
    data = hmrnn.Sequences(drawn.observations)
    return Target(data, k, hmrnn.fit(data, start=truth).log_likelihood, {"transition": forbidden})


TARGETS: dict[str, Callable[[], Target]] = {
    **{f"{name} {case_id}": partial(real, name, case_id) for name, case_id in BEST_KNOWN},
    **{f"genome {n} steps, stays of {stay}": partial(genome, k, n, stay) for k, n, stay in GENOMES},
    "mixture mvad, blocks (3, 4)": mvad_mixture,
    **{f"mixture simulated, blocks {each.blocks}": partial(mixture, each) for each in MIXTURES},
}
