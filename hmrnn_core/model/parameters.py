"""Check a model's probabilities."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hmrnn_core.data.values import as_numbers
from hmrnn_core.results import Array

ROW_SUM_TOLERANCE = 1e-6


def first_entry(name: str, array: Array, wrong: Array) -> str:
    """Words for the first `wrong` entry of `array`."""
    index = np.unravel_index(np.argmax(wrong), wrong.shape)
    return f"{name}[{', '.join(map(str, index))}] is {array[index]}"


def without_underflow(probabilities: Array, dtype: DTypeLike) -> Array:
    """`probabilities`, with none so small that `dtype` would make it a structural zero."""
    least = float(np.finfo(dtype).smallest_subnormal)
    return np.where(probabilities > 0, np.maximum(probabilities, least), probabilities)


def _read_rows(given: Array, name: str, dtype: np.dtype, normalize: bool) -> Array:
    rows = np.array(given, np.float64, order="C")
    if not (rows.min() >= 0 and rows.max() < np.inf):
        bad = ~((rows >= 0) & (rows < np.inf))
        raise ValueError(f"{first_entry(name, rows, bad)}; use a finite probability, 0 or more")
    sums = rows.sum(axis=-1, keepdims=True)
    # A float32 model's own rows, which have been rounded since they passed, must pass again.
    tolerance = ROW_SUM_TOLERANCE + (2.0**-23 if given.dtype == dtype == np.float32 else 0.0)
    wrong = (sums == 0) | (sums == np.inf) if normalize else abs(sums - 1) > tolerance
    if wrong.any():
        row = np.argmax(wrong)
        which = f"row {row} of {name}" if rows.ndim == 2 else name
        mend = "it cannot be rescaled" if normalize else "make it 1, or pass normalize=True"
        raise ValueError(f"{which} sums to {sums.flat[row]:.9g}; {mend}")
    if normalize:
        rows /= sums
    rounded = rows.astype(dtype, copy=False)
    if rounded is not rows and (lost := (rounded == 0) & (rows > 0)).any():
        raise ValueError(f"{first_entry(name, rows, lost)}, which is 0 in {dtype}; use float64")
    return rounded


def read_model(
    initial: ArrayLike,
    transition: ArrayLike,
    emission: ArrayLike,
    dtype: DTypeLike,
    normalize: bool,
) -> tuple[Array, ...]:
    """Checked copies of the three parameters."""
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"dtype is {np.dtype(dtype)}; use float64 or float32")
    given = {"initial": initial, "transition": transition, "emission": emission}
    arrays = {name: as_numbers(value, name) for name, value in given.items()}
    initial_shape, transition_shape, emission_shape = (array.shape for array in arrays.values())
    if len(initial_shape) != 1 or not initial_shape[0]:
        raise ValueError(f"initial has shape {initial_shape}; give a probability for each state")
    k = initial_shape[0]
    if transition_shape != (k, k):
        raise ValueError(
            f"transition has shape {transition_shape}; initial has {k} states, so give ({k}, {k})"
        )
    if len(emission_shape) != 2 or emission_shape[0] != k or not emission_shape[1]:
        raise ValueError(
            f"emission has shape {emission_shape}; initial has {k} states, so give ({k}, n_symbols)"
        )
    return tuple(
        _read_rows(array, name, np.dtype(dtype), normalize) for name, array in arrays.items()
    )
