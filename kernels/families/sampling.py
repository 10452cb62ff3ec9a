"""Draw states and symbols from a model, and paths from a posterior."""

import numpy as np

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.signatures import FloatMatrix, FloatVector, IntMatrix, IntVector


@inline
def _draw(cumulative: FloatMatrix, row: int, uniform: float) -> int:
    """The first entry whose running total exceeds the draw: never one of probability 0."""
    low = 0
    size = cumulative.shape[1]
    target = uniform * cumulative[row, size - 1]
    while size > 1:
        half = size // 2
        low += half * (cumulative[row, low + half - 1] <= target)
        size -= half
    return low


@Kernel
def sample(
    transitions: FloatMatrix,
    emissions: FloatMatrix,
    lengths: IntVector,
    uniforms: FloatMatrix,
    symbols: IntVector,
    states: IntVector,
) -> None:
    """Fill `symbols` and `states`, sequence after sequence, from two uniforms for each step.

    The rows of `transitions` and `emissions` are running totals. The last row of `transitions` is
    the initial distribution's.
    """
    step = 0
    for length in lengths:
        state = len(transitions) - 1
        for _ in range(length):
            state = _draw(transitions, state, uniforms[step, 0])
            states[step] = state
            symbols[step] = _draw(emissions, state, uniforms[step, 1])
            step += 1


@inline
def _weigh(filtered: FloatVector, onward: FloatVector, logs: bool, totals: FloatMatrix) -> None:
    """The running totals of the weights of a step's states, given how each goes `onward`."""
    peak = -np.inf
    if logs:
        for i in range(filtered.size):
            peak = max(peak, filtered[i] + onward[i])
    total = 0.0
    for i in range(filtered.size):
        total += np.exp(filtered[i] + onward[i] - peak) if logs else filtered[i] * onward[i]
        totals[0, i] = total


@Kernel
def sample_backward(
    filtered: FloatMatrix,
    transitions: FloatMatrix,
    logs: bool,
    spans: IntMatrix,
    uniforms: FloatMatrix,
    totals: FloatMatrix,
    paths: IntMatrix,
    least: FloatVector,
) -> None:
    """Fill `paths`, (steps, n_paths), from the last step of each of `spans` back to its first.

    Row j of `transitions` holds those into state j, and a last row of ones ends the sequence. It
    and `filtered` are logarithms if `logs`. A span is a first step and a length. `totals`, (1, K),
    is scratch. `least` gets, for each span, the least total weight that a state was drawn from.
    """
    k = filtered.shape[1]
    for n in range(len(spans)):
        first = spans[n, 0]
        last = first + spans[n, 1] - 1
        least[n] = 1.0
        for step in range(last, first - 1, -1):
            for path in range(paths.shape[1]):
                after = paths[step + 1, path] if step < last else k
                _weigh(filtered[step], transitions[after], logs, totals)
                least[n] = min(least[n], totals[0, k - 1])
                paths[step, path] = _draw(totals, 0, uniforms[step, path])
