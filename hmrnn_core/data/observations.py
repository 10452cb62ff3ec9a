"""Find the sequences in observations, in the forms that users have them in."""

from collections.abc import Iterable, Sized
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hmrnn_core.data.batch import Batch, unpadded_batch
from hmrnn_core.data.forms import Lengths
from hmrnn_core.data.values import as_numbers, lengths_within, read_lengths
from hmrnn_core.results import Array


class Rows(NamedTuple):
    """Sequence n is `values[starts[n]:][:batch.lengths[n]]`."""

    values: Array
    starts: Array
    batch: Batch


def padded_batch(lengths: Lengths, n_sequences: int, width: int) -> Batch:
    """The batch of an (N, T) array, with `lengths` checked."""
    if lengths is None:
        return unpadded_batch(n_sequences, width)
    return Batch(lengths_within(lengths, np.full(n_sequences, width)), width)


def padded_rows(array: Array, batch: Batch) -> Rows:
    """The rows of an (N, T) array."""
    full = batch.n_steps == array.size
    starts = batch.offsets[:-1] if full else np.arange(0, array.size, array.shape[1])
    return Rows(array.ravel(), starts, batch)


def _concatenated_rows(array: Array, lengths: Lengths) -> Rows:
    """A vector or column with `lengths`: sequences end to end, or else a padded array."""
    lengths = read_lengths(lengths)
    if lengths.sum() == array.size:
        batch = Batch(lengths, int(lengths.max(initial=0)))
        return Rows(array.ravel(), batch.offsets[:-1], batch)
    if array.ndim == 1 or lengths.size != len(array):
        raise ValueError(
            f"lengths add up to {lengths.sum()}, but observations has {array.size} steps; give the "
            "length of each sequence in it, and slice off any steps that are not to be used"
        )
    return padded_rows(array, padded_batch(lengths, *array.shape))


def _joined(items: Any) -> Array | None:
    """Plain vectors of numbers end to end, without a look at each in Python; otherwise None."""
    kinds = set(map(type, items))
    with suppress(TypeError, ValueError):  # the look at each will say where the fault is
        if kinds == {np.ndarray} or kinds == {list}:
            flat = (
                list(chain.from_iterable(items)) if list in kinds else np.concatenate(list(items))
            )
            values = as_numbers(flat, "observations")
            return values if values.ndim == 1 else None
    return None


def _joined_one_by_one(items: Iterable[object]) -> Array:
    rows = []
    for n, item in enumerate(items):
        row = as_numbers(item, f"observations, in sequence {n},")
        if row.ndim != 1:
            if row.shape[1:] != (1,):
                raise ValueError(
                    f"observations has shape {row.shape} in sequence {n}; a sequence is a vector "
                    "of symbols (masks go to Sequences.from_masks)"
                )
            row = row[:, 0]
        rows.append(row)
    return np.concatenate(rows) if rows else np.empty(0, np.int64)


def _listed_rows(items: Any, lengths: Lengths) -> Rows:
    if (values := _joined(items)) is None:
        values = _joined_one_by_one(items)
    room = np.fromiter(map(len, items), np.int64, len(items))
    if lengths is not None and np.size(lengths) != room.size and (room == 1).all():
        return _concatenated_rows(values, lengths)  # a column, written as a list
    return Rows(values, room.cumsum() - room, Batch(lengths_within(lengths, room), None))


def _holds_sequences(items: Iterable[object]) -> bool:
    first = next(iter(items), ())
    return isinstance(first, Sized) and not isinstance(first, str) and getattr(first, "ndim", 1) > 0


def refuse_containers(observations: object) -> None:
    """Raise at what holds observations among other things."""
    if hasattr(observations, "columns") or hasattr(observations, "groups"):
        raise TypeError(
            "observations is a table; use Sequences.from_frame(table, id=, time=, value=) if it "
            "has a row for each visit, or Sequences.from_wide(table, columns=, id=) if it has a "
            "row for each subject and a column for each wave"
        )
    if hasattr(observations, "observations"):
        raise TypeError("observations is a Sample; pass its .observations")
    if hasattr(observations, "batch_sizes"):
        raise TypeError(
            "observations is a PackedSequence; pass the two results of "
            "pad_packed_sequence(observations, batch_first=True)"
        )


def read_rows(observations: Any, lengths: Lengths) -> Rows:
    """Find the sequences in `observations`. Their values are not checked yet."""
    refuse_containers(observations)
    may_be_ragged = isinstance(observations, list | tuple) or (
        getattr(observations, "dtype", None) == np.object_ and observations.ndim == 1
    )
    if may_be_ragged and _holds_sequences(observations):
        return _listed_rows(observations, lengths)
    array = as_numbers(observations, "observations")
    if array.ndim not in (1, 2):
        raise ValueError(
            f"observations has shape {array.shape}; give one sequence, a list of sequences or an "
            "(N, T) array (masks go to Sequences.from_masks)"
        )
    column = array.shape[1:] == (1,) and len(array) > 1
    if lengths is not None and (column or array.ndim == 1):
        return _concatenated_rows(array, lengths)
    if column:
        n = len(array)
        raise ValueError(
            f"observations of shape ({n}, 1) could be one sequence of {n} steps or {n} sequences "
            f"of one step; pass lengths=[{n}] for the first, or lengths=[1] * {n} for the second"
        )
    padded = array if array.ndim == 2 else array[None]
    return padded_rows(padded, padded_batch(lengths, *padded.shape))
