"""Emissions and counts of symbols that stand for sets of symbols.

Each row of `entries` is a set, one of its members, and the one state that the member counts for. A
member of -1 is any symbol, and a state of -1 is every state. The arrays are flat, of K rows.
"""

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.signatures import FloatPointer, IntMatrix


@Kernel
def extend_emission(
    k: int,
    n_symbols: int,
    n_columns: int,
    entries: IntMatrix,
    emission: FloatPointer,
    extended: FloatPointer,
) -> None:
    """Fill `extended` with `emission`, then a column for each set."""
    for i in range(k):
        for column in range(n_columns):
            given = emission[i * n_symbols + column] if column < n_symbols else 0.0
            extended[i * n_columns + column] = given
        for entry in range(len(entries)):
            column = n_symbols + entries[entry, 0]
            member = entries[entry, 1]
            state = entries[entry, 2]
            if state < 0 or state == i:
                extended[i * n_columns + column] += (
                    emission[i * n_symbols + member] if member >= 0 else 1.0
                )


@Kernel
def fold_counts(
    k: int,
    n_symbols: int,
    n_columns: int,
    entries: IntMatrix,
    counts: FloatPointer,
    extended: FloatPointer,
    folded: FloatPointer,
) -> None:
    """Share out each set's counts among its members, in proportion to their emissions."""
    for i in range(k):
        row = i * n_columns
        for symbol in range(n_symbols):
            folded[i * n_symbols + symbol] = counts[row + symbol]
        for entry in range(len(entries)):
            column = n_symbols + entries[entry, 0]
            member = entries[entry, 1]
            if member >= 0 and extended[row + column] > 0.0:
                share = extended[row + member] / extended[row + column]
                folded[i * n_symbols + member] += counts[row + column] * share
