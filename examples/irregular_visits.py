"""A disease that progresses in continuous time, seen with error at irregular visits.

The states are healthy, mild, severe and dead. The first visit is free of error, and a death is
recorded at its exact time.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from examples.frames import padded
from examples.training import minimise
from hmrnn_core.bindings import torch as hmrnn_torch

DEAD = 3
# The start of a fit. Its zeros are structural.
RATES = ((0, 0.1, 0, 0.1), (0, 0, 0.1, 0.1), (0, 0, 0, 0.1), (0, 0, 0, 0))
EMISSION = ((0.9, 0.1, 0, 0), (0.1, 0.8, 0.1, 0), (0, 0.1, 0.9, 0), (0, 0, 0, 1))
SIMULATED_RATES = ((0, 0.2, 0, 0.03), (0, 0, 0.3, 0.06), (0, 0, 0, 0.35), (0, 0, 0, 0))


class Fit(NamedTuple):
    log_likelihood: float
    rates: Tensor
    emission: Tensor


def fit(frame: pd.DataFrame) -> Fit:
    values, lengths = padded(frame, ["obs", "time"])
    observations, times = values.unbind(-1)
    log_initial = torch.eye(4, dtype=torch.float64)[observations[:, 0].long()].log()  # (N, 4)
    observations[:, 0] = -1  # the first visit has given the state, so it emits nothing
    gaps, gap_of_step = times.diff().clamp_min(0).unique(return_inverse=True)
    log_rates = torch.tensor(RATES, dtype=torch.float64).log().requires_grad_()
    logits = torch.tensor(EMISSION, dtype=torch.float64).log().requires_grad_()

    def loss() -> Tensor:
        rates = log_rates.exp()
        generator = rates - rates.sum(1).diag()
        transition = torch.linalg.matrix_exp(generator * gaps[:, None, None])
        # Dying at a known time has a density: reach any living state, then leave it.
        transition = torch.cat([transition[..., :DEAD], transition @ rates[:, DEAD:]], -1)
        log_transition = hmrnn_torch.safe_log(transition)[gap_of_step]  # (N, T - 1, 4, 4)
        return -hmrnn_torch.log_likelihood(
            log_initial, log_transition, logits.log_softmax(-1), observations, lengths=lengths
        ).sum()

    least = minimise(loss, [log_rates, logits])
    return Fit(-least, log_rates.detach().exp(), logits.detach().softmax(-1))


def simulate(n_patients: int = 1000, years: float = 10, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rates = np.array(SIMULATED_RATES)
    rows = []
    for patient in range(n_patients):
        state = 0
        now = 0.0
        visit = 1.0  # the time of the next one
        rows.append((patient, now, state))
        while state != DEAD and now < years:
            now += rng.exponential(1 / rates[state].sum())
            while visit < min(now, years):
                rows.append((patient, visit, rng.choice(4, p=EMISSION[state])))
                visit += rng.integers(2, 9) / 4
            state = rng.choice(4, p=rates[state] / rates[state].sum())
        if now < years:
            rows.append((patient, now, DEAD))
    return pd.DataFrame(rows, columns=["id", "time", "obs"])


def main() -> None:
    found = fit(simulate())
    print(f"Simulated patients. Log-likelihood {found.log_likelihood:.3f}")
    for i, j in np.argwhere(SIMULATED_RATES):
        print(f"  rate {i} to {j}: {found.rates[i, j]:.3f} a year, truly {SIMULATED_RATES[i][j]}")


if __name__ == "__main__":
    main()
