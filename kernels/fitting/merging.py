"""Find identical sequences, which a fit need sweep only once."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import compiled, inline


@inline
def _same(codes: Any, offsets: Any, a: int, b: int) -> bool:
    length = offsets[a + 1] - offsets[a]
    if length != offsets[b + 1] - offsets[b]:
        return False
    for t in range(length):  # noqa: SIM110
        if codes[offsets[a] + t] != codes[offsets[b] + t]:
            return False
    return True


@compiled
def pool_weights(codes: Any, offsets: Any, weights: Any) -> None:
    """Move each sequence's weight to the first one that is identical to it."""
    mask = 1
    while mask < 2 * weights.size:
        mask = 2 * mask + 1
    firsts = np.full(mask + 1, -1)
    for n in range(weights.size):
        key = np.uint64(0)
        for at in range(offsets[n], offsets[n + 1]):
            key = (key + np.uint64(codes[at] + 1)) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        slot = np.int64(key & np.uint64(mask))
        while firsts[slot] >= 0 and not _same(codes, offsets, firsts[slot], n):
            slot = (slot + 1) & mask
        if firsts[slot] < 0:
            firsts[slot] = n
        else:
            weights[firsts[slot]] += weights[n]
            weights[n] = 0.0
