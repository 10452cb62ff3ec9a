"""Two channels from `torch.distributions`, one Gaussian and one binary.

A subject either guesses quickly or answers slowly and well. Each trial has a log response time,
`obs`, and is correct or not, `corr`. Its pay-off for accuracy, `Pacc`, steers the next state.
"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Normal
from torch.nn.functional import pad

from examples.training import minimise
from hmrnn_core.bindings import torch as hmrnn_torch


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.initial = nn.Parameter(torch.zeros(2))
        self.intercept = nn.Parameter(torch.tensor([-2.0, 2.0]))  # logit of state 1, from each
        self.slope = nn.Parameter(torch.zeros(2))
        self.mean = nn.Parameter(torch.tensor([5.3, 6.6]))
        self.log_sd = nn.Parameter(-torch.ones(2))
        self.accuracy = nn.Parameter(torch.zeros(2))  # logits

    def forward(self, time: Tensor, correct: Tensor, payoff: Tensor) -> Tensor:
        """The negative log-likelihood of (N, T, 1) inputs."""
        # The channels are independent given the state, so their (N, T, 2) log-densities add.
        density = Normal(self.mean, self.log_sd.exp()).log_prob(time)
        density = density + Bernoulli(logits=self.accuracy).log_prob(correct)
        logits = pad((self.intercept + self.slope * payoff[:, :-1])[..., None], (1, 0))
        return -hmrnn_torch.log_likelihood(
            self.initial.log_softmax(-1), logits.log_softmax(-1), log_density=density
        ).sum()


def fit(frame: pd.DataFrame) -> tuple[float, Model]:
    """The log-likelihood and the model, with the frame's rows as one sequence."""
    columns = torch.tensor(frame[["obs", "corr", "Pacc"]].to_numpy())[None].split(1, -1)
    model = Model().double()
    return -minimise(lambda: model(*columns), model.parameters()), model


def simulate(n_trials: int = 2000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    state = 0
    rows = []
    for payoff in np.sin(np.arange(n_trials) / 20) ** 2:
        time = rng.normal((5.5, 6.4)[state], 0.25)
        rows.append((time, int(rng.random() < (0.5, 0.9)[state]), payoff))
        state = int(rng.logistic() < (-4, -1)[state] + 5 * payoff)
    return pd.DataFrame(rows, columns=["obs", "corr", "Pacc"])


def main() -> None:
    log_likelihood, model = fit(simulate())
    print(f"Simulated trials. Log-likelihood {log_likelihood:.3f}")
    for k, name in enumerate(("guessing", "careful")):
        print(
            f"  {name:9} log time {model.mean[k]:.2f}, sd {model.log_sd[k].exp():.2f}, "
            f"accuracy {model.accuracy[k].sigmoid():.2f}, pay-off slope {model.slope[k]:.2f}"
        )


if __name__ == "__main__":
    main()
