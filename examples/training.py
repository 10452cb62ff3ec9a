"""The examples' optimiser."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


def minimise(
    loss: Callable[[], Tensor], parameters: Iterable[Tensor], tolerance: float = 1e-12
) -> float:
    """Run L-BFGS until `loss` changes by less than `tolerance` of its start, and return it."""
    with torch.no_grad():
        least_change = tolerance * abs(loss().item())
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=2000, tolerance_change=least_change, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value

    optimizer.step(closure)
    return loss().item()
