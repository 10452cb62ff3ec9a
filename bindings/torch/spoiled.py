"""Sequences that are *spoiled*: they meet a log that is NaN or +inf, as an overflow leaves.

Such a sequence scores NaN, and the kernels leave it out of the counts that they sum. Here its
derivatives become NaN too, unless the loss does not depend on it. Nothing here waits for a GPU.
"""

import torch
from torch import Tensor

from hmrnn_core.bindings.torch.modes import made_once
from hmrnn_core.data.batch import Batch
from hmrnn_core.kernels.job import Arrays


def by_sequence(values: Tensor, like: Tensor) -> Tensor:
    """`values`, (N,), shaped to broadcast along the first axis of `like`."""
    return values.view(-1, *[1] * (like.ndim - 1))


def are_valid(*logs: Tensor) -> bool:
    """Whether no entry is NaN or +inf. It reads the values, so it is for the CPU."""
    return all(not each.numel() or each.max() < torch.inf for each in logs)


def _any_invalid(logs: Tensor, n_read: Tensor) -> Tensor:
    """Whether each sequence's first `n_read` steps of `logs`, (N or 1, steps, ...), have one."""
    invalid = ~(logs.flatten(2).amax(2) < torch.inf)
    read = torch.arange(logs.shape[1], device=logs.device) < n_read[:, None]
    return (invalid & read).any(1)


def find_spoiled(batch: Batch, arrays: Arrays) -> Tensor:
    """Which sequences meet an invalid log in `arrays`, (N,). Padding does not count."""
    device = arrays.density.device
    lengths = made_once(
        batch.cache, ("lengths", device), lambda: torch.tensor(batch.lengths, device=device)
    )
    spoiled = _any_invalid(arrays.density, lengths)
    if arrays.moves is not None:
        spoiled |= _any_invalid(arrays.initial[:, None], lengths)
        spoiled |= _any_invalid(arrays.moves, lengths - 1)
    return spoiled


def in_use(*cotangents: Tensor) -> Tensor:
    """Which sequences the loss depends on, (N,), given its derivatives by their results."""
    flags = [(each != 0).unsqueeze(-1).flatten(1).any(1) for each in cotangents]
    return torch.stack(flags).any(0)


def taint(spoiled: Tensor, *cotangents: Tensor) -> Tensor:
    """Each sequence's addition to every gradient, (N,): NaN if it is spoiled and in use, or 0."""
    return torch.zeros_like(cotangents[0]).masked_fill(spoiled & in_use(*cotangents), torch.nan)
