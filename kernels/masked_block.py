"""Equations 3 and 4 for one step on the paper's masks, without the K x C units of h2."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import compiled, inline


@inline
def count_ones(mask: Any, n: int) -> int:
    """The ones in row n of `mask`, or 0 if it holds anything but zeros and ones."""
    ones = zeros = 0
    for c in range(mask.shape[1]):
        ones += mask[n, c] == 1
        zeros += mask[n, c] == 0
    return ones if ones + zeros == mask.shape[1] else 0


@compiled
def masked_block(h1: Any, emission: Any, mask: Any, h3: Any, ones: Any) -> None:
    """Fill in h3, and `count_ones` of each row. A row of all ones passes h1 through."""
    n_states, n_symbols = emission.shape
    emitted = np.empty(n_states, h3.dtype)
    for n in range(mask.shape[0]):
        ones[n] = count_ones(mask, n)
        emitted.fill(ones[n] == n_symbols)
        if ones[n] < n_symbols:
            for c in range(n_symbols):
                if mask[n, c]:
                    for k in range(n_states):
                        emitted[k] += emission[k, c]
        for k in range(n_states):
            h3[n, k] = h1[n, k] * emitted[k]
