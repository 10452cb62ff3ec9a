"""Draw states and symbols from a model."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import compiled, inline


@inline
def _draw(cumulative: Any, row: int, uniform: float) -> int:
    """The first entry whose running total exceeds the draw: never one of probability 0."""
    low, size = 0, cumulative.shape[1]
    target = uniform * cumulative[row, size - 1]
    while size > 1:
        half = size // 2
        low += half * (cumulative[row, low + half - 1] <= target)
        size -= half
    return low


@compiled
def sample(moves: Any, emissions: Any, lengths: Any, uniforms: Any) -> tuple[Any, Any]:
    """Symbols and states, sequence after sequence, from two uniforms in [0, 1) for each step.

    The rows of `moves` and `emissions` are running totals. The last of `moves` is the initial one.
    """
    symbols, states = np.empty(len(uniforms), np.int64), np.empty(len(uniforms), np.int64)
    step = 0
    for length in lengths:
        state = len(moves) - 1
        for _ in range(length):
            state = _draw(moves, state, uniforms[step, 0])
            symbols[step], states[step] = _draw(emissions, state, uniforms[step, 1]), state
            step += 1
    return symbols, states
