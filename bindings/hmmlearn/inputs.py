"""Check `X`, `lengths` and a model's probabilities."""

import numpy as np
from hmmlearn.base import BaseHMM
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from hmrnn_core.data.forms import Lengths
from hmrnn_core.data.values import LARGEST_SYMBOL, find_not_whole, read_lengths
from hmrnn_core.model.parameters import first_entry
from hmrnn_core.results import Array

LARGEST_COUNT = 2**53  # up to here, float64 holds every whole number


def as_table(X: ArrayLike) -> Array:
    """scikit-learn's `check_array`, which is skipped for an array that it would return as it is.

    It takes longer than a short sequence's whole sweep.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.size:
        kind = X.dtype.kind
        if kind in "iu" or (kind == "f" and np.isfinite(X).all()):
            return X
    return np.asarray(check_array(X))


def lengths_of(X: Array, lengths: Lengths) -> Array:
    """The int64 lengths of the sequences that lie end to end in `X`."""
    if lengths is None:
        return np.array([len(X)])
    steps = read_lengths(np.ravel(lengths))
    if steps.sum() != len(X):
        raise ValueError(
            f"lengths add up to {steps.sum()}, but X has {len(X)} rows; give the number of rows in "
            "each sequence"
        )
    return steps


def as_whole_numbers(X: Array, what: str, largest: int = LARGEST_SYMBOL) -> Array:
    """`X` in int64, if each entry is a whole number from 0 to `largest`."""
    if (wrong := find_not_whole(X, largest)) is not None:
        raise ValueError(
            f"{first_entry('X', X, wrong)}; a {what} is a whole number from 0 to {largest}"
        )
    return X.astype(np.int64, copy=False)


def as_symbols(X: Array) -> Array:
    """`X` as a column of symbols. A single row can only be meant as one."""
    n_rows, n_columns = X.shape
    if n_rows > 1 and n_columns > 1:
        raise ValueError(
            f"X has {n_columns} columns, but CategoricalHMM takes one; if each row is a sequence, "
            f"pass X.reshape(-1, 1) and lengths=[{n_columns}] * {n_rows}; if each column is a "
            "variable, give every combination a symbol, as numpy.ravel_multi_index does"
        )
    return as_whole_numbers(X, "symbol").reshape(-1, 1)


def parameter(model: BaseHMM, name: str, shape: tuple[int, ...], least: float = 0.0) -> Array:
    """A float64 copy of one of the model's arrays, fit for kernels that check nothing.

    A subclass's M-step may have set it since hmmlearn's own checks.
    """
    array = np.array(getattr(model, name), np.float64, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but this model and X need {shape}")
    if not least <= array.min() <= array.max() < np.inf:
        wrong = ~np.isfinite(array) | (array < least)
        bound = ", 0 or more" if least == 0 else ""
        raise ValueError(f"{first_entry(name, array, wrong)}; use a finite number{bound}")
    return array
