"""Questions about small arrays, compiled because NumPy takes microseconds to answer each."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import compiled, compiled_by_types, inline


@inline
def _below_infinity(array: Any) -> bool:
    below = True
    for value in array.ravel():
        below &= value < np.inf
    return below


@compiled
def are_logs(initial: Any, transition: Any, emission: Any) -> bool:
    """Whether no entry is NaN or +inf."""
    return _below_infinity(initial) and _below_infinity(transition) and _below_infinity(emission)


@compiled_by_types
def are_alike(values: Any) -> bool:
    """Whether every entry of a vector equals the first."""
    alike = True
    for i in range(values.size):
        alike &= values[i] == values[0]
    return alike
