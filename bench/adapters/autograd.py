"""What the torch adapters share."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.adapters.interface import Answer, Pass

Score = Callable[[Tensor, Tensor, Tensor], Tensor]


def gradient_pass(parameters: Sequence[np.ndarray], score: Score, device: str = "cpu") -> Pass:
    """Forward and backward of `score`: the gradient in a log-parameter is its expected count."""
    initial, transition, emission = (
        torch.from_numpy(probabilities).to(device).log().requires_grad_()
        for probabilities in parameters
    )
    unused = torch.zeros_like(transition)  # by sequences of one step

    def run() -> Answer:
        initial.grad = transition.grad = emission.grad = None
        total = score(initial, transition, emission).sum()
        total.backward()
        moved = unused if transition.grad is None else transition.grad
        return total.detach(), initial.grad, moved, emission.grad

    return run


def look_up(emission: Tensor, symbols: Tensor) -> Tensor:
    """Each symbol's emission column, along a new last axis. Faster than indexing, in backward."""
    columns = emission.T.contiguous().index_select(0, symbols.reshape(-1))
    return columns.view(*symbols.shape, -1)
