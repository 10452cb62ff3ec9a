"""Check the options of a fit."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data import steps
from hmrnn_core.data.forms import Lengths, Seed
from hmrnn_core.data.sequences import Data
from hmrnn_core.data.text.entries import in_order
from hmrnn_core.data.values import Labels, as_numbers, check_count
from hmrnn_core.model.hmm import HMM
from hmrnn_core.model.parameters import first_entry
from hmrnn_core.results import Array

PARTS = ("initial", "transition", "emission")
MOST_RESTARTS = 10**6
LARGEST_PSEUDOCOUNT = 1e290  # so that the log prior, a sum over all entries, cannot overflow

Zeros = Mapping[str, ArrayLike] | None
Frozen = str | Iterable[str]
Pseudocounts = float | Mapping[str, ArrayLike] | None


class Options(TypedDict, total=False):
    """What `fit`, `compare` and a distributed fit all take. `fit` has the meanings and defaults."""

    n_states: int | None
    n_symbols: int | None
    start: HMM | None
    restarts: int | None
    zeros: Zeros
    frozen: Frozen
    pseudocounts: Pseudocounts
    known_states: Data | None
    max_iter: int
    tol: float | None
    relative_tol: float | None
    parameter_tol: float | None
    seed: Seed
    lengths: Lengths
    device: object


def check_tolerance(value: float | None, name: str) -> float:
    """`value` as a float; 0, which stops nothing, for None."""
    if value is not None and not (isinstance(value, Real) and float(value) >= 0):
        raise ValueError(f"{name} is {value!r}; use a number, 0 or more")
    return float(value or 0)


def read_parts(names: str | Iterable[str], argument: str) -> list[str]:
    """One name of a part, or several."""
    if not isinstance(names, Iterable):
        raise TypeError(f"{argument} is {names!r}; give names from {PARTS}")
    parts = [names] if isinstance(names, str) else list(names)
    for part in parts:
        if part not in PARTS:
            raise ValueError(f"{argument} has {part!r}; use names from {PARTS}")
    return parts


def read_frozen(frozen: Frozen | None) -> list[str]:
    if isinstance(frozen, Mapping):  # its values would be ignored
        raise TypeError(f"frozen is a dict; give names from {PARTS}")
    return [] if frozen is None else read_parts(frozen, "frozen")


def read_zeros(zeros: Zeros, found: dict[str, Array]) -> dict[str, Array]:
    """Add `zeros`, a mask for some of the parts, to the masks `found`."""
    if zeros is None:
        return found
    if not isinstance(zeros, Mapping):
        raise TypeError(f"zeros is a {type(zeros).__name__}; give a dict: {{'transition': mask}}")
    for part in read_parts(zeros, "zeros"):
        name = f"zeros[{part!r}]"
        mask = np.asarray(zeros[part])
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


def read_pseudocounts(given: float | Mapping[str, ArrayLike], prior: dict[str, Array]) -> None:
    """Fill in `prior` from one number, or from a number or an array for some of the parts."""
    if not isinstance(given, Mapping):
        if np.ndim(given):
            raise TypeError("pseudocounts is an array; give a dict: {'transition': counts}")
        given = dict.fromkeys(PARTS, given)
    for part in read_parts(given, "pseudocounts"):
        name = f"pseudocounts[{part!r}]"
        shape = prior[part].shape
        counts = as_numbers(given[part], name)
        if counts.shape not in ((), shape[-1:], shape):
            raise ValueError(f"{name} has shape {counts.shape}; give a number, a row or {shape}")
        prior[part][...] = counts
        wrong = ~((prior[part] >= 0) & (prior[part] <= LARGEST_PSEUDOCOUNT))
        if wrong.any():
            raise ValueError(
                f"{first_entry(name, prior[part], wrong)}; use a number from 0 to "
                f"{LARGEST_PSEUDOCOUNT}"
            )


def bears_on_emissions(option: Zeros | Pseudocounts) -> bool:
    """Whether an option that is given by part, or for all parts, covers the emissions."""
    return "emission" in option if isinstance(option, Mapping) else option is not None


def counts_by_symbol(pseudocounts: Pseudocounts) -> bool:
    """Whether `pseudocounts` gives each symbol a number of its own."""
    return isinstance(pseudocounts, Mapping) and np.ndim(pseudocounts.get("emission", 0)) > 0


def read_restarts(restarts: int | None) -> int | None:
    if restarts is None:
        return None
    count = check_count(restarts, "restarts", 1)
    if count > MOST_RESTARTS:
        raise ValueError(
            f"restarts is {count}, and each is a whole climb; use at most {MOST_RESTARTS}, or "
            "leave it out"
        )
    return count


def read_sizes(
    n_states: int | None, n_symbols: int | None, start: HMM | None
) -> tuple[int, int | None]:
    """The numbers of states and, unless it is left to the data, of symbols."""
    if start is None:
        if n_states is None:
            raise ValueError("give n_states, or a model as start")
        asked = None if n_symbols is None else check_count(n_symbols, "n_symbols", 1)
        return check_count(n_states, "n_states", 1), asked
    if not isinstance(start, HMM):
        raise TypeError(f"start is a {type(start).__name__}; give an HMM")
    for name, asked in (("n_states", n_states), ("n_symbols", n_symbols)):
        if asked not in (None, getattr(start, name)):
            raise ValueError(
                f"{name} is {asked}, but start has {getattr(start, name)}; leave it out"
            )
    return start.n_states, start.n_symbols


def unite_labels(
    shares: Sequence[Labels | None], sizes: Sequence[int], n_symbols: int | None
) -> Labels | None:
    """The labels of all the ranks' shares of the data, which have `sizes` symbols."""
    named = [labels for labels in shares if labels]
    if not named:
        return None
    for rank, (labels, size) in enumerate(zip(shares, sizes, strict=True)):
        if size and not labels:
            raise ValueError(
                f"the data has labels on rank {shares.index(named[0])}, but plain numbers on rank "
                f"{rank}; give the values one type on all ranks"
            )
    united = max(named, key=len)
    everything = set().union(*named)
    if len(everything) > len(united):
        united = tuple(in_order(everything))
    if n_symbols not in (None, len(united)):
        raise ValueError(
            f"n_symbols is {n_symbols}, but the data has {len(united)} labels; leave it out, and "
            "make a symbol that was never seen one of the column's categories"
        )
    return united


def unite_steps(shares: Sequence[steps.Step | None]) -> steps.Step | None:
    """The step of all the ranks' shares of the data, some of which may not show theirs."""
    known = [(rank, step) for rank, step in enumerate(shares) if step is not None]
    if not known:
        return None
    first_rank, first = known[0]
    for rank, step in known:
        if not steps.are_equal(step, first):
            raise ValueError(
                f"the step is {steps.show(first)} on rank {first_rank}, but {steps.show(step)} on "
                f"rank {rank}; read every rank's table with the same step="
            )
    return first
