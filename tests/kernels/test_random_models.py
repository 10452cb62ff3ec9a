"""Seeded random models against the oracles, on every kernel path and at awkward sizes."""

import functools

import numpy as np
import pytest

from tests.support import agreement, cases, contract, oracles

random_case = functools.cache(cases.random_case)
WEIGHTS = np.random.default_rng(0).choice([0, 0.25, 1, 3, 1000], len(cases.RAGGED))


@pytest.mark.usefixtures("path")
class TestEveryPath:
    @pytest.mark.parametrize("call", agreement.CHECKS)
    @pytest.mark.parametrize("kind", cases.KINDS)
    def test_symbols(self, kind, call, dtype):
        for seed in range(2):
            agreement.CHECKS[call](random_case(kind, seed=seed), dtype)

    @pytest.mark.parametrize("kind", cases.KINDS)
    def test_weighted_counts_with_three_states(self, kind, dtype):
        for seed in range(3):
            agreement.check_counts(random_case(kind, 3, seed=seed), dtype, WEIGHTS)

    @pytest.mark.parametrize("kind", cases.KINDS)
    def test_masks(self, kind, dtype):
        case = cases.with_masks(random_case(kind))
        for check in agreement.CHECKS.values():
            check(case, dtype)

    @pytest.mark.parametrize("spread", [3, 400])
    @pytest.mark.parametrize("kind", cases.KINDS)
    def test_densities(self, kind, spread, dtype):
        agreement.check_torch_densities(cases.random_densities(kind, spread=spread), dtype)

    @pytest.mark.parametrize("kind", cases.KINDS)
    def test_against_path_enumeration(self, kind, dtype):
        case = random_case(kind, lengths=(7, 1, 4, 2))
        model = agreement.model_of(case, dtype)
        exact = agreement.exact(case, dtype)
        expected = [oracles.enumerate_paths(*exact.chain, each) for each in exact.log_densities]
        scores = [each.log_likelihood for each in expected]
        actual = model.log_likelihood(case.sequences)
        contract.assert_log_likelihood(actual, scores, case.lengths, dtype)
        for smoothed, each in zip(model.smooth(case.sequences), expected, strict=True):
            contract.assert_posterior(smoothed, each.smoothed, dtype)

    @pytest.mark.parametrize("n_sequences", [1, 7, 8, 9, 16, 33, 131])
    def test_batch_sizes(self, n_sequences, dtype):
        agreement.check_counts(random_case(lengths=(6,) * n_sequences), dtype)


@pytest.mark.parametrize("kind", cases.KINDS)
@pytest.mark.parametrize("n_states", [1, 5, 7, 8])
def test_few_states(n_states, kind):
    agreement.check_counts(random_case(kind, n_states), weights=WEIGHTS)


@pytest.mark.parametrize("kind", ["mixing", "zeros"])
@pytest.mark.parametrize("n_symbols", [1, 7, 8, 27, 128, 129, 256, 257])
def test_alphabet_sizes(n_symbols, kind):
    agreement.check_counts(random_case(kind, n_symbols=n_symbols))


def test_symbols_beyond_sixteen_bits():
    parameters = random_case(n_symbols=70_000, lengths=()).parameters
    agreement.check_counts(cases.case(parameters, "0 32767 32768 -1 65535 65536 69999", "255"))


def test_hundreds_of_distinct_masks():
    case = cases.with_masks(random_case(n_symbols=12))
    assert len(np.unique(np.concatenate(case.sequences), axis=0)) > 256
    agreement.check_counts(case, weights=WEIGHTS)


def test_masks_over_more_than_64_symbols():
    agreement.check_counts(cases.with_masks(random_case(n_symbols=70)))


def test_batch_large_enough_for_threads():
    lengths = np.random.default_rng(0).integers(0, 100, 600)
    case = cases.random_case("left_to_right", lengths=lengths)
    for check in agreement.CHECKS.values():
        check(case)
