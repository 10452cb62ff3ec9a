"""Covariates on the initial state and on each transition, with standard errors from the Hessian."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad

from examples.frames import padded, pbcseq
from examples.training import minimise
from hmrnn_core.bindings import torch as hmrnn_torch


class Model:
    """Two states. Three logistic regressions: start in state 1, leave state 0, leave state 1.

    The parameters are one vector: those coefficients, intercepts first, then the emission logits
    against symbol 0. None is redundant, so the Hessian can be inverted.
    """

    def __init__(self, frame: pd.DataFrame, covariates: Sequence[str]) -> None:
        values, self.lengths = padded(frame, ["obs", *covariates])
        self.observations = values[..., 0]
        self.x = pad(values[..., 1:], (1, 0), value=1.0)  # with a 1 for the intercept
        self.n_symbols = int(frame["obs"].max()) + 1

    def split(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        n = 3 * self.x.shape[-1]
        return vector[:n].view(3, -1), vector[n:].view(2, -1)

    def loss(self, vector: Tensor) -> Tensor:
        coefficients, emission = self.split(vector)
        start = self.x[:, 0] @ coefficients[0]  # (N,)
        leave = self.x[:, 1:] @ coefficients[1:].T  # (N, T - 1, 2), from the visit that ends a step
        logits = (
            pad(start[:, None], (1, 0)),
            leave[..., None] * (1 - torch.eye(2)),  # (N, T - 1, 2, 2); staying has logit 0
            pad(emission, (1, 0)),
        )
        initial, transition, emitted = (each.log_softmax(-1) for each in logits)
        return -hmrnn_torch.log_likelihood(
            initial, transition, emitted, self.observations, lengths=self.lengths
        ).sum()

    def fit(self) -> Tensor:
        coefficients = self.x.new_zeros(3, self.x.shape[-1])
        coefficients[1:, 0] = -2  # states persist
        rising = torch.linspace(0, 2, self.n_symbols)[1:]  # and state 1 has the higher symbols
        vector = torch.cat([coefficients.flatten(), -rising, rising]).requires_grad_()
        minimise(lambda: self.loss(vector), [vector])
        return vector.detach()

    def standard_errors(self, vector: Tensor) -> Tensor:
        information: Tensor = torch.func.hessian(self.loss)(vector)
        return information.inverse().diagonal().sqrt()


def main() -> None:
    covariates = ["age10", "albumin0"]
    model = Model(pbcseq(), covariates)
    vector = model.fit()
    estimates, _ = model.split(vector)
    errors, _ = model.split(model.standard_errors(vector))
    print(f"Liver patients, low or high bilirubin. Log-likelihood {-model.loss(vector):.3f}")
    for i, event in enumerate(("start high", "low to high", "high to low")):
        for j, name in enumerate(["intercept", *covariates]):
            print(f"  {event:13}{name:11}{estimates[i, j]:7.3f} +/- {errors[i, j]:.3f}")


if __name__ == "__main__":
    main()
