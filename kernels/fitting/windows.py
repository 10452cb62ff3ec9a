"""Count the symbols in the data, and in stretches of it, to start states from."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import compiled


@compiled
def count_windows(codes: Any, offsets: Any, centres: Any, widths: Any, n_symbols: int) -> Any:
    """For each window, how often each symbol is in it. A window stays within its centre's sequence.

    One whose centre is not in the data is empty.
    """
    counts = np.zeros((centres.size, n_symbols))
    for w in range(centres.size):
        if not 0 <= centres[w] < offsets[-1]:
            continue
        n, size = 0, offsets.size - 1
        while size > 1:
            n += size // 2 * (offsets[n + size // 2] <= centres[w])
            size -= size // 2
        stop = min(max(centres[w] - widths[w] // 2, offsets[n]) + widths[w], offsets[n + 1])
        for at in range(max(stop - widths[w], offsets[n]), stop):
            if 0 < codes[at] <= n_symbols:
                counts[w, codes[at] - 1] += 1.0
    return counts


@compiled
def count_codes(codes: Any, offsets: Any, weights: Any, n_symbols: int) -> Any:
    """The weight of the missing observations, of each symbol, and of all sets."""
    counts = np.zeros(n_symbols + 2)
    for n in range(weights.size):
        for at in range(offsets[n], offsets[n + 1]):
            counts[min(codes[at], n_symbols + 1)] += weights[n]
    return counts
