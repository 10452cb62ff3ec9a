"""Turn the data into what a fit sweeps: known states as symbols, repeats as weights."""

from collections.abc import Sized
from typing import Any

import numpy as np

from hmrnn_core.data.batch import SPARE_CODES, Batch, Codes
from hmrnn_core.data.contents import Contents
from hmrnn_core.data.masks import SymbolSets
from hmrnn_core.data.observations import read_rows
from hmrnn_core.data.sequences import Data, Sequences
from hmrnn_core.data.values import as_numbers
from hmrnn_core.kernels.batching.repeats import pool_weights
from hmrnn_core.results import Array


def steps_of(data: Sequences) -> Array:
    """The codes, sequence after sequence."""
    codes: Array = data.codes.flat[: data.batch.n_steps]
    return codes


def packed(
    batch: Batch, codes: Array, weights: Array | None, n_symbols: int, sets: SymbolSets | None
) -> Sequences:
    """Sequences of codes that need no checking."""
    flat = np.pad(codes.astype(np.int32, copy=False), (0, SPARE_CODES))
    return Sequences(Contents(batch, Codes(flat), n_symbols, weights=weights, sets=sets))


def _is_blank(entry: object) -> bool:
    """Whether it is a single value that means "not known"."""
    if isinstance(entry, Sized):
        return False
    state = as_numbers(entry, "known_states")
    return bool(np.isnan(state) or state == -1)


def _without_blank_sequences(known: Any, data: Sequences) -> Any:
    """`known`, in which a sequence that is given as just None, NaN or -1 is written out."""
    listed = isinstance(known, list | tuple) or np.ndim(known) == 1
    if not listed or len(known) != len(data):
        return known
    given = [entry for entry in known if not _is_blank(entry)]
    if len(given) == len(data) or not all(isinstance(entry, Sized) for entry in given):
        return known
    width = data.batch.padded_width
    padded = bool(given) and all(len(entry) == width for entry in given)
    return [
        np.full(width if padded else length, -1) if _is_blank(entry) else entry
        for entry, length in zip(known, data.lengths, strict=True)
    ]


def _lay_out(known: Any, data: Sequences) -> Sequences:
    """`known` as sequences. Only padding as wide as that of the observations is cut off."""
    if isinstance(known, Sequences):
        if known.labels:
            raise ValueError("it has labels; number the states from 0")
        return known
    known = _without_blank_sequences(known, data)
    if isinstance(known, np.ndarray) and known.shape[1:] == (1,):
        known = known[:, 0]
    given = read_rows(known, None).batch
    batch = data.batch
    if given.width is not None and np.ndim(known) == 1:  # one vector
        if data.ids is not None:
            return Sequences(data.from_rows(known))
        if given.width == batch.n_steps:
            return Sequences(known, data.lengths)
    padded = given.size == len(data) and (given.lengths == batch.padded_width).all()
    return Sequences(known, data.lengths if padded else None)


def read_states(known: Data, data: Sequences, n_states: int) -> Array:
    """Each step's known state plus 1, or 0."""
    try:
        states = _lay_out(known, data)
    except TypeError as error:
        raise TypeError(
            f"known_states must hold states numbered 0 to {n_states - 1}, laid out as observations "
            "are or as a column of their table; map any names to those numbers"
        ) from error
    except ValueError as error:
        raise ValueError(f"known_states is laid out as observations are, but {error}") from None
    if len(states) != len(data):
        raise ValueError(
            f"known_states has {len(states)} sequences and {states.batch.n_steps} steps, but the "
            f"data has {len(data)} and {data.batch.n_steps}; use -1 where the state is not known"
        )
    if (wrong := states.lengths != data.lengths).any():
        n = int(np.argmax(wrong))
        raise ValueError(
            f"known_states has {states.lengths[n]} steps in sequence {n}, which has "
            f"{data.lengths[n]}; use -1 where the state is not known"
        )
    codes = steps_of(states)
    if states.n_symbols > n_states:
        at = int(np.argmax(codes > n_states))
        n, t = data.batch.locate(at)
        raise ValueError(
            f"known_states has {codes[at] - 1} at sequence {n}, step {t}; use a state from 0 to "
            f"{n_states - 1}, or -1 where it is not known"
        )
    return codes


def with_known_states(
    data: Sequences, states: Array | None, n_states: int, n_symbols: int
) -> Sequences:
    """`data` in which a symbol seen in a known state is a set that only this state emits.

    `states` is from `read_states`, or None if none is known.
    """
    if states is None:
        return data
    codes = steps_of(data).astype(np.int64)
    labelled = states > 0
    old = data.sets or SymbolSets(n_symbols, 0, *np.zeros((3, 0), np.int64))
    keys, which = np.unique(codes[labelled] * n_states + states[labelled] - 1, return_inverse=True)
    codes[labelled] = 1 + n_symbols + old.n_sets + which
    symbols = keys // n_states - 1
    only = keys % n_states
    # A new set has its symbol as its member, or the members of the set that this stands for.
    firsts, stops = (np.searchsorted(old.owners, symbols - n_symbols + i) for i in (0, 1))
    sizes = np.maximum(stops - firsts, 1)
    owners = np.repeat(np.arange(keys.size), sizes)
    members = symbols[owners]
    inherited = members >= n_symbols
    places = np.arange(owners.size) + (firsts - sizes.cumsum() + sizes)[owners]
    members[inherited] = old.members[places[inherited]]
    columns = zip(old[2:], (old.n_sets + owners, members, only[owners]), strict=True)
    sets = SymbolSets(n_symbols, old.n_sets + keys.size, *map(np.concatenate, columns))
    return packed(data.batch, codes, data.raw_weights, n_symbols, sets)


def reweighted(data: Sequences, weights: Array) -> Sequences:
    """`data` under `weights`, without the sequences whose weight is 0."""
    kept = weights > 0
    lengths = data.batch.lengths
    codes = steps_of(data)[np.repeat(kept, lengths)]
    return packed(Batch(lengths[kept], None), codes, weights[kept], data.n_symbols, data.sets)


def without_repeats(data: Sequences) -> Sequences:
    """`data` with one of each sequence, weighted by all its copies, and none of weight 0."""
    batch = data.batch
    weights = np.ones(batch.size) if data.raw_weights is None else data.raw_weights.copy()
    pool_weights(data.codes.flat, batch.offsets, weights)
    return data if weights.all() else reweighted(data, weights)
