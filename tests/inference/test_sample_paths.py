"""`HMM.sample_paths` draws from the exact posterior."""

import itertools

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, oracles

stats = pytest.importorskip("scipy.stats")

CASES = cases.HARD | {kind: cases.random_case(kind) for kind in cases.KINDS}
CASES["long"] = cases.random_case(lengths=[3000])
CASES["masks"] = cases.with_masks(CASES["zeros"])


def assert_binomial(counts, n, probabilities):
    """No count is in a tail of less than 1e-9."""
    p = np.clip(probabilities, 0, 1)
    tails = np.minimum(stats.binom.cdf(counts, n, p), stats.binom.sf(counts - 1, n, p))
    assert (tails > 1e-9).all()


@pytest.mark.parametrize("name", CASES)
def test_states_and_pairs_are_as_frequent_as_the_oracle_says(name):
    case = CASES[name]
    n_paths = 1000
    drawn = agreement.model_of(case).sample_paths(agreement.data_of(case), n_paths, seed=0)
    for paths, exact in zip(drawn, agreement.exact(case).inferences, strict=True):
        visits = np.eye(2)[paths[: len(exact.smoothed)]]
        assert_binomial(visits.sum(axis=1), n_paths, exact.smoothed)
        assert_binomial(np.einsum("tpi,tpj->tij", visits[:-1], visits[1:]), n_paths, exact.pairs)


def test_whole_paths_are_as_frequent_as_enumeration_says():
    sequence = np.array([0, 1, -1, 1, 0])
    n_paths = 100_000
    initial, transition, emission = map(oracles.log, cases.SMALL)
    every = np.array(list(itertools.product((0, 1), repeat=5)))
    density = oracles.symbol_log_density(emission, sequence)
    weights = np.exp(oracles.score_paths(initial, transition, density, every)).astype(float)
    (paths,) = hmrnn.HMM(*cases.SMALL).sample_paths(sequence, n_paths, seed=0)
    counts = np.bincount(2 ** np.arange(5)[::-1] @ paths, minlength=32)
    assert_binomial(counts, n_paths, weights / weights.sum())


def test_redoing_a_sequence_does_not_bias_it():
    """Only draws that take the faint state are redone, and half of them should."""
    rare = 1e-30
    model = hmrnn.HMM([1, 0], [[1, rare], [0, 1]], [[1, rare], [0, 1]])
    paths = model.sample_paths(np.tile([0, 1], (4000, 1)), seed=0)
    assert_binomial(paths[:, 1].sum(), 4000, 0.5)


def test_shapes_padding_and_seeds():
    model = hmrnn.HMM(*cases.SMALL)
    padded = np.array([[0, 1, 1], [1, 9, 9]])
    first, again, other = (
        model.sample_paths(padded, 50, lengths=[3, 1], seed=s) for s in (1, 1, 2)
    )
    assert first.shape == (2, 3, 50)
    assert (first[1, 1:] == -1).all()
    assert (first == again).all()
    assert (first != other).any()
    assert [each.shape for each in model.sample_paths([[0, 1], []])] == [(2, 1), (0, 1)]
