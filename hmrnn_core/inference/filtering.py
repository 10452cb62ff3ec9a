"""What is built on filtered states: continuing from them, and forecasts.

The fast filter's probabilities are right to an absolute 2 ** -80. That is not enough when later
data picks out a state that had next to no weight, so a sequence in which anything rests on less
than `FAINT` is swept again in the extended semiring, which reports logarithms.

A `start` is the (N, K) logs of each sequence's first state, or None for the model's own.
"""

from functools import reduce

import numpy as np

from hmrnn_core.data.batch import check_fits
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.engine.devices import CPU
from hmrnn_core.engine.inputs import IndexedChain, Inputs, SharedChain
from hmrnn_core.inference.calls import ImpossibleSequenceError, Parameters, infer, log
from hmrnn_core.results import Array, Forecast, PerStep, cut

FAINT = 2.0**-32  # a probability above this has 48 bits right


def inputs_from(given: Parameters, data: Sequences, start: Array | None) -> Inputs:
    """For a sweep in float64."""
    chain: SharedChain | IndexedChain = given.chain
    if start is not None:
        matrices = log(given.chain.transition)[None]
        index = np.zeros(len(data), np.int64)
        chain = IndexedChain(start, matrices, index, steady=True, exclusive=False)
    return Inputs(chain, given.symbols_of(data), "float64")


def filter_from(
    given: Parameters, data: Sequences, start: Array | None, predicted: bool = False
) -> tuple[Array, PerStep]:
    """The scores and the filtered states, or else the `predicted` ones, in the model's dtype."""
    batch = data.batch
    if start is None:
        outputs = infer("filter", given, data, predicted)
    else:
        outputs = CPU.run("filter", inputs_from(given, data, start), batch, predicted=predicted)
    if not outputs.finite:
        n = int(np.argmin(np.isfinite(outputs.scores)))
        alive = cut(outputs.steps, batch.lengths, batch.width)[n].sum(axis=1) > 0
        raise ImpossibleSequenceError(
            f"the observations are impossible at sequence {n}, step {np.argmin(alive)}, after the "
            "earlier ones; correct the data, or give that event a probability above 0"
        )
    states = (outputs.predicted if predicted else outputs.steps).astype(given.dtype, copy=False)
    return outputs.scores.astype(given.dtype, copy=False), cut(states, batch.lengths, batch.width)


def log_next(
    given: Parameters, data: Sequences, start: Array | None, faint: float = FAINT
) -> Array:
    """The (N, K) logs of the state after each sequence's last. Any below `faint` is redone."""
    inputs = inputs_from(given, data, start)
    transition = given.chain.transition
    k = len(transition)
    last = np.full((len(data), k), -np.inf)
    scores = CPU.sweep_once("last", inputs, data.batch, last)
    if (scores == -np.inf).any():  # these raise
        infer("certify", given, data) if start is None else filter_from(given, data, start)
    doubtful = ~np.isfinite(scores)
    last[doubtful] = -np.inf
    ahead = np.exp(last) @ transition
    reachable = (last > -np.inf).astype(np.float64) @ transition > 0
    again = np.flatnonzero(doubtful | (reachable & (ahead < faint)).any(axis=1))
    logs = log(ahead)
    if again.size:
        CPU.sweep_once("last", inputs, data.batch, last, exactly=again)
        terms = (last[again, i, None] + log(transition[i]) for i in range(k))
        logs[again] = reduce(np.logaddexp, terms)
    empty = data.batch.lengths == 0
    logs[empty] = log(given.chain.initial) if start is None else start[empty]
    return logs


def forecast(given: Parameters, data: Sequences, start: Array | None, n_steps: int) -> Forecast:
    emission = given.table.matrix
    k, n_symbols = emission.shape
    n_bytes = 12 * max(len(data), 1) * n_steps * (k + n_symbols)
    check_fits(n_bytes, f"a forecast with n_steps={n_steps}", "ask for fewer steps or sequences")
    states = np.empty((len(data), n_steps, k))
    state = np.exp(log_next(given, data, start, 0.0))
    for t in range(n_steps if len(data) else 0):
        states[:, t] = state = state / state.sum(axis=1, keepdims=True)
        state = state @ given.chain.transition
    symbols = (states.reshape(-1, k) @ emission).reshape(len(data), n_steps, n_symbols)
    symbols /= symbols.sum(axis=2, keepdims=True)
    return Forecast(states.astype(given.dtype, copy=False), symbols.astype(given.dtype, copy=False))
