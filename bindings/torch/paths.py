"""The log-probability of given paths, which is a sum of logs, and its gradient.

A path is (N, T), and -1 where there is no state. "The three" are as in evaluation.py.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor


def _entries(path: Tensor, three: Sequence[Tensor]) -> Iterator[tuple[tuple[Tensor, ...], Tensor]]:
    """For each of the three, the index of what each step reads, and which steps are real."""
    initial, transition, _ = three
    real = path >= 0
    states = path.clamp_min(0)
    n = torch.arange(path.shape[0], device=path.device)[:, None]
    t = torch.arange(path.shape[1], device=path.device)
    yield (n % initial.shape[0], states[:, :1]), real[:, :1]
    yield (
        (n % transition.shape[0], t[:-1] % transition.shape[1], states[:, :-1], states[:, 1:]),
        real[:, 1:],
    )
    yield (n, t, states), real


def sum_along(path: Tensor, three: Sequence[Tensor]) -> Tensor:
    """The sum of the entries that each path reads, (N,)."""
    first, second, third = (
        logs[index].where(real, 0).sum(1)
        for logs, (index, real) in zip(three, _entries(path, three), strict=True)
    )
    return first + second + third


def count_along(path: Tensor, three: Sequence[Tensor], weights: Tensor) -> list[Tensor]:
    """How often the paths read each entry of the three, weighted by sequence."""
    return [
        logs.new_zeros(logs.shape).index_put(index, weights[:, None].where(real, 0), True)
        for logs, (index, real) in zip(three, _entries(path, three), strict=True)
    ]
