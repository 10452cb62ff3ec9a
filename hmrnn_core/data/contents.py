"""Turn observations into what a `Sequences` holds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data.batch import Batch, Codes, code_symbols
from hmrnn_core.data.forms import Lengths, Observations
from hmrnn_core.data.masks import SymbolSets
from hmrnn_core.data.observations import Rows, read_rows
from hmrnn_core.data.tables.table import Table
from hmrnn_core.data.text import words
from hmrnn_core.data.values import Labels, read_weights
from hmrnn_core.results import Array


class Contents(NamedTuple):
    """Sequences that are already checked. `Sequences(contents)` takes them without a copy."""

    batch: Batch
    codes: Codes
    n_symbols: int
    labels: Labels | None = None
    weights: Array | None = None
    sets: SymbolSets | None = None
    table: Table | None = None


def read_observations(
    observations: Observations, lengths: Lengths, labels: Labels | None, missing: object
) -> tuple[Rows, Labels | None]:
    """The symbols, and their labels if the observations were text."""
    if missing is None:
        try:
            return read_rows(observations, lengths), None
        except TypeError:  # looking for text first would take longer than reading numbers does
            if not words.holds_text(observations):
                raise
    return words.read_words(observations, lengths, labels, missing)


def pack(
    rows: Rows,
    weights: ArrayLike | None = None,
    labels: Labels | None = None,
    table: Table | None = None,
) -> Contents:
    """Check the weights and the symbols, and turn the symbols into codes."""
    batch = rows.batch
    frequencies = None if weights is None else read_weights(weights, batch.lengths)
    codes, n_symbols, valid = code_symbols(rows.values, rows.starts, batch.offsets)
    if not valid:
        n, t = batch.locate(int(np.argmax(codes < 0)))
        raise ValueError(
            f"observations has {rows.values[rows.starts[n] + t]} at sequence {n}, step {t}; a "
            "symbol is a whole number from 0 up, and -1, NaN or None is a missing observation"
        )
    return Contents(batch, Codes(codes), n_symbols, labels, frequencies, table=table)
