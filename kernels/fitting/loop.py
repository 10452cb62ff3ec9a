"""Advance runs pass after pass on one thread of the CPU, a lane's worth of them at a time."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.cpu import encoding, launch
from hmrnn_core.kernels.cpu.calling import as_pointers
from hmrnn_core.kernels.cpu.compile import aligned
from hmrnn_core.kernels.cpu.memory import advance as onward
from hmrnn_core.kernels.fitting.runs import RUNNING, STALLED, TRIAL
from hmrnn_core.kernels.fitting.sets import extend_emission, fold_counts
from hmrnn_core.kernels.fitting.update import advance
from hmrnn_core.kernels.jit import compiled, compiled_by_types, inline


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


@compiled_by_types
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
    the weights, repeated for each model. `entries` are the sets of symbols, or None.
    """
    k, (n_columns, size, n_models) = rules[0].n_states, form[3:]
    tables, scores = aligned(size * n_models, np.float64), np.zeros(weights.size)
    for i in range(tables.size):
        tables[i] = 0.0
    single = aligned(size, np.float64) if n_models > 1 else tables
    frame = launch.fill(template, memory, tables.ctypes.data, codes, weights.ctypes.data, scores)
    counts, spare = np.empty(vectors.shape[2]), np.empty(vectors.shape[1])
    chosen, cursor, encoder = np.empty(n_models, np.int64), 0, np.empty(frame.size, np.int64)
    (partial, initial), chain = as_pointers((memory, counts)), k + k * k
    moves, emission = onward(initial, k), onward(initial, chain)
    if entries is not None:
        extended, by_column = np.empty((n_models, k, n_columns)), np.empty((k, n_columns))
        emission = as_pointers((by_column,))[0]
    for _ in range(limits[1]):
        count, cursor = _choose(runs, own, limits[0], cursor, chosen)
        if not count:
            break
        for lane in range(count):
            trial = vectors[chosen[lane], TRIAL]
            start = np.int64(trial.ctypes.data)
            symbols = start + 8 * chain
            if entries is not None:
                extend_emission(trial[chain:].reshape(k, -1), entries, extended[lane])
                symbols = np.int64(extended[lane].ctypes.data)
            places = np.int64(single.ctypes.data), start, start + 8 * k, symbols
            encoding.encode(encoder, places, (k, n_columns), form, 0, 1)
            for i in range(size if n_models > 1 else 0):
                tables[i * n_models + lane] = single[i]
        launch.run_tasks(frame, 0)
        for lane in range(count):
            r, score = chosen[lane], scale * _total(scores, weights, lane, n_models)
            if score != score:
                runs[r].status = STALLED
                continue
            for i in range(chain):
                counts[i] = 0.0
            for i in range(k * n_columns):
                emission[i] = 0.0
            row, out = template[launch.ROW_SIZE], (initial, moves, emission)
            launch.add_counts(onward(partial, lane), n_models, row, (k, n_columns, k), out)
            if entries is not None:
                fold_counts(by_column, extended[lane], entries, counts[chain:].reshape(k, -1))
            for i in range(counts.size):
                counts[i] *= scale
            advance(runs[r], rules[0], terms, vectors[r], history[r], score, counts, spare)
