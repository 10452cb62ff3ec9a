"""Sequences long enough to be split in time, and for rounding to build up."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core import batch
from hmrnn_core.cpu import strategy
from tests import agreement, cases, contract, oracles


@pytest.fixture(scope="module", params=cases.LONG)
def case(request):
    return cases.LONG[request.param]()


@pytest.mark.parametrize("call", agreement.CHECKS)
def test_symbols(case, call):
    agreement.CHECKS[call](case)


@pytest.mark.parametrize("name", ["mixing", "very_sticky", "very_sticky_under_10000_steps"])
def test_float32(name):
    case = cases.LONG[name]()
    for check in agreement.CHECKS.values():
        check(case, np.float32)


def test_float32_after_a_million_steps_without_mixing():
    """With the identity for transitions there are two paths, so the answer has a closed form."""
    n_steps = 1_000_000
    emission = ((0.501, 0.499), (0.4991, 0.5009))
    case = cases.case((cases.EVEN, cases.IDENTITY, emission), cases.balanced(n_steps))
    model = agreement.model_of(case, np.float32)
    joint = oracles.log(model.initial) + oracles.log(model.emission).sum(1) * n_steps / 2
    total = oracles.log_sum(joint)
    posterior = np.exp(joint - total)

    counts = model.expected_counts(case.sequences)
    contract.assert_log_likelihood(counts.log_likelihood, [total], n_steps, np.float32)
    contract.assert_counts(counts.transition, np.diag(posterior) * (n_steps - 1), np.float32)
    (smoothed,) = model.smooth(case.sequences)
    contract.assert_posterior(smoothed, np.tile(posterior, (n_steps, 1)), np.float32)


def test_weights_with_long_and_short_sequences():
    case = cases.random_case(lengths=[4, 15_000, 0, 9])
    agreement.check_counts(case, weights=[2, 0.5, 1, 7])


@pytest.mark.parametrize("kind", ["mixing", "left_to_right"])
def test_densities(kind):
    agreement.check_torch_densities(cases.random_densities(kind, lengths=[3, 20_001, 0]))


@pytest.mark.parametrize(
    "parameters",
    [cases.NEVER_EMITS_TWO, ((1, 0), (cases.EVEN, (0, 1)), ((0.5, 0, 0.5), (0.5, 0.5, 0)))],
    ids=["symbol_never_emitted", "no_way_back"],
)
def test_impossible_late(parameters):
    case = cases.case(parameters, "0 1", "0x100 1 0x19000 2 0x50", "0x12000")
    agreement.check_log_likelihood(case)
    agreement.check_torch(case)
    for call in agreement.POSTERIOR_CALLS:
        with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 1, step 19101\b"):
            getattr(agreement.model_of(case), call)(case.sequences)


@pytest.mark.parametrize("chunk", [512, 600, 700, 1025, 1400])
def test_a_floored_state_that_leads_wherever_chunks_are_cut(chunk, monkeypatch):
    monkeypatch.setattr(strategy, "choose_chunks", lambda *_: (chunk, 0))
    case = cases.LONG["floored_state_leads_and_loses"]()
    batch.forget_batches()
    score = agreement.model_of(case).log_likelihood(case.sequences)
    agreement.check_counts(case)
    batch.forget_batches()
    contract.assert_log_likelihood(score, case.log_likelihood, case.lengths)
