"""Recognise what typing and exporting do to text: blanks, marks for missing, and variants."""

import datetime as dt
import re
import unicodedata
from collections.abc import Hashable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?\d{1,18}")  # as int64 holds
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(\.0*)?")
_COMMA_NUMBER = re.compile(r"[+-]?\d[\d.]*,\d[\d,.]*")
_MARK_FOR_MISSING = re.compile(
    r"""
    [.?\N{EN DASH}\N{EM DASH}-]+
    | (?i: n/?a | n\.a\.? | <na> | nan | null | missing )
    | None | \\N      # as Python and databases write a null; "none" is an ordinary answer
    | \.[a-z]         # Stata's
    | \#[A-Z/0]+[!?]  # a spreadsheet's errors
    | \#N/A
    """,
    re.VERBOSE,
)


def is_number(item: object) -> bool:
    return isinstance(item, Real | Decimal) and not isinstance(item, bool)


def tidy(text: str) -> str:
    """`text` in one Unicode form, with single spaces, and without padding or invisible marks."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text if text.isprintable() else "".join(filter(_is_visible, text))


def _is_visible(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf")


def is_blank(item: object) -> bool:
    return isinstance(item, str) and not tidy(item)


def as_number(item: object) -> Any:
    """`item` if it is a number, the number that it spells, or else None."""
    if not isinstance(item, str):
        return item if is_number(item) else None
    text = tidy(item).replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else None


def is_number_with_comma(item: object) -> bool:
    return isinstance(item, str) and bool(_COMMA_NUMBER.fullmatch(tidy(item)))


def suggests_missing(item: object) -> bool:
    return isinstance(item, str) and bool(_MARK_FOR_MISSING.fullmatch(tidy(item)))


def plain_form(item: object) -> Hashable:
    """What `item` shares with its variants: in case, spacing, a final period, or type."""
    if isinstance(item, tuple):
        return tuple(map(plain_form, item))
    if isinstance(item, dt.datetime):
        item = item.replace(tzinfo=None) - (item.utcoffset() or dt.timedelta())
    if isinstance(item, dt.date | np.datetime64):
        item = np.datetime_as_string(np.datetime64(item), unit="auto")
    text = tidy(str(item)).casefold().removesuffix(".")
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] + number[2] if number else text


def find_variants(items: Iterable[object]) -> tuple[int, int] | None:
    """The places of the first two distinct `items` that have the same plain form."""
    seen: dict[Hashable, int] = {}
    for place, item in enumerate(items):
        first = seen.setdefault(plain_form(item), place)
        if first != place:
            return first, place
    return None


def find_equal_numbers(items: Iterable[object]) -> tuple[int, int] | None:
    """The places of the first two texts that spell one number in two ways, such as 01 and 1."""
    seen: dict[object, tuple[int, str]] = {}
    for place, item in enumerate(items):
        if isinstance(item, str):
            first, text = seen.setdefault(as_number(item), (place, tidy(item)))
            if text != tidy(item):
                return first, place
    return None


def quote(item: object) -> str:
    """`item` for a message, so that text can be told from a number and its spaces show."""
    if isinstance(item, str):
        return repr(str(item))
    if isinstance(item, tuple):
        return f"({', '.join(map(quote, item))})"
    return f"{item:.15g}" if isinstance(item, float) else str(item)
