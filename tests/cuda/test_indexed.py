"""Chains whose index picks among matrices in any order, given to the engine itself."""

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.engine.devices import engine_on
from hmrnn_core.engine.inputs import Densities, EmissionTable, IndexedChain, Inputs, Symbols
from tests.cuda.strategies import LENGTHS, SIMULATED, STRATEGIES, forced
from tests.support import autograd_oracle, contract

pytestmark = pytest.mark.device

N_SUMMED = 4  # the last is never picked
CHUNKS = ("chunks_by_thread", "chunks_by_warp")


class Problem:
    """Random logs, and the oracle's answers for them.

    If it is `hard`, symbols 2 and 1 rule out the states that the other needs, nearly. The longest
    sequence begins with them, and so is done again exactly.
    """

    def __init__(self, name, dtype, *, steady, exclusive=False, hard=False, lengths=LENGTHS):
        rng = np.random.default_rng(0)
        k = STRATEGIES[name].n_states
        n = len(lengths)
        width = max(lengths)
        self.dtype = dtype
        self.lengths = lengths
        self.steady = steady
        self.exclusive = exclusive
        shape = (n,) if steady else (n, width)
        if exclusive:
            self.index = rng.permutation(np.prod(shape)).reshape(shape)
        else:
            self.index = rng.integers(N_SUMMED - 1, size=shape)
        shapes = (n, k), (self.index.size if exclusive else N_SUMMED, k, k), (k, 3)
        logs = [rng.normal(-1, 1, shape).astype(np.float32) for shape in shapes]
        symbols = rng.integers(-1, 1 if hard else 3, (n, width))
        if hard:
            logs[1][:, 0, 1:] = -np.inf
            logs[2][1:, 2] -= 800
            logs[2][0, 1] -= 900
            symbols[np.argmax(lengths), :4] = 2, 1, 1, 1
        self.data = hmrnn.Sequences(symbols, list(lengths))
        self.weights = rng.uniform(-1, 2, n)
        self.logs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in logs]
        initial, matrices, emission = self.logs
        by_step = np.broadcast_to(self.index.reshape(n, -1), (n, width))
        self.transition = matrices[torch.tensor(by_step[:, :-1])]
        self.density = autograd_oracle.densities(emission, torch.tensor(symbols))
        answers = autograd_oracle.infer(initial, self.transition, self.density, lengths)
        self.scores, _, _, self.smoothed = answers

    def run(self, call, source="densities"):
        engine = engine_on("cuda")

        def upload(tensor):
            return engine.asarray(tensor.numpy(force=True).astype(self.dtype))

        initial, matrices, table = map(upload, self.logs)
        index = engine.asarray(self.index.ravel())
        chain = IndexedChain(initial, matrices, index, self.steady, self.exclusive)
        emission = Densities(upload(self.density.flatten(0, 1)))
        if source == "symbols":
            emission = Symbols(EmissionTable(table, logs=True), self.data.codes)
        inputs = Inputs(chain, emission, np.dtype(self.dtype).name)
        weights = engine.asarray(self.weights) if call == "counts" else None
        return engine.run(call, inputs, self.data.batch, weights)

    def assert_scores(self, actual, expected):
        actual = actual.numpy(force=True)
        contract.assert_log_likelihood(actual, expected.numpy(force=True), self.lengths, self.dtype)

    def gradient(self, by, weighted):
        total = self.scores @ torch.tensor(self.weights) if weighted else self.scores.sum()
        return torch.autograd.grad(total, by, retain_graph=True)[0].numpy()

    def check_counts(self, source):
        outputs = self.run("counts", source)
        self.assert_scores(outputs.scores, self.scores)
        initial, matrices, table = self.logs
        by_emission = self.smoothed.flatten(0, 1).numpy(force=True)
        if source == "symbols":
            by_emission = self.gradient(table, weighted=True)
        expected = (
            self.gradient(initial, weighted=False),
            self.gradient(matrices, weighted=not self.exclusive),
            by_emission,
        )
        for actual, wanted in zip(outputs.counts, expected, strict=True):
            contract.assert_counts(actual.numpy(force=True), wanted, self.dtype)
        contract.assert_zeros_kept(outputs.counts.transition.numpy(force=True), expected[1] == 0)

    def best_paths(self):
        """Their log-probabilities, and the paths. None tie."""
        scores = torch.zeros(len(self.lengths), dtype=torch.float64)
        paths = np.full(self.density.shape[:2], -1)
        for n in np.flatnonzero(self.lengths):
            length = self.lengths[n]
            best = [self.logs[0][n] + self.density[n, 0]]
            for t in range(1, length):
                reached = (best[-1][:, None] + self.transition[n, t - 1]).amax(0)
                best.append(reached + self.density[n, t])
            scores[n], state = best[-1].max(0)
            paths[n, length - 1] = state
            for t in range(length - 2, -1, -1):
                state = (best[t] + self.transition[n, t, :, state]).argmax()
                paths[n, t] = state
        return scores, paths


@pytest.mark.parametrize(
    ("source", "steady", "dtype"),
    [
        ("symbols", True, np.float32),
        ("symbols", False, np.float64),
        ("densities", True, np.float64),
        ("densities", False, np.float32),
    ],
)
@pytest.mark.parametrize(
    "name", ["thread", "thread_in_windows_unshared", "warp_of_two_vectors", *CHUNKS]
)
def test_summed_counts(name, source, steady, dtype):
    with forced(name) as record:
        Problem(name, dtype, steady=steady).check_counts(source)
    assert not record.doubted[0].any()


@pytest.mark.parametrize("steady", [True, False], ids=["by_sequence", "by_step"])
@pytest.mark.parametrize("warp", [8, 32] if SIMULATED else [32])
def test_threads_of_a_warp_add_to_different_matrices(warp, steady):
    """Each matrix is picked by several threads, and the last threads have no sequence."""
    lengths = (3,) * (warp - 1)
    problem = Problem("thread", np.float32, steady=steady, lengths=lengths)
    at_once = problem.index if steady else problem.index[:, 0]
    assert 1 < len(set(at_once)) < len(at_once)
    with forced("thread", warp) as record:
        problem.check_counts("densities")
    assert not record.doubted[0].any()


@pytest.mark.parametrize("steady", [True, False], ids=["by_sequence", "by_step"])
@pytest.mark.parametrize("name", ["thread", "warp", *CHUNKS])
def test_doubted_sequence_is_summed_once(name, steady):
    with forced(name) as record:
        Problem(name, np.float32, steady=steady, hard=True).check_counts("symbols")
    assert record.doubted[0].nonzero().flatten().tolist() == [np.argmax(LENGTHS)]


@pytest.mark.parametrize("hard", [False, True], ids=["easy", "hard"])
@pytest.mark.parametrize("name", CHUNKS)
def test_exclusive_counts_in_chunks(name, hard):
    with forced(name) as record:
        Problem(name, np.float32, steady=False, exclusive=True, hard=hard).check_counts("densities")
    assert record.doubted[0].sum() == hard


@pytest.mark.parametrize(("steady", "dtype"), [(True, np.float64), (False, np.float32)])
@pytest.mark.parametrize("name", CHUNKS)
def test_states_in_chunks(name, steady, dtype):
    problem = Problem(name, dtype, steady=steady)
    with forced(name) as record:
        problem.assert_scores(problem.run("score").scores, problem.scores)
    assert not record.doubted[0].any()
    with forced(name) as record:
        smoothed = problem.run("smooth").steps.numpy(force=True)
    assert not record.doubted[0].any()
    contract.assert_posterior(smoothed, problem.smoothed.flatten(0, 1).numpy(force=True), dtype)
    with forced(name):
        best = problem.run("viterbi")
    scores, paths = problem.best_paths()
    problem.assert_scores(best.scores, scores)
    assert best.steps.tolist() == paths.ravel().tolist()
