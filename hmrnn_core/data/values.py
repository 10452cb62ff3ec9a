"""Check numbers, labels, lengths and weights in the forms that users have them in."""

import operator
import unicodedata
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data.forms import LabelsLike, Lengths
from hmrnn_core.kernels.batching import codes
from hmrnn_core.results import Array

LARGEST_SYMBOL = codes.LARGEST_SYMBOL
LONGEST = 2**31 - 1
# A step's log-probability is above -1500, so totals of this many weighted steps stay finite.
MOST_WEIGHTED_STEPS = 1e300

Label = str | bool | int | float
Labels = tuple[Label, ...]


def is_readable(dtype: np.dtype) -> bool:
    """Whether kernels take it."""
    return dtype.char in "?bBhHiIlLqQfd" and dtype.isnative


def as_numbers(data: object, name: str) -> Array:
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
    return array if is_readable(array.dtype) else array.astype(np.float64)


def find_not_whole(numbers: Array, largest: int = LARGEST_SYMBOL) -> Array | None:
    """A mask of the entries that are not whole numbers from 0 to `largest`; None if all are."""
    if numbers.dtype.kind in "biu":
        if not numbers.size or (numbers.min() >= 0 and int(numbers.max()) <= largest):
            return None
    elif numbers.dtype.kind == "f":  # float32 would round `largest`
        numbers = numbers.astype(np.float64, copy=False)
    within = (numbers >= 0) & (numbers <= largest)
    inside = np.where(within, numbers, 0)
    wrong: Array = ~within | (np.floor(inside) != inside)
    return wrong if wrong.any() else None


def _hint(kind: type) -> str:
    if issubclass(kind, str | bytes):
        return "; convert it to numbers, or for observations, to a list of strings"
    return "; make a list of it" if issubclass(kind, Iterable) else ""


def _as_number(item: object, name: str) -> float:
    if item is None or type(item).__name__ == "NAType":  # pandas.NA
        return np.nan
    if not isinstance(item, Real | np.bool_):
        raise TypeError(f"{name} must hold real numbers, not {item!r}{_hint(type(item))}")
    return float(item)


def read_labels(labels: LabelsLike) -> Labels:
    """`labels` as a tuple of distinct strings, booleans and numbers, which a file can keep."""
    if isinstance(labels, str | bytes | Set | Mapping) or not isinstance(labels, Iterable):
        raise TypeError(f"labels is a {type(labels).__name__}; give a list, in the symbols' order")
    found: dict[Label, int] = {}
    for n, given in enumerate(labels):
        label: Any = given.item() if isinstance(given, np.generic) else given
        if type(label) not in (str, bool, int, float):
            raise TypeError(f"labels[{n}] is {label!r}; use a string, a boolean or a number")
        if isinstance(label, float) and not np.isfinite(label):
            raise ValueError(f"labels[{n}] is {label}; use a finite number")
        if found.setdefault(label, n) != n:
            raise ValueError(f"labels[{n}] is {label!r}, as labels[{found[label]}] is; rename one")
    return tuple(found)


def symbols_by_name(labels: Labels) -> dict[object, int]:
    """Each label's symbol. Text is found whether its accents are composed or separate."""
    symbols: dict[object, int] = {label: symbol for symbol, label in enumerate(labels)}
    for symbol, label in enumerate(labels):
        if isinstance(label, str) and not label.isascii():
            symbols.setdefault(unicodedata.normalize("NFC", label), symbol)
            symbols.setdefault(unicodedata.normalize("NFD", label), symbol)
    return symbols


def abridged(labels: Labels) -> str:
    return ", ".join(map(repr, labels[:8])) + (", ..." if len(labels) > 8 else "")


def check_count(value: Any, name: str, least: int) -> int:
    """`value` as an int of at least `least`."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; use an integer")
    if value < least:
        raise ValueError(f"{name} is {value}; use {least} or more")
    return operator.index(value)


def _advice_for_mask(mask: Array) -> str:
    """How to do without a mask that is True at the steps that were observed."""
    if mask.ndim != 2:
        return "give the number of steps in each sequence"
    gaps = np.argwhere(mask[:, 1:] > mask[:, :-1])
    if not gaps.size:
        return "if it is True at the steps to use, give mask.sum(1)"
    return (
        f"it leaves out step {gaps[0, 1]} of sequence {gaps[0, 0]} but not the next, which lengths "
        "cannot say. If such steps took place unobserved, make them -1 in the observations (0 in "
        "log_density) and give lengths that count them. If they do not exist, move each "
        "sequence's other steps to its front and give mask.sum(1). If True marks padding, give "
        "(mask == 0).sum(1)"
    )


def read_lengths(lengths: Lengths, name: str = "lengths") -> Array:
    """`lengths` as a new int64 vector."""
    given = as_numbers(lengths, name)
    if given.dtype == bool:
        raise TypeError(f"{name} is a mask of booleans; {_advice_for_mask(given)}")
    if given.ndim == 2 and given.shape[1] > 1 and np.isin(given, (0, 1)).all():
        raise ValueError(f"{name} is a mask of 0 and 1; {_advice_for_mask(given)}")
    if given.ndim != 1:
        raise ValueError(f"{name} has shape {given.shape}; give one length for each sequence")
    if (wrong := find_not_whole(given, LONGEST)) is not None:
        n = np.argmax(wrong)
        raise ValueError(
            f"{name} is {given[n]} for sequence {n}; use a whole number from 0 to {LONGEST}"
        )
    return given.astype(np.int64)


def lengths_within(lengths: Lengths, room: Array) -> Array:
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


def read_weights(weights: ArrayLike | None, lengths: Array) -> Array:
    """`weights`, for sequences of these `lengths`, as a new float64 vector."""
    n_sequences = lengths.size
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
    if (weights / MOST_WEIGHTED_STEPS) @ np.maximum(lengths, 1) > 1:
        n = np.argmax(weights)
        raise ValueError(
            f"weights is {weights[n]} for sequence {n}, so large that totals could overflow; "
            "divide all the weights by the largest"
        )
    return weights
