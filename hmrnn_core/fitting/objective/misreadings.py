"""Refuse data that could be fitted as it stands, but was probably meant another way."""

import numpy as np

from hmrnn_core.data.sequences import Sequences, describe_place
from hmrnn_core.fitting.objective.preparation import steps_of

# A model has a column for each number up to the largest symbol. Past so many columns,
WIDEST_SPARSE_NUMBERING = 10**6
# at most so many of them may be gaps for each symbol that occurs.
MOST_GAPS = 100


def refuse_stray_code(data: Sequences) -> None:
    """Raise if the largest symbol is so far out that the model would be little but gaps."""
    if data.n_symbols <= WIDEST_SPARSE_NUMBERING:
        return
    codes = steps_of(data)
    n_distinct = np.count_nonzero(np.unique(codes))
    if data.n_symbols > MOST_GAPS * n_distinct:
        place = describe_place(data, int(codes.argmax()))
        raise ValueError(
            f"observations has {data.n_symbols - 1} at {place}, but "
            f"only {n_distinct} different symbols, and a model has a column for each number up to "
            f"the largest. If it is no observation, read the data with "
            f"missing=[{data.n_symbols - 1}]; otherwise renumber the symbols from 0, or give them "
            "as text or categories"
        )


def explain_lack_of_transitions(n_rows: int | None) -> str:
    """The error for data whose sequences all have one step.

    `n_rows` is their number if they were given as a plain list, which may be a column.
    """
    cause = "no sequence has more than one step, so there are no transitions to fit"
    if n_rows:
        return (
            f"{cause}. The data could be one sequence of {n_rows} steps, written as a column, or "
            f"{n_rows} sequences of one step; pass lengths=[{n_rows}] for the first, or "
            f"lengths=[1] * {n_rows} for the second"
        )
    return (
        f"{cause}. If the steps belong to longer sequences, give their lengths to Sequences, or "
        "for a table an id that names the subject and not the visit. If sequences of one step are "
        "meant, rule out moves with zeros={'transition': ~numpy.eye(n_states, dtype=bool)}"
    )
