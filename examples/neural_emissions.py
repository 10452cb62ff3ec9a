"""A network as the emission model, trained end to end with the chain.

A hidden regime decides which of two curves links an input x to an output y. The network learns
both curves from the likelihood alone: it is never shown a regime.
"""

import torch
from torch import Tensor, nn
from torch.distributions import Normal

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmrnn_torch

CHAIN = hmrnn.HMM([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], [[1.0], [1.0]])
NOISE = 0.4


def curves(x: Tensor) -> Tensor:
    return torch.cat([(2 * x).sin() - 0.5, 1 - x**2 / 4], -1)


def simulate(n_sequences: int, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Inputs and outputs, (N, T, 1), and regimes, (N, T)."""
    states = torch.tensor(CHAIN.sample(100, n_sequences=n_sequences, seed=seed).states).long()
    x = 4 * torch.rand(*states.shape, 1, dtype=torch.float64) - 2
    return x, curves(x).gather(-1, states[..., None]) + NOISE * torch.randn_like(x), states


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.initial = nn.Parameter(torch.zeros(2))
        self.transition = nn.Parameter(2 * torch.eye(2))
        self.means = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 2))
        self.log_sd = nn.Parameter(torch.zeros(2))

    def chain(self) -> tuple[Tensor, Tensor]:
        return self.initial.log_softmax(-1), self.transition.log_softmax(-1)

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        density: Tensor = Normal(self.means(x), self.log_sd.exp()).log_prob(y)  # (N, T, 2)
        return density


def train(x: Tensor, y: Tensor) -> Model:
    model = Model().double()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(400):
        optimizer.zero_grad()
        scores = hmrnn_torch.log_likelihood(*model.chain(), log_density=model.log_density(x, y))
        (-scores.mean()).backward()
        optimizer.step()
    return model


def main() -> None:
    torch.manual_seed(0)
    model = train(*simulate(64, seed=0)[:2]).requires_grad_(False)
    x, y, states = simulate(64, seed=1)
    true_chain = torch.tensor(CHAIN.initial).log(), torch.tensor(CHAIN.transition).log()
    print("Simulated sequences, held out from training")
    for name, (initial, transition), density in (
        ("network", model.chain(), model.log_density(x, y)),
        ("truth", true_chain, Normal(curves(x), NOISE).log_prob(y)),
    ):
        score = (
            hmrnn_torch.log_likelihood(initial, transition, log_density=density).sum() / y.numel()
        )
        path = hmrnn_torch.viterbi(initial, transition, log_density=density).path
        agreement = (path == states).double().mean().item()
        found = max(agreement, 1 - agreement)  # the states' order is arbitrary
        print(f"  {name:8} log-likelihood a step {score:.3f}, regimes recovered {found:.3f}")


if __name__ == "__main__":
    main()
