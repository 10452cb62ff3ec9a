"""Sequences that are *spoiled*: they meet a log that is NaN or +inf, as an overflow leaves.

Such a sequence scores NaN, and the kernels leave it out of the counts that they sum. Here its
derivatives become NaN too, unless the loss does not depend on it. Nothing here waits for a GPU.
"""

import torch
from torch import Tensor

from hmrnn_core.bindings.torch.modes import kept_for_batch
from hmrnn_core.data.batch import Batch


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


def find_spoiled(batch: Batch, initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
    """Which sequences meet an invalid log, (N,). Padding does not count."""
    device = density.device
    lengths = kept_for_batch(
        batch, "lengths", device, lambda: torch.tensor(batch.lengths, device=device)
    )
    spoiled = _any_invalid(density, lengths)
    spoiled |= _any_invalid(initial[:, None], lengths)
    spoiled |= _any_invalid(transition, lengths - 1)
    return spoiled


def refuse_lost_answers(lost: Tensor) -> None:
    """Raise for the sequences that score NaN though they are not spoiled. It is for the CPU."""
    if lost.any():
        n = int(lost.nonzero()[0])
        raise ValueError(
            f"rounding has lost the answer for sequence {n}: every path falls below -1e17, or the "
            "likely ones avoid a huge positive log; mask with -inf, or with a smaller number such "
            "as -1e9, and force a state by masking the others"
        )


def in_use(*cotangents: Tensor) -> Tensor:
    """Which sequences the loss depends on, (N,), given its derivatives by their results."""
    sizes = [each.detach().abs().unsqueeze(-1).flatten(1).sum(1) for each in cotangents]
    return torch.stack(sizes).sum(0) != 0


def taint(spoiled: Tensor, *cotangents: Tensor) -> Tensor:
    """Each sequence's addition to every gradient, (N,): NaN if it is spoiled and in use, or 0."""
    return torch.zeros_like(cotangents[0]).masked_fill(spoiled & in_use(*cotangents), torch.nan)
