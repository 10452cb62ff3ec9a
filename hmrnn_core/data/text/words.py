"""Lists and arrays whose entries are not yet symbols: text, or codes that stand for missing."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.data.forms import Lengths, Observations
from hmrnn_core.data.observations import Rows, read_rows, refuse_containers
from hmrnn_core.data.text import spelling
from hmrnn_core.data.text.entries import Entries, in_order, read_symbols, without_missing
from hmrnn_core.data.values import Labels, abridged, as_numbers, symbols_by_name
from hmrnn_core.results import Array


def holds_text(observations: Any) -> bool:
    """Whether nested lists, arrays or series hold a string."""
    if not isinstance(observations, list | tuple):
        if hasattr(observations, "columns") or not hasattr(observations, "__array__"):
            return False
        array = np.asarray(observations)
        if array.dtype != object or not array.ndim:
            return array.dtype.kind in "UT" and array.ndim > 0
        observations = array.flat
    return any(isinstance(item, str) or holds_text(item) for item in observations)


def _number(items: Any, numbers: dict[object, int]) -> Any:
    """Nested `items` in the same form, numbered as they are met. `numbers` collects them."""
    if isinstance(items, str):
        return numbers.setdefault(items, len(numbers))
    if isinstance(items, list | tuple | range):
        return [_number(item, numbers) for item in items]
    if hasattr(items, "to_list"):
        return _number(items.to_list(), numbers)
    if getattr(items, "ndim", 0):
        numbered = _number(items.tolist(), numbers)
        return np.reshape(numbered, items.shape) if items.ndim > 1 else numbered
    if items is None or items is np.ma.masked or type(items).__name__ == "NAType":
        return -1
    if hasattr(items, "item"):  # a scalar of NumPy or torch
        return _number(items.item(), numbers)
    if not isinstance(items, Hashable) or isinstance(items, bytes):
        raise TypeError(f"observations has {items!r}; use numbers or strings")
    if items != items or items == -1:
        return -1
    return numbers.setdefault(items, len(numbers))


def _read_entries(observations: Observations, lengths: Lengths) -> tuple[Entries, Rows]:
    """The entries that are not padding, and their layout once they lie end to end."""
    refuse_containers(observations)
    numbers: dict[object, int] = {}
    rows = read_rows(_number(observations, numbers), lengths)
    batch = rows.batch
    steps = np.arange(batch.n_steps) + np.repeat(rows.starts - batch.offsets[:-1], batch.lengths)

    def locate(at: int) -> str:
        return "sequence {}, step {}".format(*batch.locate(at))

    places = rows.values[steps].astype(np.int64)
    entries = Entries(list(numbers), places, False, "observations", locate, "list it in labels=")
    entries = entries.keeping(numbers[item] for item in in_order(numbers)).occurring()
    return entries, Rows(places, batch.offsets[:-1], batch)


def _match_labels(entries: Entries, labels: Labels, missing: object) -> Array:
    """The symbols of entries that are names from `labels`. A blank that is not one is missing."""
    symbols = symbols_by_name(labels)
    entries = without_missing(replace(entries, declared=True), missing, labels)
    unknown = entries.find(lambda item: item not in symbols and not spelling.is_blank(item))
    if unknown is not None:
        raise ValueError(
            f"observations has {entries.first(unknown)}, which is not among the labels "
            f"({abridged(labels)}); correct it, or put None in its place"
        )
    return entries.spread((symbols.get(item, -1) for item in entries.distinct), -1)


def _refuse_other_readings(entries: Entries, batch: Batch) -> None:
    """Raise at what a column could not hold, but a list might mean something else by."""
    texts = [item for item in entries.distinct if isinstance(item, str)]
    if any(spelling.as_number(text) is None for text in texts):
        number = entries.find(spelling.is_number)
        if number is not None:
            raise ValueError(
                f"observations has the number {entries.first(number)} among text; leave out any "
                "column of ids (Sequences.from_wide does), give it in missing=, or list all the "
                "labels in labels="
            )
    flat = batch.size == 1 and batch.width is not None
    mostly_distinct = 2 * len(texts) > entries.places.size
    long = entries.find(lambda item: isinstance(item, str) and len(item) > 1)
    if flat and mostly_distinct and long is not None:
        raise ValueError(
            f"observations has {entries.first(long)}, which could be a label or a whole sequence; "
            "give [observations] for the first, or [list(text) for text in observations] for the "
            "second"
        )


def _refuse_spaces_between_letters(entries: Entries) -> None:
    """In text cut into characters, a space is more likely a symbol than a blank."""
    characters = all(isinstance(item, str) and len(item) == 1 for item in entries.distinct)
    space = entries.find(str.isspace) if characters else None
    if space is not None and any(item.isalpha() for item in entries.distinct):
        raise ValueError(
            f"observations has {entries.first(space)}, among single letters; if it is a symbol, "
            "list all the labels in labels=, and otherwise give missing=[' ']"
        )


def read_words(
    observations: Observations, lengths: Lengths, labels: Labels | None, missing: object
) -> tuple[Rows, Labels | None]:
    """The symbols and their labels. Text is matched to any `labels` that are given, by name."""
    entries, rows = _read_entries(observations, lengths)
    present = without_missing(entries, missing)
    if present.distinct and not any(isinstance(item, str) for item in present.distinct):
        numbers = as_numbers(present.spread(present.distinct, -1), "observations")
        return rows._replace(values=numbers), None
    if labels is not None:
        return rows._replace(values=_match_labels(entries, labels, missing)), labels
    if missing is None:
        _refuse_spaces_between_letters(entries)
    _refuse_other_readings(present, rows.batch)
    symbols, found = read_symbols(entries, missing)
    return rows._replace(values=symbols), found
