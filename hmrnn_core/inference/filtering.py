"""What is built on filtered states: continuing from them, forecasts, and draws of whole paths.

The fast filter's probabilities are right to an absolute 2 ** -80. That is not enough when later
data picks out a state that had next to no weight, so a sequence in which anything rests on less
than `FAINT` is swept again in the extended arithmetic, which reports logarithms.

A `start` is the (N, K) logs of each sequence's first state, or None for the model's own.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from hmrnn_core.cpu import engine, strategy
from hmrnn_core.cpu.engine import WholePlan
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.data.batch import Batch, Codes, check_fits
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.inference.calls import ImpossibleSequenceError, infer, per_step, with_sets
from hmrnn_core.kernels import sampling
from hmrnn_core.kernels.job import MISSING_CODE, Arithmetic, Arrays, Call
from hmrnn_core.plan import Kind, Model, Request
from hmrnn_core.results import Array, Forecast, PerStep, cut

FAINT = 2.0**-32  # a probability above this has 48 bits right


def log(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def by_step(columns: Array, codes: Array, missing: float) -> Array:
    """The column of each step's symbol, as a row."""
    rows = np.ascontiguousarray(columns.T[codes - 1])
    rows[codes == MISSING_CODE] = missing
    return rows


def _in_float64(given: Parameters) -> Parameters:
    if given.model.dtype == "float64":
        return given
    return Parameters(given.initial, given.transition, given.emission, "float64", False)


class _Task(NamedTuple):
    """What a float64 sweep of some sequences reads."""

    model: Model
    shared: Parameters | None
    batch: Batch
    codes: Codes | None
    arrays: Arrays

    def sweep(self, call: Call, results: Array, exactly: Array | None = None) -> Array:
        """Fill `results` and return the scores: fast for all sequences, or `exactly` for some."""
        batch, scores = self.batch, np.zeros(self.batch.size)
        arithmetic: Arithmetic = strategy.FIRST_TRY if exactly is None else "extended"
        workers = strategy.count_threads(batch.n_steps, self.model.n_states)
        kind = Kind(call, arithmetic, self.model, workers)
        # Neither a bound on the error nor a logarithm crosses the seams of chunks.
        plan = WholePlan.of(batch, kind) if exactly is None else WholePlan(batch, kind, exactly)
        arrays = self.arrays._replace(results=results)
        for part in plan.parts:
            part(Request(self.shared, self.codes, scores, engine.NO_COUNTS, None, arrays))
        return scores


def _prepare(given: Parameters, data: Sequences, start: Array | None) -> _Task:
    batch, k, given = data.batch, given.model.n_states, with_sets(given, data)
    if start is None:
        shared = _in_float64(given)
        return _Task(shared.model, shared, batch, data.codes, Arrays())
    # Only a varying chain has a start for each sequence, and it reads log-densities.
    check_fits(16 * k * batch.count_room("filter")[0], "the result")
    codes = data.codes.flat[: batch.n_steps]
    if batch.width is not None and batch.n_steps < batch.size * batch.width:
        padded = np.zeros((batch.size, batch.width), np.int32)
        padded[np.arange(batch.width) < batch.lengths[:, None]] = codes
        codes = padded.ravel()
    arrays = Arrays(
        log(by_step(given.emission, codes, 1.0)), initial=start, moves=log(given.transition)
    )
    return _Task(Model("float64", k, 0, "by_sequence"), None, batch, None, arrays)


def filter_from(
    given: Parameters, data: Sequences, start: Array | None, predicted: bool = False
) -> tuple[Array, PerStep]:
    """As `inference.per_step`."""
    if start is None:
        return per_step("filter", given, data, predicted)
    task, batch, dtype = _prepare(given, data, start), data.batch, given.model.dtype
    states = np.zeros(task.arrays.density.shape)
    arrays = task.arrays._replace(results=states, predictions=states, filtered_only=1 - predicted)
    scores, _, possible = engine.run("filter", task.model, batch, None, None, arrays)
    if not possible:
        n = int(np.argmin(np.isfinite(scores)))
        alive = cut(states, batch.lengths, batch.width)[n].sum(axis=1) > 0
        raise ImpossibleSequenceError(
            f"the observations are impossible at sequence {n}, step {np.argmin(alive)}, after the "
            "earlier ones; correct the data, or give that event a probability above 0"
        )
    states = states.astype(dtype, copy=False)
    return scores.astype(dtype, copy=False), cut(states, batch.lengths, batch.width)


def log_next(
    given: Parameters, data: Sequences, start: Array | None, faint: float = FAINT
) -> Array:
    """The (N, K) logs of the state after each sequence's last. Any below `faint` is redone."""
    task, k, moves = _prepare(given, data, start), given.model.n_states, given.transition
    last = np.full((len(data), k), -np.inf)
    scores = task.sweep("last", last)
    if (scores == -np.inf).any():  # these raise
        infer("certify", given, data) if start is None else filter_from(given, data, start)
    doubtful = ~np.isfinite(scores)
    last[doubtful] = -np.inf
    ahead, reachable = np.exp(last) @ moves, (last > -np.inf).astype(np.float64) @ moves > 0
    again = np.flatnonzero(doubtful | (reachable & (ahead < faint)).any(axis=1))
    logs = log(ahead)
    if again.size:
        task.sweep("last", last, again)
        logs[again] = reduce(np.logaddexp, (last[again, i, None] + log(moves[i]) for i in range(k)))
    empty = data.batch.lengths == 0
    logs[empty] = log(given.initial) if start is None else start[empty]
    return logs


def forecast(given: Parameters, data: Sequences, start: Array | None, n_steps: int) -> Forecast:
    dtype, k, n_symbols, *_ = given.model
    n_bytes = 12 * max(len(data), 1) * n_steps * (k + n_symbols)
    check_fits(n_bytes, f"a forecast with n_steps={n_steps}", "ask for fewer steps or sequences")
    states, state = np.empty((len(data), n_steps, k)), np.exp(log_next(given, data, start, 0.0))
    for t in range(n_steps if len(data) else 0):
        states[:, t] = state = state / state.sum(axis=1, keepdims=True)
        state = state @ given.transition
    symbols = (states.reshape(-1, k) @ given.emission).reshape(len(data), n_steps, n_symbols)
    symbols /= symbols.sum(axis=2, keepdims=True)
    return Forecast(states.astype(dtype, copy=False), symbols.astype(dtype, copy=False))


def sample_paths(
    given: Parameters, data: Sequences, n_paths: int, rng: np.random.Generator
) -> PerStep:
    """Filter forward and draw backward."""
    batch, k = data.batch, given.model.n_states
    room = batch.room("filter")
    size = int(room.sum())
    n_bytes = 8 * max(size, 1) * (k + 2 * n_paths)
    check_fits(n_bytes, f"a draw with n_paths={n_paths}", "ask for fewer paths or sequences")
    filtered = np.empty((size, k))
    infer("filter", _in_float64(given), data, Arrays.filling(filtered))
    spans = np.column_stack([room.cumsum() - room, batch.lengths])
    moves = np.ones((k + 1, k))
    moves[:k] = given.transition.T
    uniforms, paths = rng.random((size, n_paths)), np.full((size, n_paths), -1)
    least = sampling.sample_backward(filtered, moves, False, spans, uniforms, paths)
    again = np.flatnonzero(least < FAINT)
    if again.size:  # with the same uniforms: fresh ones would bias the draws against rare paths
        _prepare(given, data, None).sweep("logs", filtered, again)
        sampling.sample_backward(filtered, log(moves), True, spans[again], uniforms, paths)
    return cut(paths, batch.lengths, batch.width)
