"""Find identical sequences, which a fit need sweep only once."""

import numpy as np

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.signatures import FloatVector, Int32Vector, IntVector


@inline
def _same(codes: Int32Vector, offsets: IntVector, a: int, b: int) -> bool:
    length = offsets[a + 1] - offsets[a]
    if length != offsets[b + 1] - offsets[b]:
        return False
    for t in range(length):  # noqa: SIM110
        if codes[offsets[a] + t] != codes[offsets[b] + t]:
            return False
    return True


@Kernel
def _pool_weights(
    codes: Int32Vector, offsets: IntVector, weights: FloatVector, firsts: IntVector
) -> None:
    """`firsts` is an empty hash table, whose size is a power of two."""
    mask = firsts.size - 1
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


def pool_weights(codes: Int32Vector, offsets: IntVector, weights: FloatVector) -> None:
    """Move each sequence's weight to the first one that has the same codes."""
    _pool_weights(codes, offsets, weights, np.full(1 << (2 * weights.size).bit_length(), -1))
