"""Equations 3 and 4 for one step on the paper's masks, without the K x C units of h2."""

import numpy as np

from hmrnn_core.kernels.cpu.tasks import task_kernel_for
from hmrnn_core.kernels.signatures import BuildPointer, IntPointer


@task_kernel_for("float32", "float64")
def masked_block(
    task: int,
    team: int,
    n_states: int,
    n_symbols: int,
    h1: BuildPointer,
    emission: BuildPointer,
    mask: BuildPointer,
    h3: BuildPointer,
    ones: IntPointer,
) -> None:
    """Every `team`th state of h3 for sequence `task // team`. A mask of all ones passes h1 on.

    `ones` gets the ones in the sequence's mask. If that holds anything but zeros and ones, or
    only zeros, it gets 0 and h3 gets NaN.
    """
    n = task // team
    first = task - n * team
    row = n * n_states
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
