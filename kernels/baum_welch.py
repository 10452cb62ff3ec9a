"""Baum-Welch's M-step. Its E-step is the gradient in backward.py."""

from typing import Any

from hmrnn_core.kernels.jit import compiled


@compiled
def normalise_rows(counts: Any, previous: Any) -> None:
    """Turn each row of `counts` into a distribution. A row with no counts becomes `previous`'s."""
    for i in range(counts.shape[0]):
        total = 0.0
        for j in range(counts.shape[1]):
            total += counts[i, j]
        for j in range(counts.shape[1]):
            counts[i, j] = counts[i, j] / total if total > 0.0 else previous[i, j]
