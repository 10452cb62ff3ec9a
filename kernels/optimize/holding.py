"""Keep one entry of a run where it started, while the rest of its row share what is left.

Such a run ends on that entry's profile likelihood.
"""

from hmrnn_core.kernels.jit import reordering
from hmrnn_core.kernels.optimize.runs import POINT, TRIAL, Rules, Run, row_span
from hmrnn_core.kernels.signatures import FloatMatrix, FloatVector


@reordering
def restore(run: Run, rules: Rules, vectors: FloatMatrix) -> float:
    """Put the held entry of the trial back, and scale the rest of its row to what they had.

    Returns what the rest had in the trial, as a multiple of that.
    """
    start, stop = row_span(rules.n_states, rules.n_symbols, run.held_row)
    left = 0.0  # summed, since 1 minus an entry near 1 has few digits
    taken = 0.0
    for i in range(start, stop):
        if i != run.held:
            left += vectors[POINT, i]
            taken += vectors[TRIAL, i]
    for i in range(start, stop):
        if i != run.held and taken > 0.0:
            vectors[TRIAL, i] = vectors[TRIAL, i] / taken * left
        else:
            vectors[TRIAL, i] = vectors[POINT, i]
    return taken / left


@reordering
def constrain_update(run: Run, rules: Rules, vectors: FloatMatrix, totals: FloatVector) -> None:
    """Turn Baum-Welch's update, in `TRIAL`, into the best one that leaves the held entry alone.

    `totals` has, for each entry, the count of its row. The held row's become the count of the rest
    over their probability, which is what scales the gradient by their roots.
    """
    by_held = totals[run.held] * vectors[TRIAL, run.held] / vectors[POINT, run.held]
    by_rest = totals[run.held] * restore(run, rules, vectors)
    run.held_slope = by_held - by_rest
    start, stop = row_span(rules.n_states, rules.n_symbols, run.held_row)
    for i in range(start, stop):
        totals[i] = by_rest
