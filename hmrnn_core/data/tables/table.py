"""What sequences keep of the table that they came from, to join results back to its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmrnn_core.data.batch import Batch, check_fits
from hmrnn_core.data.forms import ColumnName
from hmrnn_core.data.steps import Step
from hmrnn_core.data.tables.grid import Times
from hmrnn_core.data.tables.subjects import Subjects
from hmrnn_core.data.values import as_numbers
from hmrnn_core.results import Array, PerStep, cut


class Table(NamedTuple):
    subjects: Subjects
    # Each row's step, counting through all the sequences; -1 for an empty row. In a wide table, a
    # row has one for each of the `waves`.
    places: Array
    step: Step | None  # as given, or as found
    first_times: Times | None = None  # by sequence
    last_times: Times | None = None
    waves: tuple[ColumnName, ...] = ()

    def describe(self, at: int, n: int) -> str:
        """Words for the row of step `at`, which is in sequence n."""
        row, *wave = np.argwhere(self.places == at)[0]
        column = f", column {self.waves[wave[0]]!r}" if wave else ""
        subject = f" ({self.subjects.describe(n)})" if self.subjects.n_columns else ""
        return f"row {row}{column}{subject}"

    def to_rows(self, result: PerStep, batch: Batch) -> Array:
        filled = self.places >= 0
        found = _pick_steps(result, batch, self.places[filled])
        nothing = {"f": np.nan, "i": -1}.get(found.dtype.kind, 0)
        rows = np.full(self.places.shape + found.shape[1:], nothing, found.dtype)
        rows[filled] = found
        return rows

    def from_rows(self, column: ArrayLike, batch: Batch) -> list[Array]:
        values = as_numbers(column, "column")
        if values.shape[: self.places.ndim] != self.places.shape:
            waves = f" and {len(self.waves)} waves" if self.waves else ""
            raise ValueError(
                f"column has shape {values.shape}; give an entry for each of the table's "
                f"{len(self.places)} rows{waves}"
            )
        filled = self.places >= 0
        values = values[filled]
        check_fits(8 * batch.n_steps * values[:1].size, "the column")
        flat = np.full((batch.n_steps, *values.shape[1:]), np.nan)
        flat[self.places[filled]] = values
        return list(cut(flat, batch.lengths, None))


def _pick_steps(result: PerStep, batch: Batch, places: Array) -> Array:
    """The entries of a padded or listed `result` at `places`."""
    mend = "give a result that has an entry for each step of these sequences"
    if hasattr(result, "_fields"):
        raise TypeError(f"result has the fields {result._fields}; give one of them")
    if len(result) != batch.size:
        raise ValueError(f"result has {len(result)} sequences, not {batch.size}; {mend}")
    if not isinstance(result, list | tuple):
        padded = np.asarray(result)
        if padded.shape[1:2] != (batch.padded_width,):
            raise ValueError(f"result has shape {padded.shape}; {mend}")
        owners = np.searchsorted(batch.offsets, places, side="right") - 1
        return padded[owners, places - batch.offsets[owners]]
    wrong = np.fromiter(map(len, result), np.int64, batch.size) != batch.lengths
    if wrong.any():
        n = int(np.argmax(wrong))
        raise ValueError(
            f"result has {len(result[n])} steps in sequence {n}, not {batch.lengths[n]}; {mend}"
        )
    return np.concatenate(result)[places] if result else np.empty(0)
