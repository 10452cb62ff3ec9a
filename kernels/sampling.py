"""Draw states and symbols from a model, and paths from a posterior."""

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


@inline
def _weigh(filtered: Any, step: int, moves: Any, after: int, logs: bool, totals: Any) -> None:
    """The running totals of the weights of a step's states, given the state `after` it."""
    k, total, peak = filtered.shape[1], 0.0, -np.inf
    if logs:
        for i in range(k):
            peak = max(peak, filtered[step, i] + moves[after, i])
    for i in range(k):
        state, move = filtered[step, i], moves[after, i]
        total += np.exp(state + move - peak) if logs else state * move
        totals[0, i] = total


@compiled
def sample_backward(
    filtered: Any, moves: Any, logs: bool, spans: Any, uniforms: Any, paths: Any
) -> Any:
    """Fill `paths`, (steps, n_paths), from the last step of each of `spans` back to its first.

    Row j of `moves` holds the transitions into state j, and a last row of ones ends the sequence.
    It and `filtered` are logarithms if `logs`. A span is a first step and a length. Returns, for
    each span, the least total weight that a state was drawn from.
    """
    k = filtered.shape[1]
    totals, least = np.empty((1, k)), np.ones(len(spans))
    for n in range(len(spans)):
        first, last = spans[n, 0], spans[n, 0] + spans[n, 1] - 1
        for step in range(last, first - 1, -1):
            for path in range(paths.shape[1]):
                after = paths[step + 1, path] if step < last else k
                _weigh(filtered, step, moves, after, logs, totals)
                least[n] = min(least[n], totals[0, k - 1])
                paths[step, path] = _draw(totals, 0, uniforms[step, path])
    return least
