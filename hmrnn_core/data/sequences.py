"""Observations, checked and packed once."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data.contents import Contents, pack, read_observations
from hmrnn_core.data.forms import (
    ColumnName,
    ColumnNames,
    LabelsLike,
    Lengths,
    Observations,
    StepLike,
)
from hmrnn_core.data.masks import read_masks
from hmrnn_core.data.observations import read_rows
from hmrnn_core.data.steps import Step, as_argument
from hmrnn_core.data.tables import frames
from hmrnn_core.data.tables.table import Table
from hmrnn_core.data.values import Labels, read_labels
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array, PerStep, read_only_copy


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

    These attributes are for the library's own use. They are shared, and must not be changed:

    - `batch`: the sequences' lengths and offsets.
    - `codes`: each step's symbol plus 1, or 0 if it is missing, sequence after sequence.
    - `sets`: the codes that mean "one of these symbols", or None.
    - `table`: what is kept of the table that the sequences came from, or None.
    - `raw_weights`: the array of which `weights` is a copy.
    - `step_argument`: `step` as text, which `torch.compile` can compare.
    """

    def __init__(
        self,
        observations: Observations | Contents,
        lengths: Lengths = None,
        weights: ArrayLike | None = None,
        *,
        labels: LabelsLike = None,
        missing: object = None,
    ) -> None:
        if isinstance(observations, Contents):
            contents = observations
        else:
            names = None if labels is None else read_labels(labels)
            rows, found = read_observations(observations, lengths, names, missing)
            contents = pack(rows, weights, found if names is None else names)
        self.batch = contents.batch
        self.codes = contents.codes
        self.sets = contents.sets
        self.table = contents.table
        self.raw_weights = contents.weights
        self.step_argument = None if self.step is None else as_argument(self.step)
        self._labels = contents.labels
        self._n_symbols = contents.n_symbols
        if contents.labels is not None:
            check_symbols(self, len(contents.labels), "labels")
            self._n_symbols = len(contents.labels)

    @classmethod
    def from_frame(
        cls,
        frame: object,
        *,
        id: ColumnNames = None,  # noqa: A002
        time: ColumnName = None,
        value: ColumnName,
        step: StepLike = None,
        weight: ColumnName = None,
        missing: object = None,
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
        return cls(
            frames.read_long(
                frame, ids=id, time=time, value=value, step=step, weight=weight, missing=missing
            )
        )

    @classmethod
    def from_wide(
        cls,
        frame: object,
        *,
        columns: Iterable[ColumnName],
        id: ColumnNames = None,  # noqa: A002
        step: StepLike = None,
        weight: ColumnName = None,
        missing: object = None,
    ) -> Self:
        """A sequence for each row of a table, in the rows' order, whose steps are `columns`.

        `step` is the time between the waves, for a model to remember. The rest is as in
        `from_frame`.
        """
        return cls(
            frames.read_wide(
                frame, waves=columns, ids=id, step=step, weight=weight, missing=missing
            )
        )

    @classmethod
    def from_masks(
        cls, masks: ArrayLike, lengths: Lengths = None, weights: ArrayLike | None = None
    ) -> Self:
        """Sequences from the paper's (N, T, C) masks of 0 and 1.

        One 1 is an observation, several mean "one of these symbols", and all ones is missing.
        """
        symbols, lengths, sets = read_masks(masks, lengths)
        contents = pack(read_rows(symbols, lengths), weights)
        return cls(contents._replace(sets=sets, n_symbols=sets.n_symbols))

    def to_rows(self, result: PerStep) -> Array:
        """A per-step result as one array, whose row i belongs to row i of the table."""
        return table_of(self).to_rows(result, self.batch)

    def from_rows(self, column: ArrayLike) -> list[Array]:
        """Numbers for each row of the table, as per-step floats: NaN at a step without a row."""
        return table_of(self).from_rows(column, self.batch)

    # Other data shares the batch, so callers get copies: made once, as loops index them.

    @lazy_property
    def _public_ids(self) -> Array | None:
        return None if self.table is None else read_only_copy(self.table.subjects.ids)

    @lazy_property
    def _public_lengths(self) -> Array:
        return read_only_copy(self.batch.lengths)

    @lazy_property
    def _public_weights(self) -> Array | None:
        return None if self.raw_weights is None else read_only_copy(self.raw_weights)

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
        return None if self.table is None else self.table.step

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
        return self.batch.size

    def __repr__(self) -> str:
        return f"<Sequences: {len(self)} with {self.batch.n_steps} steps in all>"


Data = Sequences | Observations  # what the calls take


def as_sequences(data: Data, lengths: Lengths) -> Sequences:
    """`data` itself, or raw observations packed."""
    if not isinstance(data, Sequences):
        return Sequences(data, lengths)
    if lengths is not None:
        raise ValueError("a Sequences has its own lengths; leave the lengths argument out")
    return data


def contents_of(data: Sequences) -> Contents:
    """What `data` holds, from which to make sequences that differ in some respect."""
    return Contents(
        batch=data.batch,
        codes=data.codes,
        n_symbols=data.n_symbols,
        labels=data.labels,
        weights=data.raw_weights,
        sets=data.sets,
        table=data.table,
    )


def table_of(data: Sequences) -> Table:
    """`data.table`, or an error if there is none."""
    if data.table is None:
        raise ValueError(
            "these sequences have no rows; make them with Sequences.from_frame or from_wide"
        )
    return data.table


def describe_place(data: Sequences, at: int) -> str:
    """Words for where the code at `at` came from."""
    n, t = data.batch.locate(at)
    if data.table is None:
        return f"sequence {n}, step {t}"
    return data.table.describe(at, n)


def check_symbols(data: Sequences, n_symbols: int, holder: str = "emission") -> None:
    """Raise unless a model of `n_symbols` can read `data`."""
    if data.sets:
        if data.n_symbols != n_symbols:
            raise ValueError(f"masks has {data.n_symbols} symbols, but emission has {n_symbols}")
    elif data.n_symbols > n_symbols:
        at = int(np.argmax(data.codes.flat > n_symbols))
        raise ValueError(
            f"observations has {data.codes.flat[at] - 1} at {describe_place(data, at)}, but "
            f"{holder} has only the symbols 0 to {n_symbols - 1}; recode it, or add symbols"
        )
