"""Hold the engine to the oracle, on chains that pick among matrices by any index.

A check takes a `Subject` and a generator.
"""

import functools

import numpy as np

from hmrnn_core.data.batch import SPARE_CODES, Batch, Codes
from hmrnn_core.engine.devices import CPU
from hmrnn_core.engine.inputs import (
    Densities,
    EmissionTable,
    IndexedChain,
    Inputs,
    SharedChain,
    Symbols,
)
from hmrnn_core.kernels.config import ChainKind
from tests.fuzz import draw
from tests.fuzz.numpy_calls import assert_best_path
from tests.fuzz.oracle import Answers
from tests.support import contract

INDEXED = {
    "by_step": ChainKind(indexed=True),
    "by_step_exclusive": ChainKind(indexed=True, exclusive=True),
    "steady": ChainKind(indexed=True, steady=True),
    "steady_exclusive": ChainKind(indexed=True, steady=True, exclusive=True),
}
CHAINS = {"shared": ChainKind(), **INDEXED}


def _mild_rows(rng, shape, dtype):
    return rng.dirichlet(np.full(shape[-1], 3), shape[:-1]).astype(dtype)


class Subject:
    """Random inputs for the engine. Without `n_symbols`, the emissions are densities.

    A `mild` model stays far from the floor, so that no sequence needs the exact fallback.
    """

    def __init__(self, rng, kind, k, n_symbols, lengths, dtype, padded=False, mild=False):
        self.kind = kind
        self.dtype = np.dtype(dtype)
        self.batch = Batch(lengths, max(lengths) + 1 if padded else None)
        self.weights = rng.uniform(0.1, 3, len(lengths))
        self._mild = mild
        self._firsts = self.batch.room().cumsum() - self.batch.room()
        chain = self._draw_chain(rng, k)
        self.inputs = Inputs(chain, self._draw_emission(rng, k, n_symbols), self.dtype.name)

    def _steps(self, n):
        """The places of a sequence's steps in what is given or returned by step."""
        return self._firsts[n] + np.arange(self.batch.lengths[n])

    def _draw_index(self, rng):
        """The number of matrices, some of which may go unused, and the index."""
        size = self.batch.size if self.kind.steady else self.batch.count_room()[0]
        if not self.kind.exclusive:
            n_matrices = rng.integers(1, 5)
            return n_matrices, rng.integers(n_matrices, size=size)
        used = np.arange(size)
        if not self.kind.steady:
            used = np.concatenate([self._steps(n)[:-1] for n in range(self.batch.size)])
        n_matrices = max(used.size + draw.pick(rng, (0, 0, 2)), 1)
        index = np.zeros(size, np.int64)
        index[used] = rng.permutation(n_matrices)[: used.size]
        return n_matrices, index

    def _draw_chain(self, rng, k):
        n_starts = self.batch.size if self.kind.indexed else 1
        n_matrices, index = self._draw_index(rng) if self.kind.indexed else (1, None)
        if self._mild:
            initial = _mild_rows(rng, (n_starts, k), self.dtype)
            matrices = _mild_rows(rng, (n_matrices, k, k), self.dtype)
        else:
            initial = draw.initial(rng, (n_starts, k), self.dtype)
            matrices = draw.transition(rng, k, self.dtype, (n_matrices,))
        initial = draw.log(initial).astype(self.dtype)
        matrices = draw.log(matrices).astype(self.dtype)
        if not self.kind.indexed:
            return SharedChain(initial[0], matrices[0], logs=True)
        return IndexedChain(initial, matrices, index, self.kind.steady, self.kind.exclusive)

    def _draw_emission(self, rng, k, n_symbols):
        n_columns = n_symbols or 4
        if self._mild:
            table = _mild_rows(rng, (k, n_columns), self.dtype)
        else:
            table = draw.emission(rng, k, n_columns, self.dtype)
        in_logs = rng.random() < 0.5
        logs = draw.log(table).astype(self.dtype if in_logs else np.float64)
        self.symbols = [draw.symbols(rng, n, n_columns) for n in self.batch.lengths]
        self.densities = [draw.look_up(logs, each) for each in self.symbols]
        if n_symbols:
            flat = np.concatenate([*self.symbols, np.zeros(SPARE_CODES)]).astype(np.int32) + 1
            return Symbols(EmissionTable(logs if in_logs else table, in_logs), Codes(flat))
        given = np.full((self.batch.count_room()[0], k), np.nan, self.dtype)
        for n, rows in enumerate(self.densities):
            given[self._steps(n)] = rows + rng.normal(size=rows.shape)
            self.densities[n] = given[self._steps(n)]
        return Densities(given)

    def picks(self, n):
        """The matrix of each of a sequence's transitions."""
        index = self.inputs.chain.index
        steps = self._steps(n)[:-1]
        return np.full(steps.size, index[n]) if self.kind.steady else index[steps]

    @functools.cached_property
    def all_answers(self):
        """Those of an indexed chain's sequences that have a step, by their numbers."""
        chain = self.inputs.chain
        return {
            n: Answers((chain.initial[n], chain.matrices[self.picks(n)], self.densities[n]))
            for n in np.flatnonzero(self.batch.lengths)
        }

    @property
    def answers(self):
        return {n: each for n, each in self.all_answers.items() if each.possible}

    def run(self, call, weights=None, **options):
        return CPU.run(call, self.inputs, self.batch, weights, **options)

    def assert_scores(self, outputs):
        expected = np.zeros(self.batch.size)
        for n, each in self.all_answers.items():
            expected[n] = each.score
        contract.assert_log_likelihood(outputs.scores, expected, self.batch.lengths, self.dtype)
        assert not outputs.finite or np.isfinite(expected).all()

    def by_sequence(self, steps, pairs=False):
        return np.split(steps, self.batch.room(pairs).cumsum()[:-1])

    def assert_steps(self, steps, field):
        assert steps.dtype == self.dtype
        rows = self.by_sequence(steps, pairs=field == "pairs")
        for n, each in self.answers.items():
            expected = getattr(each, field)
            contract.assert_posterior(rows[n][: len(expected)], expected, self.dtype, field)
            assert not rows[n][len(expected) :].any(), "the padding is not zero"


def check_score(subject, _):
    subject.assert_scores(subject.run("score"))


def check_counts(subject, rng):
    """What sequences share is weighted, and what belongs to one of them is not."""
    chain, emission, _ = subject.inputs
    is_weighted = rng.random() < 0.7
    weights = subject.weights if is_weighted else np.ones(subject.batch.size)
    outputs = subject.run("counts", weights if is_weighted else None)
    subject.assert_scores(outputs)
    initial = np.zeros(chain.initial.shape)
    matrices = np.zeros(chain.matrices.shape)
    for n, each in subject.answers.items():
        initial[n] = each.smoothed[0]
        np.add.at(matrices, subject.picks(n), each.pairs * (1 if chain.exclusive else weights[n]))
    counts = outputs.counts
    contract.assert_counts(counts.initial, initial, subject.dtype, "initial")
    contract.assert_counts(counts.transition, matrices, subject.dtype, "transition")
    contract.assert_zeros_kept(counts.transition, np.isneginf(chain.matrices))
    if isinstance(emission, Densities):
        subject.assert_steps(counts.emission, "smoothed")
        return
    k, n_symbols = emission.table.matrix.shape
    columns = np.zeros((n_symbols + 1, k))  # the last row has the missing steps
    for n, each in subject.answers.items():
        np.add.at(columns, subject.symbols[n], weights[n] * each.smoothed)
    contract.assert_counts(counts.emission, columns[:-1].T, subject.dtype, "emission")


def check_smooth(subject, _):
    outputs = subject.run("smooth")
    subject.assert_scores(outputs)
    subject.assert_steps(outputs.steps, "smoothed")


def check_pairs(subject, _):
    outputs = subject.run("pairs")
    subject.assert_scores(outputs)
    subject.assert_steps(outputs.steps, "pairs")


def check_filter(subject, _):
    outputs = subject.run("filter", predicted=True)
    subject.assert_scores(outputs)
    subject.assert_steps(outputs.steps, "filtered")
    subject.assert_steps(outputs.predicted, "predicted")


def check_viterbi(subject, _):
    outputs = subject.run("viterbi")
    rows = subject.by_sequence(outputs.steps)
    for n, each in subject.all_answers.items():
        if each.possible:
            path, padding = np.split(rows[n], [subject.batch.lengths[n]])
            assert_best_path(path, outputs.scores[n], each, subject.dtype)
            assert (padding == -1).all()
        else:
            assert outputs.scores[n] == -np.inf


CHECKS = {
    "indexed_score": check_score,
    "indexed_counts": check_counts,
    "indexed_smooth": check_smooth,
    "indexed_pairs": check_pairs,
    "indexed_filter": check_filter,
    "indexed_viterbi": check_viterbi,
}


def prepare(rng, k, n_symbols, longest, dtype):
    kind = draw.pick(rng, list(INDEXED.values()))
    n_symbols = draw.pick(rng, (0, n_symbols))
    lengths = draw.lengths(rng, longest)
    return Subject(rng, kind, k, n_symbols, lengths, dtype, padded=rng.random() < 0.5)
