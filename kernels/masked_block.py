"""Equations 3 and 4 for one step on the paper's masks, without the K x C units of h2."""

import numpy as np

from hmrnn_core.kernels.jit import Pointer, inline


@inline
def masked_block(
    index: int,
    team: int,
    sizes: tuple[int, int],
    h1: Pointer,
    emission: Pointer,
    mask: Pointer,
    h3: Pointer,
    ones: Pointer,
) -> None:
    """Every `team`th state of h3 for sequence `index // team`. A mask of all ones passes h1 on.

    `ones` gets the ones in the sequence's mask. If that holds anything but zeros and ones, or
    only zeros, it gets 0 and h3 gets NaN.
    """
    (n_states, n_symbols), n = sizes, index // team
    first, row = index - n * team, n * n_states
    count = zeros = 0
    for c in range(n_symbols):
        count += 1 if mask[n * n_symbols + c] == 1 else 0
        zeros += 1 if mask[n * n_symbols + c] == 0 else 0
    if count + zeros < n_symbols:
        count = 0
    if first == 0:
        ones[n] = count
    for k in range(first, n_states, team):
        h3[row + k] = np.nan if count == 0 else 1.0 if count == n_symbols else 0.0
    if count < n_symbols:
        for c in range(n_symbols):
            if mask[n * n_symbols + c] == 1:
                for k in range(first, n_states, team):
                    h3[row + k] += emission[k * n_symbols + c]
    for k in range(first, n_states, team):
        h3[row + k] *= h1[row + k]
