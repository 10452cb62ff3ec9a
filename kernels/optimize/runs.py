"""What a run, the optimisation from one start, keeps between passes."""

from typing import Annotated, NamedTuple, Protocol

import numpy as np

from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.signatures import Array, FloatCube, FloatMatrix, Memory

# A run's status. A stalled one waits for a pass that only the exact fallback can make.
RUNNING, STALLED, CONVERGED, EXHAUSTED, DROPPED, IMPOSSIBLE = range(6)


class Run(Protocol):
    """The fields of a run's record."""

    status: int
    passes: int
    updates: int  # -1 until the start has been scored
    objective: float  # log-likelihood plus log prior, at `POINT`
    pace: float  # a running mean of the gain in a pass
    plain: int  # whether `TRIAL` is Baum-Welch's update of `POINT`
    step: float  # otherwise it is this far along `DIRECTION`,
    slope: float  # in which the objective rises at this rate
    reach: float  # how far to try first
    failures: int  # trials since the last update
    pairs: int  # curvature pairs seen since the memory was last cleared
    revived: float  # the objective when entries near 0 were last raised
    holds: int  # whether it keeps an entry where it started, between 0 and 1:
    held: int  # this one,
    held_row: int  # which is in this distribution
    held_slope: float  # the objective's derivative by that entry, at `POINT`


class Rules(Protocol):
    """The fields of the record that all runs share."""

    n_states: int
    n_symbols: int
    plain_updates: int  # Baum-Welch's, before the first quasi-Newton step
    max_iter: int
    tol: float
    relative_tol: float
    parameter_tol: float
    has_prior: int


RUN = np.dtype(list(Run.__annotations__.items()))
RULES = np.dtype(list(Rules.__annotations__.items()))


class RunArrays(NamedTuple):
    """The state of all runs."""

    runs: Annotated[Array, Memory(RUN, 1)]
    rules: Annotated[Array, Memory(RULES, 1)]  # one record
    terms: FloatMatrix
    vectors: FloatCube  # by run
    history: FloatMatrix  # by run and update: the log-likelihood


# A run's vectors. Baum-Welch needs only the first two.
POINT = 0  # the best model so far
TRIAL = 1  # the model to score next
ROOT = 2  # signed square roots of `POINT`
TRIAL_ROOT = 3
EM_STEP = 4  # the step from `ROOT` to the roots of Baum-Welch's update
METRIC = 5  # 4 times the row's count, so that the gradient by `ROOT` is METRIC * EM_STEP
DIRECTION = 6
PAIRS = 7  # then a step and the fall in the gradient over it, for each remembered pair

# The rows of `terms`, which all runs share.
PRIOR = 0  # pseudo-counts
FREE = 1  # 1 where an entry may change


@inline
def row_span(k: int, n_symbols: int, row: int) -> tuple[int, int]:
    """Where one of the 2 K + 1 distributions starts and stops."""
    if row <= k:
        return row * k, (row + 1) * k
    start = k * (k + 1) + (row - k - 1) * n_symbols
    return start, start + n_symbols
