"""Turn a search's best run into the fit that a user gets."""

import numpy as np

from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.search.multistart import MultiStart
from hmrnn_core.fitting.task import Task
from hmrnn_core.model.hmm import HMM
from hmrnn_core.model.parameters import without_underflow
from hmrnn_core.results import Array


def _in_order(space: Space, model: Array, symbols: Array) -> Array:
    """The states by their mean symbol, then its spread, then how long they last."""
    _, transition, emission = space.parts(model)
    keys = np.array([transition.diagonal(), emission @ symbols**2, emission @ symbols])
    return space.reorder(model, np.lexsort(keys.round(3)))


def conclude(task: Task, multistart: MultiStart) -> Fit | None:
    """The best fit that the runs have found so far."""
    if (best := multistart.best()) is None:
        return None
    space = task.space
    found = best.model
    dtype = task.start.dtype if task.start else np.float64
    if not task.knows_states and space.is_symmetric():
        found = _in_order(space, found, task.symbols)
    if space.start is not None:  # a row that never changed is not even normalised
        changed = space.row_sums(1.0 * (found != space.first))
        found = np.where(changed + space.row_sums(space.start * space.zeros), found, space.start)
    if dtype != np.float64:
        found = without_underflow(found, dtype)
    initial, transition, emission = space.parts(found)
    if task.lumping:
        emission = task.lumping.widen(emission, dtype)
    model = HMM(initial, transition, emission, dtype=dtype, labels=task.labels, step=task.step)
    if dtype != np.float64 or (space.start is not None and (found != best.model).any()):
        best.history[-1] = task.problem.evaluate(found.astype(dtype).astype(np.float64))[0]
    return Fit(
        model,
        best.history,
        bool(best.converged),
        multistart.method,
        restarts=multistart.runs["objective"].copy(),
        n_best=multistart.count_best(),
        n_independent=multistart.count_independent(),
        n_passes=multistart.count_passes(),
        n_observations=task.data_summary.n_observations,
        _totals=task.data_summary.totals(task.symbols),
        _unit=task.data_summary.unit,
        _problem=task.whole,
    )
