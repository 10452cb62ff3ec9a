"""Runs of whole sequences, packed for the engine. Subclasses know a kind of emission."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.cpu import engine
from hmrnn_core.cpu.engine import CountArrays
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.data.batch import Batch, batch_of
from hmrnn_core.inference.calls import ImpossibleSequenceError, find_failing_step
from hmrnn_core.kernels.job import Arrays, Call
from hmrnn_core.results import Array

Stats = dict[str, Any]  # hmmlearn's sufficient statistics
Outcome = tuple[Array, CountArrays, bool]  # as `engine.run` returns it

# Steps times states in a part, so that many sequences need no more scratch than a few: 32 MiB each
# for log-densities and posteriors. A longer sequence is a part by itself.
PART_ENTRIES = 2**22
FEW_SEQUENCES = 32
FEW_STEPS = 4096
# Of equally good paths hmmlearn takes the one that ends in the first state, and on the way back the
# last. The kernel always takes the first. So it gets the states in reverse, and at a sequence's
# last step a handicap of this much for each state's number, which is at the level of rounding.
TIE_BREAK = 2.0**-43
AS_GIVEN = slice(None)
REVERSED = slice(None, None, -1)


def chain_of(model: BaseHMM, emission: Array | None = None, order: slice = AS_GIVEN) -> Parameters:
    """The model's chain with its states in `order`; for log-densities, if without `emission`."""
    k = model.n_components
    initial = np.ascontiguousarray(parameter(model, "startprob_", (k,))[order])
    transition = np.ascontiguousarray(parameter(model, "transmat_", (k, k))[order, order])
    emission = np.empty((k, 0)) if emission is None else emission
    return Parameters(initial, transition, emission, "float64", False)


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


@lru_cache(maxsize=1024)
def _keep_alive(_: Batch) -> None:
    """A batch that someone holds keeps its plans, which cost more to make than a short sweep.

    Programs that score one sequence at a time meet far more lengths than `batch_of` remembers.
    """


class Part(ABC):
    """The rows `X` of some sequences. `origin` is the caller's number for the first of each."""

    def __init__(self, model: BaseHMM, X: Array, lengths: Array, origin: tuple[int, int]) -> None:
        self.batch = batch_of(lengths, None)
        self.origin = origin
        if lengths.size <= FEW_SEQUENCES and self.batch.n_steps <= FEW_STEPS:
            _keep_alive(self.batch)
        self.pack(model, X)

    @abstractmethod
    def pack(self, model: BaseHMM, X: Array) -> None:
        """Keep `X` in the form that the other methods read."""

    @abstractmethod
    def log_density(self, model: BaseHMM, order: slice = AS_GIVEN) -> Array:
        """A new C-contiguous (steps, K) array, with the states in `order`."""

    @abstractmethod
    def count_emissions(self, model: BaseHMM, stats: Stats) -> tuple[Array, CountArrays]:
        """Add the emissions' statistics to `stats`; return the scores and the chain's counts."""

    def run(self, call: Call, model: BaseHMM, results: Array | None) -> Outcome:
        arrays = Arrays(self.log_density(model), results)
        return engine.run(call, chain_of(model), self.batch, None, None, arrays)

    def score(self, model: BaseHMM) -> float:
        scores, _, finite = self.run("score", model, None)
        if not finite:
            self._refuse(model, scores, np.isnan(scores))
        return float(scores.sum())

    def infer(self, call: Call, model: BaseHMM) -> tuple[Array, CountArrays, Array]:
        """The scores, counts and posteriors that "smooth" or "counts" finds."""
        posteriors = np.empty((self.batch.n_steps, model.n_components))
        return *self.possible(model, self.run(call, model, posteriors)), posteriors

    def smooth(self, model: BaseHMM) -> tuple[float, Array]:
        scores, _, posteriors = self.infer("smooth", model)
        return float(scores.sum()), posteriors

    def viterbi(self, model: BaseHMM) -> tuple[float, Array]:
        k = model.n_components
        batch = self.batch
        density = self.log_density(model, REVERSED)
        path = np.empty(batch.n_steps, np.int64)
        ends = batch.offsets[1:][batch.lengths > 0] - 1
        density[ends] -= TIE_BREAK * np.arange(k - 1, -1, -1)
        chain = chain_of(model, order=REVERSED)
        arrays = Arrays(density, path)
        # Chunks would settle the ties at their seams in an order of their own.
        outcome = engine.run("viterbi", chain, batch, None, None, arrays, planner=engine.WholePlan)
        scores, _ = self.possible(model, outcome)
        np.subtract(k - 1, path, out=path)
        return float(scores.sum() + TIE_BREAK * path[ends].sum()), path

    def count(self, model: BaseHMM, stats: Stats) -> float:
        """The E-step: add to `stats`, and return the log-likelihood."""
        scores, (starts, moves, _) = self.count_emissions(model, stats)
        stats["nobs"] += int(np.count_nonzero(self.batch.lengths))
        if "s" in model.params:
            stats["start"] += starts
        if "t" in model.params:
            stats["trans"] += moves
        return float(scores.sum())

    def possible(self, model: BaseHMM, outcome: Outcome) -> tuple[Array, CountArrays]:
        """The scores and counts, if every sequence has a posterior."""
        scores, counts, finite = outcome
        if not finite:
            self._refuse(model, scores, ~np.isfinite(scores))
        return scores, counts

    def _refuse(self, model: BaseHMM, scores: Array, failed: Array) -> None:
        """Raise for the first sequence that `failed`, if any did."""
        if not failed.any():
            return
        n = int(failed.argmax())
        chain = chain_of(model)
        start, stop = self.batch.offsets[n : n + 2]
        density = self.log_density(model)[start:stop]
        good = find_failing_step(
            len(density),
            lambda prefix: engine.run("certify", chain, prefix, None, None, Arrays(density))[2],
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
