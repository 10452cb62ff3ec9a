"""Read observations, lengths and weights in the forms that users have them in."""

import operator
from collections.abc import Iterable, Mapping, Set, Sized
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hmrnn_core.batch import Batch, batch_of, unpadded_batch
from hmrnn_core.results import Array

LONGEST = 2**31 - 1

Label = str | bool | int | float
Labels = tuple[Label, ...]


class Rows(NamedTuple):
    """Sequence n is `values[starts[n]:][:batch.lengths[n]]`."""

    values: Array
    starts: Array
    batch: Batch


def as_numbers(data: Any, name: str) -> Array:
    """`data` as an array of a dtype that kernels take. None and masked entries become NaN."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, as_numbers(data.data, name))
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind == "O":
        return np.array([_as_number(item, name) for item in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must hold real numbers, not {array.dtype.name}{_hint(array.dtype.type)}"
        )
    if array.dtype.char in "eg" or not array.dtype.isnative:
        return array.astype(np.float64)
    return array


def _hint(kind: type) -> str:
    if issubclass(kind, str | bytes):
        return "; use Sequences.from_frame, or code labels as 0, 1, 2... with pandas.factorize"
    return "; make a list of it" if issubclass(kind, Iterable) else ""


def _as_number(item: Any, name: str) -> float:
    if item is None or type(item).__name__ == "NAType":  # pandas.NA
        return np.nan
    if not isinstance(item, Real | np.bool_):
        raise TypeError(f"{name} must hold real numbers, not {item!r}{_hint(type(item))}")
    return float(item)


def read_labels(labels: Any) -> Labels:
    """`labels` as a tuple of distinct strings, booleans and numbers, which a file can keep."""
    if isinstance(labels, str | bytes | Set | Mapping) or not isinstance(labels, Iterable):
        raise TypeError(f"labels is a {type(labels).__name__}; give a list, in the symbols' order")
    found: dict[Label, int] = {}
    for n, given in enumerate(labels):
        label = given.item() if isinstance(given, np.generic) else given
        if type(label) not in (str, bool, int, float):
            raise TypeError(f"labels[{n}] is {label!r}; use a string, a boolean or a number")
        if isinstance(label, float) and not np.isfinite(label):
            raise ValueError(f"labels[{n}] is {label}; use a finite number")
        if found.setdefault(label, n) != n:
            raise ValueError(f"labels[{n}] is {label!r}, as labels[{found[label]}] is; rename one")
    return tuple(found)


def check_count(value: Any, name: str, least: int) -> int:
    """`value` as an int of at least `least`."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; use an integer")
    if value < least:
        raise ValueError(f"{name} is {value}; use {least} or more")
    return operator.index(value)


def read_lengths(lengths: Any, name: str = "lengths") -> Array:
    """`lengths` as a new int64 vector."""
    given = as_numbers(lengths, name)
    if given.dtype == bool:
        raise TypeError(f"{name} holds booleans; give numbers of steps, such as mask.sum(1)")
    if given.ndim != 1:
        raise ValueError(f"{name} has shape {given.shape}; give one length for each sequence")
    valid = (given >= 0) & (given <= LONGEST)
    if given.dtype.kind == "f":
        valid &= given == np.floor(given)
    if not valid.all():
        n = np.argmin(valid)
        raise ValueError(
            f"{name} is {given[n]} for sequence {n}; use a whole number from 0 to {LONGEST}"
        )
    return given.astype(np.int64)


def lengths_within(lengths: Any, room: Array) -> Array:
    """The lengths of sequences that have `room` steps each; all of those if `lengths` is None."""
    if lengths is None:
        return room
    lengths = read_lengths(lengths)
    if lengths.size != room.size:
        raise ValueError(f"lengths has {lengths.size} entries for {room.size} sequences")
    if (lengths > room).any():
        n = np.argmax(lengths > room)
        raise ValueError(f"lengths is {lengths[n]} for sequence {n}, which has {room[n]} steps")
    return lengths


def read_weights(weights: Any, n_sequences: int) -> Array:
    """`weights` as a new float64 vector."""
    weights = as_numbers(weights, "weights").astype(np.float64)
    if weights.shape != (n_sequences,):
        raise ValueError(
            f"weights has shape {weights.shape}; give one for each of the {n_sequences} sequences"
        )
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        n = np.argmin(valid)
        raise ValueError(
            f"weights is {weights[n]} for sequence {n}; use a finite number, 0 or more"
        )
    return weights


def padded_batch(lengths: Any, n_sequences: int, width: int) -> Batch:
    """The batch of an (N, T) array, with `lengths` checked."""
    if lengths is None:
        return unpadded_batch(n_sequences, width)
    return batch_of(lengths_within(lengths, np.full(n_sequences, width)), width)


def padded_rows(array: Array, batch: Batch) -> Rows:
    """The rows of an (N, T) array."""
    full = batch.n_steps == array.size
    starts = batch.offsets[:-1] if full else np.arange(0, array.size, array.shape[1])
    return Rows(array.ravel(), starts, batch)


def _concatenated_rows(array: Array, lengths: Any) -> Rows:
    """A vector or column with `lengths`: sequences end to end, or else a padded array."""
    lengths = read_lengths(lengths)
    if lengths.sum() == array.size:
        batch = batch_of(lengths, int(lengths.max(initial=0)))
        return Rows(array.ravel(), batch.offsets[:-1], batch)
    padded = array if array.ndim == 2 else array[None]
    if lengths.size != len(padded):
        raise ValueError(
            f"lengths add up to {lengths.sum()}, but observations has {array.size} steps"
        )
    return padded_rows(padded, padded_batch(lengths, *padded.shape))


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


def _joined_one_by_one(items: Any) -> Array:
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


def _listed_rows(items: Any, lengths: Any) -> Rows:
    if (values := _joined(items)) is None:
        values = _joined_one_by_one(items)
    room = np.fromiter(map(len, items), np.int64, len(items))
    if lengths is not None and np.size(lengths) != room.size and (room == 1).all():
        return _concatenated_rows(values, lengths)  # a column, written as a list
    return Rows(values, room.cumsum() - room, batch_of(lengths_within(lengths, room), None))


def _holds_sequences(items: Any) -> bool:
    first = next(iter(items), ())
    return isinstance(first, Sized) and not isinstance(first, str) and getattr(first, "ndim", 1) > 0


def read_rows(observations: Any, lengths: Any) -> Rows:
    """Find the sequences in `observations`. Their values are not checked yet."""
    if hasattr(observations, "columns") or hasattr(observations, "groups"):
        raise TypeError(
            "observations is a table, whose rows could be sequences or steps; pass "
            "table.to_numpy() for the first, or use Sequences.from_frame for the second"
        )
    if hasattr(observations, "observations"):
        raise TypeError("observations is a Sample; pass its .observations")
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
