"""The oracles agree with each other and with known values, and the contract's assertions bite."""

from dataclasses import fields

import numpy as np
import pytest
import torch

from tests.support import cases, contract, oracles

WITH_KNOWN_VALUES = {
    name: case
    for name, case in (cases.HARD | {k: v for k, (v, _) in cases.IMPOSSIBLE.items()}).items()
    if case.log_likelihood is not None
}
EIGHT_DECIMALS = {"rtol": 0, "atol": 0.5e-8}


def batch(case):
    return oracles.Batch(*map(oracles.log, case.parameters), case.sequences)


def assert_recursion_matches_enumeration(*potentials):
    actual = oracles.log_space(*potentials)
    expected = oracles.enumerate_paths(*potentials)
    for name in (field.name for field in fields(expected)):
        np.testing.assert_allclose(
            getattr(actual, name), getattr(expected, name), rtol=1e-14, atol=1e-14, err_msg=name
        )


@pytest.mark.parametrize("kind", cases.KINDS)
@pytest.mark.parametrize("n_states", [1, 2, 3])
def test_recursion_matches_enumeration(kind, n_states):
    result = batch(cases.random_case(kind, n_states, lengths=[0, 1, 2, 6], missing=0.2))
    assert np.isfinite(result.log_likelihood).all()
    for density in result.log_densities:
        assert_recursion_matches_enumeration(*result.chain, density)


def test_recursion_matches_enumeration_on_unnormalised_potentials():
    rng = np.random.default_rng(0)
    assert_recursion_matches_enumeration(*(rng.normal(0, 5, s) for s in [3, (3, 3), (6, 3)]))


def test_impossible_sequences_have_no_posterior():
    result = batch(cases.IMPOSSIBLE["after_an_underflow"][0])
    assert_recursion_matches_enumeration(*result.chain, result.log_densities[2])
    assert result.log_likelihood[2] == -np.inf
    assert not any(counts.any() for counts in result.counts([0, 0, 1]))


@pytest.mark.parametrize("masked", [False, True])
def test_literal_network_gives_the_likelihood_and_its_gradient_the_counts(masked):
    case = cases.random_case(n_states=3, n_symbols=6, lengths=[4] * 5, missing=0)
    case = cases.with_masks(case) if masked else case
    masks = np.array([oracles.as_masks(each, 6) for each in case.sequences])
    assert not masks.all(-1).any(), "the literal network has no missing observations"
    logs = [torch.tensor(np.log(each), requires_grad=True) for each in case.parameters]
    scores = -oracles.literal_network(*map(torch.exp, logs), torch.tensor(masks).double())
    weights = np.arange(1.0, 6)
    gradients = torch.autograd.grad(scores, logs, torch.tensor(weights))

    expected = batch(case)
    contract.assert_log_likelihood(scores.detach(), expected.log_likelihood, case.lengths)
    for gradient, counts in zip(gradients, expected.counts(weights), strict=True):
        contract.assert_counts(gradient, counts)


def test_literal_network_breaks_down_on_long_sequences():
    masks = torch.eye(2, dtype=torch.float64)[cases.balanced(200)][None]
    parameters = map(torch.tensor, cases.case(cases.SMALL).parameters)
    assert oracles.literal_network(*parameters, masks).item() == np.inf


@pytest.mark.parametrize("name", WITH_KNOWN_VALUES)
def test_known_log_likelihoods(name):
    case = WITH_KNOWN_VALUES[name]
    np.testing.assert_allclose(batch(case).log_likelihood, case.log_likelihood, **EIGHT_DECIMALS)


@pytest.mark.parametrize("name", cases.HARD_DENSITIES)
def test_known_log_likelihoods_of_densities(name):
    case = cases.HARD_DENSITIES[name]
    chain = map(oracles.log, (case.initial, case.transition))
    actual = oracles.log_space(*chain, *case.log_densities).log_likelihood
    np.testing.assert_allclose(actual, case.log_likelihood, **EIGHT_DECIMALS)


def test_known_posteriors():
    def infer(name):
        return batch(cases.HARD[name]).inferences[0]

    contract.assert_posterior(infer("lost_in_both_directions").smoothed, [(0, 1)] * 1640)
    contract.assert_posterior(infer("unreachable_state_fits_best").smoothed, [(1, 0)] * 1000)
    contract.assert_posterior(infer("only_filtering_at_risk").filtered[599], (1, 0))
    causal = infer("causal_filtering")
    assert causal.filtered[0, 0] == pytest.approx(0.870968, abs=0.5e-6)
    assert causal.smoothed[0, 0] == pytest.approx(0.739338, abs=0.5e-6)
    assert causal.predicted[1] @ (0.9, 0.2) == pytest.approx(0.644839, abs=0.5e-6)


def test_recursion_is_far_tighter_than_the_contract_on_a_long_chain_that_never_mixes():
    result = batch(cases.case(cases.FROZEN, cases.balanced(30_000))).inferences[0]
    assert result.log_likelihood == pytest.approx(15_000 * np.log(0.9 * 0.1), rel=1e-13)
    np.testing.assert_allclose(result.smoothed, 0.5, rtol=0, atol=1e-10)


def test_baum_welch_update_counts_visible_states_and_keeps_unvisited_rows():
    case = cases.case((*cases.SMALL[:2], cases.IDENTITY), "0 0 0 1")
    initial, transition, emission = oracles.baum_welch_update(case.parameters, case.sequences)
    np.testing.assert_allclose(initial, (1, 0))
    np.testing.assert_allclose(transition, ((2 / 3, 1 / 3), (0.2, 0.8)))
    np.testing.assert_allclose(emission, cases.IDENTITY)


@pytest.mark.parametrize("kind", cases.KINDS)
def test_random_cases_stay_possible_when_rounded(kind, dtype):
    case = cases.rounded(cases.random_case(kind, 3), dtype)
    assert np.isfinite(batch(case).log_likelihood).all()
    for parameter in case.parameters:
        np.testing.assert_allclose(parameter.sum(-1), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [(-1 - 2e-10, -1), (np.nan, -1), (-np.inf, -1), (-1e300, -np.inf), ([-1], -1)],
)
def test_contract_rejects_a_wrong_log_likelihood(actual, expected):
    with pytest.raises(AssertionError):
        contract.assert_log_likelihood(actual, expected, 10)


@pytest.mark.parametrize("check", [contract.assert_posterior, contract.assert_counts])
@pytest.mark.parametrize("error", [2e-8, np.nan])
def test_contract_rejects_wrong_posteriors_and_counts(check, error):
    with pytest.raises(AssertionError):
        check([1, error], [1, 0])
