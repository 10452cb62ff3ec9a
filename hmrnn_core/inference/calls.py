"""Run a model's parameters on sequences, minding sets of symbols and impossible sequences."""

from bisect import bisect_left
from typing import NamedTuple, Self

import numpy as np

from hmrnn_core.data.batch import MISSING_CODE, Batch, Codes
from hmrnn_core.data.sequences import Sequences, check_symbols
from hmrnn_core.engine.devices import CPU
from hmrnn_core.engine.inputs import EmissionTable, Inputs, SharedChain, Symbols
from hmrnn_core.engine.protocol import Call, Counts, Engine, Outputs
from hmrnn_core.results import Array, PerStep, cut


class ImpossibleSequenceError(ValueError):
    """A sequence has probability 0, and so no posterior."""


class Parameters(NamedTuple):
    """A categorical model's probabilities in float64, as the CPU's engine takes them."""

    chain: SharedChain
    table: EmissionTable
    dtype: str  # the precision that is asked for

    @classmethod
    def of(
        cls, initial: Array, transition: Array, emission: Array, dtype: str, lasting: bool = False
    ) -> Self:
        chain = SharedChain(initial, transition, logs=False)
        return cls(chain, EmissionTable(emission, logs=False, lasting=lasting), dtype)

    def symbols_of(self, data: Sequences) -> Symbols:
        """`data`, which must have the model's symbols. Each of its sets gets a further column."""
        table = self.table
        if data.sets or data.n_symbols > table.matrix.shape[1]:
            check_symbols(data, table.matrix.shape[1])
        if data.sets:
            table = EmissionTable(data.sets.extend(table.matrix), logs=False)
        return Symbols(table, data.codes)


def log(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def by_step(columns: Array, codes: Array) -> Array:
    """The column of each step's symbol, as a row; zeros where it is missing."""
    rows = np.ascontiguousarray(columns.T.take(codes - 1, axis=0))
    rows[codes == MISSING_CODE] = 0
    return rows


def find_failing_step(inputs: Inputs, length: int) -> int:
    """The step at which the first sequence of `inputs` fails, by bisection."""

    def fails(n_steps: int) -> bool:
        return not CPU.run("certify", inputs, Batch(np.array([n_steps]), None)).finite

    return bisect_left(range(1, length), True, key=fails)


def _refuse_impossible(parameters: Parameters, data: Sequences, impossible: Array) -> None:
    if not impossible.any():
        return
    n = int(np.argmax(impossible))
    codes = Codes(data.codes.flat[data.batch.offsets[n] :])
    inputs = Inputs(
        parameters.chain, Symbols(parameters.symbols_of(data).table, codes), parameters.dtype
    )
    step = find_failing_step(inputs, int(data.batch.lengths[n]))
    raise ImpossibleSequenceError(
        f"the observations are impossible at sequence {n}, step {step}: no state that can be "
        "reached there can emit them; correct the data, or give that event a probability above 0"
    )


def infer(call: Call, parameters: Parameters, data: Sequences, predicted: bool = False) -> Outputs:
    """Any call but "counts". An impossible sequence raises, unless the call is "score"."""
    inputs = Inputs(parameters.chain, parameters.symbols_of(data), parameters.dtype)
    outputs = CPU.run(call, inputs, data.batch, predicted=predicted)
    if not outputs.finite and call != "score":
        _refuse_impossible(parameters, data, ~np.isfinite(outputs.scores))
    return outputs


def count(parameters: Parameters, data: Sequences) -> tuple[Array, Counts]:
    """Each sequence's score, and the weighted counts. An impossible one raises."""
    symbols = parameters.symbols_of(data)
    inputs = Inputs(parameters.chain, symbols, parameters.dtype)
    scores, finite, counts, _, _ = CPU.run("counts", inputs, data.batch, data.raw_weights)
    if not finite:
        impossible = ~np.isfinite(scores)
        if data.raw_weights is not None:  # a sequence of weight 0 was never seen
            impossible &= data.raw_weights != 0
        _refuse_impossible(parameters, data, impossible)
    return scores, _folded(counts, symbols, data) if data.sets else counts


def count_on(
    engine: Engine, parameters: Parameters, data: Sequences, weights: object
) -> tuple[Array, Counts]:
    """As `count`, on any device, and without raising. The `weights` are on that device already."""
    symbols = parameters.symbols_of(data)
    chain = parameters.chain
    chain = SharedChain(engine.asarray(chain.initial), engine.asarray(chain.transition), logs=False)
    table = EmissionTable(engine.asarray(symbols.table.matrix), logs=False)
    inputs = Inputs(chain, Symbols(table, data.codes), parameters.dtype)
    outputs = engine.run("counts", inputs, data.batch, weights)
    counts = Counts._make(map(engine.to_numpy, outputs.counts))
    return engine.to_numpy(outputs.scores), _folded(counts, symbols, data)


def _folded(counts: Counts, symbols: Symbols, data: Sequences) -> Counts:
    """With the counts of any sets shared out among their symbols."""
    if not data.sets:
        return counts
    return counts._replace(emission=data.sets.fold(counts.emission, symbols.table.matrix))


def per_step(call: Call, parameters: Parameters, data: Sequences) -> tuple[Array, PerStep]:
    """The scores of `call` and its results, in the model's dtype."""
    outputs = infer(call, parameters, data)
    lengths = data.batch.lengths
    width = data.batch.width
    if call == "pairs":
        lengths = np.maximum(lengths - 1, 0)
        width = width and width - 1
    return outputs.scores.astype(parameters.dtype, copy=False), cut(outputs.steps, lengths, width)
