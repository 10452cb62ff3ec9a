"""Fits with the data on the device."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.cuda.strategies import LENGTHS, STRATEGIES, forced
from tests.support import agreement, cases, contract, oracles

pytestmark = pytest.mark.device


@pytest.mark.parametrize(
    ("name", "kind", "masked", "weighted"),
    [
        ("thread", "zeros", False, False),
        ("thread", "extreme", False, True),
        ("four_rows", "mixing", True, True),
        ("chunks_by_thread", "left_to_right", False, True),
    ],
)
def test_updates_are_the_textbook_ones(name, kind, masked, weighted):
    weights = np.resize([1, 3, 0.25, 1000, 0], len(LENGTHS)) if weighted else None
    case = cases.random_case(kind, STRATEGIES[name].n_states, lengths=LENGTHS)
    case = cases.with_masks(case) if masked else case
    data, start = (
        agreement.data_of(case, weights),
        hmrnn.HMM(*map(np.asfortranarray, case.parameters)),
    )
    with forced(name):
        fit = hmrnn.fit(data, start=start, method="baum-welch", max_iter=2, tol=0, device="cuda")
    expected = case.parameters
    for _ in range(2):
        expected = oracles.baum_welch_update(expected, case.sequences, weights)
    for actual, wanted in zip(agreement.parameters_of(fit.model), expected, strict=True):
        contract.assert_posterior(actual, wanted)
    scores = oracles.Batch(*map(oracles.log, expected), case.sequences).log_likelihood
    shares = np.ones(len(scores)) if weights is None else weights
    total = shares[shares > 0] @ scores[shares > 0]
    contract.assert_log_likelihood(fit.log_likelihood, total, shares @ LENGTHS)


def test_gradient_steps_are_those_of_the_cpu():
    case = cases.random_case("zeros", STRATEGIES["thread"].n_states, lengths=LENGTHS)
    options = {"start": agreement.model_of(case), "method": "gradient", "max_iter": 3, "tol": 0}
    with forced("thread"):
        fit = hmrnn.fit(case.sequences, device="cuda", **options)
    expected = hmrnn.fit(case.sequences, **options)
    assert fit.n_iter == 3
    contract.assert_log_likelihood(fit.history, expected.history, sum(LENGTHS))
    for actual, wanted in zip(
        *(agreement.parameters_of(f.model) for f in (fit, expected)), strict=True
    ):
        contract.assert_posterior(actual, wanted)


@pytest.mark.parametrize("name", cases.IMPOSSIBLE)
def test_impossible_sequence_raises(name):
    case, position = cases.IMPOSSIBLE[name]
    with forced("thread"), pytest.raises(hmrnn.ImpossibleSequenceError, match=rf"{position}\b"):
        hmrnn.fit(case.sequences, start=agreement.model_of(case), device="cuda")
