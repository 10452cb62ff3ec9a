"""Decide what the entries of a column or a list stand for: symbols, labels, or nothing."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hmrnn_core.data.text import spelling
from hmrnn_core.data.text.spelling import quote
from hmrnn_core.data.values import Labels, find_not_whole, read_labels
from hmrnn_core.results import Array


@dataclass(frozen=True)
class Entries:
    """Entry i is `distinct[places[i]]`, or null if that place is -1."""

    distinct: list[Any]
    places: Array
    declared: bool  # whether the user listed `distinct` as categories
    name: str  # of the argument or column, for messages
    locate: Callable[[int], str]  # words for where entry i is
    how_to_declare: str

    def first(self, place: int) -> str:
        """Words for `distinct[place]` and where it first occurs."""
        at = int(np.argmax(self.places == place))
        return f"{quote(self.distinct[place])} at {self.locate(at)}"

    def find(self, test: Callable[[Any], bool]) -> int | None:
        """The place in `distinct` of the first entry that passes `test`."""
        passed = self.spread([test(item) for item in self.distinct], False)
        return int(self.places[np.argmax(passed)]) if passed.any() else None

    def spread(self, results: Iterable[object], null: object) -> Array:
        """A result for each entry, from one for each of `distinct`."""
        spread: Array = np.array([*results, null])[self.places]
        return spread

    def keeping(self, kept: Iterable[int]) -> Self:
        """These entries with the `kept` places of `distinct`, in that order; others are null."""
        kept = list(kept)
        renumbered = np.full(len(self.distinct) + 1, -1)
        renumbered[kept] = np.arange(len(kept))
        distinct = [self.distinct[place] for place in kept]
        return replace(self, distinct=distinct, places=renumbered[self.places])

    def occurring(self) -> Self:
        counts = np.bincount(self.places + 1, minlength=len(self.distinct) + 1)
        return self.keeping(np.flatnonzero(counts[1:]))


def in_order(items: Collection[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:  # of mixed types
        return sorted(items, key=lambda item: (type(item).__name__, repr(item)))


def _missing_form(item: object) -> object:
    number = spelling.as_number(item)
    if number is not None:
        return number if isinstance(number, int) else float(number)
    return spelling.tidy(item) if isinstance(item, str) else item


def read_missing(missing: object) -> set[object]:
    """The values that stand for a null, in a form in which 99 is also 99.0 and " 99"."""
    values = [missing]
    if isinstance(missing, Iterable) and not isinstance(missing, str | Mapping):
        values = list(missing)
    for value in values:
        if not (value is None or isinstance(value, str | bool) or spelling.is_number(value)):
            raise TypeError(f"missing has {value!r}; list strings and numbers, such as [99, '.']")
    return set(map(_missing_form, values))


def without_missing(entries: Entries, missing: object, labels: Labels = ()) -> Entries:
    """`entries` with nulls in place of the values in `missing`, and of blanks not in `labels`."""
    forms = read_missing(missing)

    def is_present(item: object) -> bool:
        blank = item == "" if entries.declared else spelling.is_blank(item)
        return (not blank or item in labels) and _missing_form(item) not in forms

    kept = [place for place, item in enumerate(entries.distinct) if is_present(item)]
    return entries.keeping(kept)


def refuse_variants(
    entries: Entries,
    find: Callable[[list[object]], tuple[int, int] | None] = spelling.find_variants,
) -> None:
    """Raise if two entries are probably one, spelt in two ways."""
    pair = None if entries.declared else find(entries.distinct)
    if pair:
        raise ValueError(
            f"{entries.name} has {entries.first(pair[0])} and {entries.first(pair[1])}, which "
            "differ only in spelling or type; write them alike, or if they are different, "
            f"{entries.how_to_declare}"
        )


def _refuse_stray_text(entries: Entries) -> None:
    """Raise at text that is probably no label."""

    def refuse(test: Callable[[object], bool], problem: str) -> None:
        place = entries.find(test)
        if place is not None:
            mend = problem.format(quote(entries.distinct[place]))
            raise ValueError(
                f"{entries.name} has {entries.first(place)}, {mend}, or if it is a label, "
                f"{entries.how_to_declare}"
            )

    signs = {"-"} if "+" in entries.distinct else set()  # the results of a test
    refuse(
        lambda item: spelling.suggests_missing(item) and item not in signs,
        "which often means a missing value; if it does, give missing=[{}]",
    )
    refuse(
        spelling.is_number_with_comma,
        "a number with a comma; read the file with its decimal and thousands marks",
    )
    numeric = entries.spread(
        (spelling.as_number(item) is not None for item in entries.distinct), False
    )
    if 2 * numeric.sum() > (entries.places >= 0).sum():
        refuse(
            lambda item: spelling.as_number(item) is None,
            "among numbers; correct it, give missing=[{}]",
        )


def _as_symbols(entries: Entries) -> Array:
    numbers = np.array([spelling.as_number(item) for item in entries.distinct], object)
    if (wrong := find_not_whole(numbers)) is not None:
        place = entries.places[np.argmax(entries.spread(wrong, False))]
        raise ValueError(
            f"{entries.name} has {entries.first(place)}, but a symbol is a whole number from 0 up; "
            f"if it means a missing value, give missing=[{quote(entries.distinct[place])}], or to "
            f"take the numbers as labels, {entries.how_to_declare}"
        )
    return entries.spread(map(int, numbers), -1)


def holds_numbers(present: list[object], met: list[object]) -> bool:
    """Whether all that is `present` is numbers, or would be if a reader had not made it text.

    Readers do that to a column in which they have `met` a blank, a word or a padded number.
    """
    if all(map(spelling.is_number, present)):
        return True
    if any(spelling.as_number(item) is None for item in present):
        return False
    texts = (item for item in met if isinstance(item, str))
    return any(spelling.as_number(text) is None or text != text.strip() for text in texts)


def as_labels(items: Iterable[object]) -> Labels:
    """What a model's file cannot keep, such as the intervals of pandas.cut, goes by its text."""
    plain = (item.item() if isinstance(item, np.generic) else item for item in items)
    return read_labels(item if type(item) in (bool, int, float) else str(item) for item in plain)


def read_symbols(given: Entries, missing: object) -> tuple[Array, Labels | None]:
    """Each entry's symbol, -1 if it is missing; and the labels, unless they are plain numbers."""
    entries = without_missing(given, missing)
    if not entries.declared:
        entries = entries.occurring()
    if not entries.distinct:
        return entries.places, None
    if not entries.declared:
        if all(isinstance(item, bool | np.bool_) for item in entries.distinct):
            return entries.spread(map(int, entries.distinct), -1), (False, True)
        if holds_numbers(entries.distinct, [*given.distinct, *read_missing(missing)]):
            refuse_variants(entries, spelling.find_equal_numbers)
            return _as_symbols(entries), None
        _refuse_stray_text(entries)
        refuse_variants(entries)
    return entries.places, as_labels(entries.distinct)
