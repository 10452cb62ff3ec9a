"""The types of arguments that users may give in several forms."""

import datetime as dt
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

# Numbers or text: one sequence, a padded array, or a list of sequences of any lengths.
Observations = ArrayLike | Sequence[object]
Lengths = ArrayLike | None
LabelsLike = Iterable[object] | None
StepLike = float | str | dt.timedelta | np.timedelta64 | None
ColumnName = Hashable
ColumnNames = ColumnName | list[ColumnName]
Seed = (
    int
    | np.integer
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)
