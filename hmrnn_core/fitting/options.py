"""Check the options of a fit."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from hmrnn_core.distributions import first_entry
from hmrnn_core.observations import as_numbers
from hmrnn_core.results import Array

PARTS = ("initial", "transition", "emission")


def check_tolerance(value: Any, name: str) -> float:
    """`value` as a float; 0, which stops nothing, for None."""
    if value is not None and not (isinstance(value, Real) and float(value) >= 0):
        raise ValueError(f"{name} is {value!r}; use a number, 0 or more")
    return float(value or 0)


def read_parts(names: Any, argument: str) -> list[str]:
    """One name of a part, or several."""
    if not isinstance(names, Iterable):
        raise TypeError(f"{argument} is {names!r}; give names from {PARTS}")
    parts = [names] if isinstance(names, str) else list(names)
    for part in parts:
        if part not in PARTS:
            raise ValueError(f"{argument} has {part!r}; use names from {PARTS}")
    return parts


def read_frozen(frozen: Any) -> list[str]:
    if isinstance(frozen, Mapping):  # its values would be ignored
        raise TypeError(f"frozen is a dict; give names from {PARTS}")
    return [] if frozen is None else read_parts(frozen, "frozen")


def read_zeros(zeros: Any, found: dict[str, Array]) -> dict[str, Array]:
    """Add `zeros`, a mask for some of the parts, to the masks `found`."""
    if zeros is None:
        return found
    if not isinstance(zeros, Mapping):
        raise TypeError(f"zeros is a {type(zeros).__name__}; give a dict: {{'transition': mask}}")
    for part in read_parts(zeros, "zeros"):
        name, mask = f"zeros[{part!r}]", np.asarray(zeros[part])
        if mask.dtype != bool:
            raise TypeError(f"{name} has dtype {mask.dtype}; give booleans, True at each zero")
        if mask.shape != found[part].shape:
            raise ValueError(f"{name} has shape {mask.shape}; give {found[part].shape}")
        found[part] |= mask
        empty = found[part].all(-1)
        if empty.any():
            where = f"row {np.argmax(empty)}" if empty.ndim else "it"
            raise ValueError(f"{name} makes all of {where} 0; leave at least one entry free")
    return found


def read_pseudocounts(given: Any, prior: dict[str, Array]) -> None:
    """Fill in `prior` from one number, or from a number or an array for some of the parts."""
    if not isinstance(given, Mapping):
        if np.ndim(given):
            raise TypeError("pseudocounts is an array; give a dict: {'transition': counts}")
        given = dict.fromkeys(PARTS, given)
    for part in read_parts(given, "pseudocounts"):
        name, shape = f"pseudocounts[{part!r}]", prior[part].shape
        counts = as_numbers(given[part], name)
        if counts.shape not in ((), shape[-1:], shape):
            raise ValueError(f"{name} has shape {counts.shape}; give a number, a row or {shape}")
        prior[part][...] = counts
        wrong = ~((prior[part] >= 0) & (prior[part] < np.inf))
        if wrong.any():
            raise ValueError(
                f"{first_entry(name, prior[part], wrong)}; use a finite number, 0 or more"
            )
