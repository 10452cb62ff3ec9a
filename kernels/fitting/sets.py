"""Emissions and counts of symbols that stand for sets. `hmrnn_core.masks.SymbolSets` says how."""

from typing import Any

from hmrnn_core.kernels.jit import compiled


@compiled
def extend_emission(emission: Any, entries: Any, extended: Any) -> None:
    """Fill `extended` with `emission`, then a column for each set."""
    k, n_symbols = emission.shape
    for i in range(k):
        for symbol in range(extended.shape[1]):
            extended[i, symbol] = emission[i, symbol] if symbol < n_symbols else 0.0
        for entry in range(len(entries)):
            owner, member, state = entries[entry, 0], entries[entry, 1], entries[entry, 2]
            if state < 0 or state == i:
                extended[i, n_symbols + owner] += emission[i, member] if member >= 0 else 1.0


@compiled
def fold_counts(counts: Any, extended: Any, entries: Any, folded: Any) -> None:
    """Share out each set's counts among its members, in proportion to their emissions."""
    k, n_symbols = folded.shape
    for i in range(k):
        for symbol in range(n_symbols):
            folded[i, symbol] = counts[i, symbol]
        for entry in range(len(entries)):
            column, member = n_symbols + entries[entry, 0], entries[entry, 1]
            if member >= 0 and extended[i, column] > 0.0:
                folded[i, member] += counts[i, column] * (extended[i, member] / extended[i, column])
