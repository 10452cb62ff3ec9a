"""Count the symbols in the data, and in stretches of it, to start states from."""

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.signatures import FloatMatrix, FloatVector, Int32Vector, IntVector


@Kernel
def count_windows(
    codes: Int32Vector,
    offsets: IntVector,
    centres: IntVector,
    widths: IntVector,
    counts: FloatMatrix,
) -> None:
    """Add to `counts`, (windows, symbols), how often each symbol is in each window.

    A window stays within its centre's sequence. One whose centre is not in the data is empty.
    """
    for w in range(centres.size):
        if not 0 <= centres[w] < offsets[-1]:
            continue
        n = 0
        size = offsets.size - 1
        while size > 1:
            n += size // 2 * (offsets[n + size // 2] <= centres[w])
            size -= size // 2
        stop = min(max(centres[w] - widths[w] // 2, offsets[n]) + widths[w], offsets[n + 1])
        for at in range(max(stop - widths[w], offsets[n]), stop):
            if 0 < codes[at] <= counts.shape[1]:
                counts[w, codes[at] - 1] += 1.0


@Kernel
def count_codes(
    codes: Int32Vector, offsets: IntVector, weights: FloatVector, counts: FloatVector
) -> None:
    """Add to `counts` the weight of each code. Its last entry also takes all higher ones."""
    for n in range(weights.size):
        for at in range(offsets[n], offsets[n + 1]):
            counts[min(codes[at], counts.size - 1)] += weights[n]
