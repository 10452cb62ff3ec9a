"""Data to fit, each with the best log-likelihood known for it."""

import csv
import json
import os
from collections.abc import Callable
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


class UnavailableError(Exception):
    """The data set is not on this machine."""


class Target(NamedTuple):
    data: hmrnn.Sequences
    n_states: int
    best: float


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


TARGETS: dict[str, Callable[[], Target]] = {
    **{f"{name} {case_id}": partial(real, name, case_id) for name, case_id in BEST_KNOWN},
    **{f"genome {n} steps, stays of {stay}": partial(genome, k, n, stay) for k, n, stay in GENOMES},
}
