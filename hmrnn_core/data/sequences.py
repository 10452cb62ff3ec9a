"""Observations, checked and packed once."""

import copy
from typing import Any, Self

import numpy as np

from hmrnn_core.data import observations as reading
from hmrnn_core.data.batch import Batch, Codes, Weights
from hmrnn_core.data.masks import SymbolSets, read_masks
from hmrnn_core.data.steps import Step, as_argument
from hmrnn_core.data.tables import frames
from hmrnn_core.data.tables.table import Table
from hmrnn_core.data.text import words
from hmrnn_core.data.values import Labels, read_labels, read_weights
from hmrnn_core.kernels.cpu.coding import code_symbols
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array, PerStep, read_only_copy


def _read_observations(
    observations: Any, lengths: Any, labels: Labels | None, missing: Any
) -> tuple[reading.Rows, Labels | None]:
    """The symbols, and their labels if the observations were text."""
    if missing is None:
        try:
            return reading.read_rows(observations, lengths), None
        except TypeError:  # looking for text first would take longer than reading numbers does
            if not words.holds_text(observations):
                raise
    return words.read_words(observations, lengths, labels, missing)


class Sequences:
    """Sequences of symbols 0..C-1, ready for any number of calls.

    `observations` is one sequence, a list of sequences, or an (N, T) array whose rows are padded
    past their `lengths`. A vector or column with `lengths` is read as sequences end to end. -1,
    NaN, None and the values listed in `missing` are missing observations. `weights` are
    frequencies, one for each sequence; they enter counts and fits only.

    `labels` names the symbols 0..C-1, so that a model whose labels are in another order still
    reads them rightly. Observations that are text are matched to `labels` by name; without
    `labels`, the texts that occur become them.

    The data is copied, so later changes to the arguments have no effect.
    """

    def __init__(
        self,
        observations: Any,
        lengths: Any = None,
        weights: Any = None,
        *,
        labels: Any = None,
        missing: Any = None,
    ) -> None:
        labels = None if labels is None else read_labels(labels)
        rows, found = _read_observations(observations, lengths, labels, missing)
        self._pack(rows, weights, found if labels is None else labels)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        id: Any = None,  # noqa: A002
        time: Any = None,
        value: Any,
        step: Any = None,
        weight: Any = None,
        missing: Any = None,
    ) -> Self:
        """A sequence for each subject of a pandas or polars table with a row for each visit.

        `id`, `time`, `value` and `weight` name columns. `id` may list several, or be left out for
        one sequence. Sequences are sorted by id, as `ids` lists them. Each starts at its subject's
        earliest time; without `time`, a subject's rows are its steps, in order.

        `step` is the time from a step to the next: a number, a timedelta, "month", "quarter" or
        "year". A step without a row is a missed visit. Without `step`, all visits must be equally
        far apart.

        Whole numbers are symbols as they stand. Strings, categories and booleans become `labels`.
        Nulls, blanks and the values listed in `missing` are missing observations.
        """
        return cls._of_table(
            frames.read_long(
                frame, ids=id, time=time, value=value, step=step, weight=weight, missing=missing
            )
        )

    @classmethod
    def from_wide(
        cls,
        frame: Any,
        *,
        columns: Any,
        id: Any = None,  # noqa: A002
        step: Any = None,
        weight: Any = None,
        missing: Any = None,
    ) -> Self:
        """A sequence for each row of a table, in the rows' order, whose steps are `columns`.

        `step` is the time between the waves, for a model to remember. The rest is as in
        `from_frame`.
        """
        return cls._of_table(
            frames.read_wide(
                frame, waves=columns, ids=id, step=step, weight=weight, missing=missing
            )
        )

    @classmethod
    def from_masks(cls, masks: Any, lengths: Any = None, weights: Any = None) -> Self:
        """Sequences from the paper's (N, T, C) masks of 0 and 1.

        One 1 is an observation, several mean "one of these symbols", and all ones is missing.
        """
        symbols, lengths, sets = read_masks(masks, lengths)
        data = cls(symbols, lengths, weights)
        data._sets, data._n_symbols = sets, sets.n_symbols
        return data

    @classmethod
    def _of_rows(cls, rows: reading.Rows, weights: Any, labels: Labels | None) -> Self:
        data = cls.__new__(cls)
        data._pack(rows, weights, labels)
        return data

    @classmethod
    def _of_table(cls, read: frames.Reading) -> Self:
        data = cls._of_rows(read.rows, read.weights, read.labels)
        data._table = read.table
        if read.table.step is not None:
            data._step_argument = as_argument(read.table.step)
        return data

    @classmethod
    def _of_padded(cls, padded: Array, batch: Batch) -> Self:
        """The rows of an (N, T) array, whose lengths are already checked."""
        return cls._of_rows(reading.padded_rows(padded, batch), None, None)

    @classmethod
    def _of_names_or_numbers(cls, observations: Any, lengths: Any, labels: Labels | None) -> Self:
        """Text, matched to `labels`; or numbers, which are left without labels."""
        rows, found = _read_observations(observations, lengths, labels, None)
        return cls._of_rows(rows, None, found)

    def _pack(self, rows: reading.Rows, weights: Any, labels: Labels | None) -> None:
        self._batch = batch = rows.batch
        self._sets: SymbolSets | None = None
        self._labels = labels
        self._table: Table | None = None
        self._step_argument: str | None = None
        self._recodings: dict[Labels, Sequences] = {}
        self._weights = None if weights is None else read_weights(weights, batch.lengths)
        self._weighting = None if self._weights is None else Weights(self._weights)
        codes, self._n_symbols, valid = code_symbols(rows.values, rows.starts, batch.offsets)
        self._codes = Codes(codes)
        if not valid:
            n, t = batch.locate(int(np.argmax(codes < 0)))
            raise ValueError(
                f"observations has {rows.value_at(n, t)} at sequence {n}, step {t}; a "
                "symbol is a whole number from 0 up, and -1, NaN or None is a missing observation"
            )
        if labels is not None:
            self._check_symbols(len(labels), "labels")
            self._n_symbols = len(labels)

    def _recoded(self, codes: Array, labels: Labels) -> Self:
        """The same sequences, with other `codes` that stand for `labels`."""
        other = copy.copy(self)
        other._codes, other._recodings = Codes(codes), {}
        other._labels, other._n_symbols = labels, len(labels)
        return other

    def _place(self, at: int) -> str:
        """Words for where the code at `at` came from."""
        n, t = self._batch.locate(at)
        if self._table is None:
            return f"sequence {n}, step {t}"
        return self._table.describe(at, n)

    def _check_symbols(self, n_symbols: int, holder: str = "emission") -> None:
        """Raise unless a model of `n_symbols` can read these sequences."""
        if self._sets:
            if self._n_symbols != n_symbols:
                raise ValueError(
                    f"masks has {self._n_symbols} symbols, but emission has {n_symbols}"
                )
        elif self._n_symbols > n_symbols:
            at = int(np.argmax(self._codes.flat > n_symbols))
            raise ValueError(
                f"observations has {self._codes.flat[at] - 1} at {self._place(at)}, but {holder} "
                f"has only the symbols 0 to {n_symbols - 1}; recode it, or add symbols"
            )

    def _tabled(self) -> Table:
        if self._table is None:
            raise ValueError(
                "these sequences have no rows; make them with Sequences.from_frame or from_wide"
            )
        return self._table

    def to_rows(self, result: PerStep) -> Array:
        """A per-step result as one array, whose row i belongs to row i of the table."""
        return self._tabled().to_rows(result, self._batch)

    def from_rows(self, column: Any) -> list[Array]:
        """Numbers for each row of the table, as per-step floats: NaN at a step without a row."""
        return self._tabled().from_rows(column, self._batch)

    # Other data shares the batch, so callers get copies: made once, as loops index them.

    @lazy_property
    def _public_ids(self) -> Array | None:
        return None if self._table is None else read_only_copy(self._table.subjects.ids)

    @lazy_property
    def _public_lengths(self) -> Array:
        return read_only_copy(self._batch.lengths)

    @lazy_property
    def _public_weights(self) -> Array | None:
        return None if self._weights is None else read_only_copy(self._weights)

    @property
    def ids(self) -> Array | None:
        """Each sequence's id, if they came from a table: 0, 1, 2... if that had no id column."""
        return self._public_ids

    @property
    def labels(self) -> Labels | None:
        """What the symbols 0..C-1 stand for, if they have names."""
        return self._labels

    @property
    def step(self) -> Step | None:
        """The time from a step to the next, if they came from a table that gave or showed it."""
        return None if self._table is None else self._table.step

    @property
    def lengths(self) -> Array:
        """Steps in each sequence."""
        return self._public_lengths

    @property
    def weights(self) -> Array | None:
        """The weights that were given."""
        return self._public_weights

    @property
    def n_symbols(self) -> int:
        """The fewest symbols that a model of these sequences can have."""
        return self._n_symbols

    def __len__(self) -> int:
        return self._batch.size

    def __repr__(self) -> str:
        return f"<Sequences: {len(self)} with {self._batch.n_steps} steps in all>"


def as_sequences(data: Any, lengths: Any) -> Sequences:
    """`data` itself, or raw observations packed."""
    if not isinstance(data, Sequences):
        return Sequences(data, lengths)
    if lengths is not None:
        raise ValueError("a Sequences has its own lengths; leave the lengths argument out")
    return data
