"""What a run, the climb from one start, keeps between passes."""

import numpy as np

from hmrnn_core.kernels.jit import inline

# A run's status. A stalled one waits for a pass that only the exact redo can make.
RUNNING, STALLED, CONVERGED, EXHAUSTED, DROPPED, IMPOSSIBLE = range(6)

RUN = np.dtype(
    [
        ("status", np.int64),
        ("passes", np.int64),
        ("updates", np.int64),  # -1 until the start has been scored
        ("objective", np.float64),  # log-likelihood plus log prior, at `POINT`
        ("pace", np.float64),  # a running mean of the gain in a pass
        ("plain", np.int64),  # whether `TRIAL` is Baum-Welch's update of `POINT`
        ("step", np.float64),  # otherwise it is this far along `DIRECTION`,
        ("slope", np.float64),  # in which the objective rises at this rate
        ("reach", np.float64),  # how far to try first
        ("failures", np.int64),  # trials since the last update
        ("pairs", np.int64),  # curvature pairs seen since the memory was last cleared
        ("revived", np.float64),  # the objective when entries near 0 were last raised
        ("holds", np.int64),  # whether it keeps an entry where it started, between 0 and 1:
        ("held", np.int64),  # this one,
        ("held_row", np.int64),  # which is in this distribution
        ("held_slope", np.float64),  # the objective's derivative by that entry, at `POINT`
    ]
)

RULES = np.dtype(
    [
        ("n_states", np.int64),
        ("n_symbols", np.int64),
        ("plain_updates", np.int64),  # Baum-Welch's, before the first quasi-Newton step
        ("max_iter", np.int64),
        ("tol", np.float64),
        ("relative_tol", np.float64),
        ("parameter_tol", np.float64),
        ("has_prior", np.int64),
    ]
)

# A run's vectors. Baum-Welch needs only the first two.
POINT = 0  # the best model so far
TRIAL = 1  # the model to score next
ROOT = 2  # signed square roots of `POINT`
TRIAL_ROOT = 3
PULL = 4  # the step from `ROOT` to the roots of Baum-Welch's update
METRIC = 5  # 4 times the row's count, so that the gradient by `ROOT` is METRIC * PULL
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
