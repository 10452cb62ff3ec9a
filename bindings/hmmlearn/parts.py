"""Runs of whole sequences, packed for the engine. Subclasses know a kind of emission."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.data.batch import Batch
from hmrnn_core.engine.devices import CPU
from hmrnn_core.engine.inputs import Densities, Inputs, SharedChain, Symbols
from hmrnn_core.engine.protocol import Call, Outputs
from hmrnn_core.inference.calls import ImpossibleSequenceError, find_failing_step
from hmrnn_core.results import Array

Stats = dict[str, Any]  # hmmlearn's sufficient statistics

# Steps times states in a part, so that many sequences need no more scratch than a few: 32 MiB each
# for log-densities and posteriors. A longer sequence is a part by itself.
PART_ENTRIES = 2**22
# Of equally good paths hmmlearn takes the one that ends in the first state, and on the way back the
# last. The kernel always takes the first. So it gets the states in reverse, and at a sequence's
# last step a handicap of this much for each state's number, which is at the level of rounding.
TIE_BREAK = 2.0**-43
AS_GIVEN = slice(None)
REVERSED = slice(None, None, -1)


def chain_of(model: BaseHMM, order: slice = AS_GIVEN) -> SharedChain:
    """The model's chain with its states in `order`."""
    k = model.n_components
    initial = np.ascontiguousarray(parameter(model, "startprob_", (k,))[order])
    transition = np.ascontiguousarray(parameter(model, "transmat_", (k, k))[order, order])
    return SharedChain(initial, transition, logs=False)


def cut(lengths: Array, n_states: int) -> Iterator[tuple[slice, slice]]:
    """Each part's sequences, and its rows of X."""
    stops = lengths.cumsum()
    room = PART_ENTRIES // n_states
    first = row = 0
    while row < stops[-1]:
        reach = max(row + room, stops[stops.searchsorted(row, "right")])
        last = int(stops.searchsorted(reach, "right"))
        yield slice(first, last), slice(row, int(stops[last - 1]))
        first = last
        row = int(stops[last - 1])


class Part(ABC):
    """The rows `X` of some sequences. `origin` is the caller's number for the first of each."""

    def __init__(self, model: BaseHMM, X: Array, lengths: Array, origin: tuple[int, int]) -> None:
        self.batch = Batch(lengths, None)
        self.origin = origin
        self.pack(model, X)

    @abstractmethod
    def pack(self, model: BaseHMM, X: Array) -> None:
        """Keep `X` in the form that the other methods read."""

    @abstractmethod
    def log_density(self, model: BaseHMM, order: slice = AS_GIVEN) -> Array:
        """A new C-contiguous (steps, K) array, with the states in `order`."""

    @abstractmethod
    def count_emissions(self, model: BaseHMM, stats: Stats) -> Outputs:
        """Sweep for the counts, and add the emissions' statistics to `stats`."""

    def emissions(self, model: BaseHMM) -> Symbols | Densities:
        return Densities(self.log_density(model))

    def _run(self, call: Call, model: BaseHMM) -> Outputs:
        return CPU.run(call, Inputs(chain_of(model), self.emissions(model), "float64"), self.batch)

    def score(self, model: BaseHMM) -> float:
        outputs = self._run("score", model)
        if not outputs.finite:
            self._refuse(model, outputs.scores, np.isnan(outputs.scores))
        return float(outputs.scores.sum())

    def infer(self, call: Call, model: BaseHMM) -> Outputs:
        """Raises unless every sequence has a posterior."""
        return self._if_possible(model, self._run(call, model))

    def smooth(self, model: BaseHMM) -> tuple[float, Array]:
        outputs = self.infer("smooth", model)
        return float(outputs.scores.sum()), outputs.steps

    def viterbi(self, model: BaseHMM) -> tuple[float, Array]:
        k = model.n_components
        batch = self.batch
        density = self.log_density(model, REVERSED)
        ends = batch.offsets[1:][batch.lengths > 0] - 1
        density[ends] -= TIE_BREAK * np.arange(k - 1, -1, -1)
        inputs = Inputs(chain_of(model, REVERSED), Densities(density), "float64")
        # Chunks would settle the ties at their boundaries in an order of their own.
        outputs = self._if_possible(model, CPU.run("viterbi", inputs, batch, chunks=False))
        path = np.subtract(k - 1, outputs.steps, out=outputs.steps)
        return float(outputs.scores.sum() + TIE_BREAK * path[ends].sum()), path

    def count(self, model: BaseHMM, stats: Stats) -> float:
        """The E-step: add to `stats`, and return the log-likelihood."""
        outputs = self.count_emissions(model, stats)
        stats["nobs"] += self.batch.n_started
        if "s" in model.params:
            stats["start"] += outputs.counts.initial
        if "t" in model.params:
            stats["trans"] += outputs.counts.transition
        return float(outputs.scores.sum())

    def _if_possible(self, model: BaseHMM, outputs: Outputs) -> Outputs:
        if not outputs.finite:
            self._refuse(model, outputs.scores, ~np.isfinite(outputs.scores))
        return outputs

    def _refuse(self, model: BaseHMM, scores: Array, failed: Array) -> None:
        """Raise for the first sequence that `failed`, if any did."""
        if not failed.any():
            return
        n = int(failed.argmax())
        start, stop = self.batch.offsets[n : n + 2]
        density = self.log_density(model)[start:stop]
        good = find_failing_step(
            Inputs(chain_of(model), Densities(density), "float64"), len(density)
        )
        sequence = self.origin[0] + n
        row = self.origin[1] + start + good
        place = f"sequence {sequence}, step {good} (row {row} of X)"
        if np.isnan(scores[n]):
            raise ValueError(
                f"the log-densities at {place} are {density[good]}; none may be NaN, +inf or "
                "hugely positive, and some path must stay above -1e17; check the emission "
                "parameters"
            )
        raise ImpossibleSequenceError(
            f"X is impossible at {place}: no state that can be reached there can emit it; correct "
            "the data, or give that event a probability above 0"
        )
