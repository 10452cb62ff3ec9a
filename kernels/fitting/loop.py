"""Advance runs pass after pass on one thread of the CPU, a lane's worth of them at a time."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.cpu import encoding, launch
from hmrnn_core.kernels.cpu.compile import aligned
from hmrnn_core.kernels.fitting.runs import RUNNING, STALLED, TRIAL
from hmrnn_core.kernels.fitting.sets import extend_emission, fold_counts
from hmrnn_core.kernels.fitting.update import advance
from hmrnn_core.kernels.jit import compiled, inline


@inline
def _parts(model: Any, k: int) -> tuple[Any, Any, Any]:
    return model[:k], model[k : k + k * k].reshape(k, k), model[k + k * k :].reshape(k, -1)


@inline
def _choose(runs: Any, own: Any, until: int, cursor: int, chosen: Any) -> tuple[int, int]:
    """Take turns among the runs that are due a pass. Returns how many, and whose turn is next."""
    count = 0
    for _ in range(own.size):
        run = runs[own[cursor]]
        if run.status == RUNNING and run.passes < until:
            chosen[count] = own[cursor]
            count += 1
        cursor = cursor + 1 if cursor + 1 < own.size else 0
        if count == chosen.size:
            break
    return count, cursor


@inline
def _total(scores: Any, weights: Any, lane: int, n_models: int) -> float:
    """The weighted sum of a model's scores, compensated so that small gains show."""
    total = error = 0.0
    for n in range(lane, scores.size, n_models):
        term = scores[n] * weights[n]
        after = total + term
        added = after - total
        total, error = after, error + (total - (after - added)) + (term - added)
    return total + error if total > -np.inf else total


@compiled
def take_pass(
    runs: Any, rules: Any, terms: Any, vectors: Any, history: Any, r: int, score: float, counts: Any
) -> None:
    """`advance` run r."""
    spare = np.empty(vectors.shape[1])
    advance(runs[r], rules[0], terms, vectors[r], history[r], score, counts, spare)


@compiled
def climb(
    runs: Any,
    rules: Any,
    terms: Any,
    vectors: Any,
    history: Any,
    own: Any,
    limits: tuple[int, int],
    template: Any,
    memory: Any,
    form: tuple[int, ...],
    codes: int,
    weights: Any,
    scale: float,
    entries: Any,
) -> None:
    """Advance the `own` runs until each has made `limits[0]` passes, or for `limits[1]` sweeps.

    The rest describes the sweep: see `launch.run`. `form` is that of `encoding.encode`, then the
    tables' columns and elements, and the number of models in a sweep. `weights` times `scale` are
    the weights, repeated for each model. `entries` are the sets of symbols.
    """
    k, (n_columns, size, n_models) = rules[0].n_states, form[3:]
    tables, scores = aligned(size * n_models, np.float64), np.zeros(weights.size)
    tables[:] = 0.0
    single = aligned(size, np.float64) if n_models > 1 else tables
    frame = launch.fill(template, memory, tables.ctypes.data, codes, weights.ctypes.data, scores)
    counts, spare = np.empty(vectors.shape[2]), np.empty(vectors.shape[1])
    initial, transition, emission = _parts(counts, k)
    extended = np.empty((n_models, k, n_columns if len(entries) else 0))
    by_column = np.empty((k, n_columns)) if len(entries) else emission
    chosen, cursor, encoder = np.empty(n_models, np.int64), 0, frame.copy()
    for _ in range(limits[1]):
        count, cursor = _choose(runs, own, limits[0], cursor, chosen)
        if not count:
            break
        for lane in range(count):
            start, moves, symbols = _parts(vectors[chosen[lane], TRIAL], k)
            if len(entries):
                extend_emission(symbols, entries, extended[lane])
                symbols = extended[lane]
            encoding.encode(encoder, single, (start, moves, symbols), form, 0, 1)
            for i in range(size if n_models > 1 else 0):
                tables[i * n_models + lane] = single[i]
        launch.run_tasks(frame, 0)
        for lane in range(count):
            r, score = chosen[lane], scale * _total(scores, weights, lane, n_models)
            if score != score:
                runs[r].status = STALLED
                continue
            counts[:] = 0.0
            by_column[:] = 0.0
            launch.add_counts(
                memory[lane::n_models], template[launch.ROW_SIZE], initial, transition, by_column
            )
            if len(entries):
                fold_counts(by_column, extended[lane], entries, emission)
            for i in range(counts.size):
                counts[i] *= scale
            advance(runs[r], rules[0], terms, vectors[r], history[r], score, counts, spare)
