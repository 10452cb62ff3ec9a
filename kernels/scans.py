"""A question about small arrays, compiled because NumPy takes microseconds to answer it."""

from typing import Any

from hmrnn_core.kernels.jit import compiled_by_types


@compiled_by_types
def are_alike(values: Any) -> bool:
    """Whether every entry of a vector equals the first."""
    alike = True
    for i in range(values.size):
        alike &= values[i] == values[0]
    return alike
