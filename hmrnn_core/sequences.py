"""Observations, checked and packed once."""

from typing import Any, Self

import numpy as np

from hmrnn_core import observations as reading
from hmrnn_core.batch import Batch, Codes, Weights, batch_of
from hmrnn_core.kernels.packing import code_symbols
from hmrnn_core.masks import SymbolSets, read_masks
from hmrnn_core.results import Array


def read_only(array: Array) -> Array:
    """A view of `array` that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


class Sequences:
    """Sequences of symbols 0..C-1, ready for any number of calls.

    `observations` is one sequence, a list of sequences, or an (N, T) array whose rows are padded
    past their `lengths`. A vector or column whose `lengths` add up to its size is read as
    sequences end to end. -1, NaN and None are missing observations. `weights` are frequencies,
    one for each sequence; they enter counts and fits only.

    The data is copied, so later changes to the arguments have no effect.
    """

    def __init__(self, observations: Any, lengths: Any = None, weights: Any = None) -> None:
        rows = reading.read_rows(observations, lengths)
        self._pack(rows, batch_of(rows.lengths, rows.width), weights)

    @classmethod
    def from_masks(cls, masks: Any, lengths: Any = None, weights: Any = None) -> Self:
        """Sequences from the paper's (N, T, C) masks of 0 and 1.

        One 1 is an observation, several mean "one of these symbols", and all ones is missing.
        """
        symbols, lengths, sets = read_masks(masks, lengths)
        data = cls(symbols, lengths, weights)
        data._sets, data._n_symbols = sets, sets.n_symbols
        return data

    @classmethod
    def _of_padded(cls, padded: Array, batch: Batch) -> Self:
        """The rows of an (N, T) array, whose lengths are already checked."""
        data = cls.__new__(cls)
        data._pack(reading.padded_rows(padded, None), batch, None)
        return data

    def _pack(self, rows: reading.Rows, batch: Batch, weights: Any) -> None:
        self._batch = batch
        self._sets: SymbolSets | None = None
        self._weights = None if weights is None else reading.read_weights(weights, len(self))
        self._weighting = None if self._weights is None else Weights(self._weights)
        codes, self._n_symbols, valid = code_symbols(rows.values, rows.starts, batch.offsets)
        self._codes = Codes(codes)
        if not valid:
            n, t = batch.locate(int(np.argmax(codes < 0)))
            raise ValueError(
                f"observations has {rows.values[rows.starts[n] + t]} at sequence {n}, step {t}; a "
                "symbol is a whole number from 0 up, and -1, NaN or None is a missing observation"
            )

    def _check_symbols(self, n_symbols: int) -> None:
        """Raise unless a model of `n_symbols` can read these sequences."""
        if self._sets:
            if self._n_symbols != n_symbols:
                raise ValueError(
                    f"masks has {self._n_symbols} symbols, but emission has {n_symbols}"
                )
        elif self._n_symbols > n_symbols:
            at = int(np.argmax(self._codes.flat > n_symbols))
            n, t = self._batch.locate(at)
            raise ValueError(
                f"observations has {self._codes.flat[at] - 1} at sequence {n}, step {t}, but "
                f"emission has only the symbols 0 to {n_symbols - 1}; recode it, or add columns"
            )

    @property
    def lengths(self) -> Array:
        """Steps in each sequence."""
        return read_only(self._batch.lengths)

    @property
    def weights(self) -> Array | None:
        """The weights that were given."""
        return None if self._weights is None else read_only(self._weights)

    @property
    def n_symbols(self) -> int:
        """The fewest symbols that a model of these sequences can have."""
        return self._n_symbols

    def __len__(self) -> int:
        return self._batch.size

    def __repr__(self) -> str:
        return f"<Sequences: {len(self)} with {self._batch.n_steps} steps in all>"


def as_sequences(data: Any, lengths: Any) -> Sequences:
    """`data` itself, or raw observations packed."""
    if not isinstance(data, Sequences):
        return Sequences(data, lengths)
    if lengths is not None:
        raise ValueError("a Sequences has its own lengths; leave the lengths argument out")
    return data
