"""Sequences long enough to be split in time, and for rounding to build up."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, oracles, paths


@pytest.fixture(scope="module", params=cases.LONG)
def case(request):
    return cases.LONG[request.param]()


@pytest.mark.parametrize("call", agreement.CHECKS)
def test_symbols(case, call):
    agreement.CHECKS[call](case)


@pytest.mark.parametrize("name", ["mixing", "very_sticky", "very_sticky_in_float32_arithmetic"])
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


@pytest.mark.parametrize("chunk", [257, 274, 342, 513])
def test_a_floored_state_that_leads_wherever_chunks_are_cut(chunk):
    case = cases.LONG["floored_state_leads_and_loses"]()
    with paths.forced(choose_chunks=lambda *_: (chunk, 0)), paths.launches() as ran:
        score = agreement.model_of(case).log_likelihood(case.sequences)
        agreement.check_counts(case)
    paths.assert_taken("chunks", ran)
    contract.assert_log_likelihood(score, case.log_likelihood, case.lengths)


@pytest.mark.parametrize(("n_steps", "leak"), [(1000, 5e-8), (10_000, 1e-8)])
@pytest.mark.parametrize("known_at", [0, 0.5])
def test_float32_where_many_small_terms_are_rounded_away(n_steps, leak, known_at):
    """One observation gives the state away. On each side one sweep is flat, the other peaked."""
    k = 37
    transition = np.where(np.eye(k), 1 - (k - 1) * leak, leak)
    emission = np.where(np.arange(k)[:, None] == 0, (0.5, 0.5), (1, 0))
    symbols = np.full(n_steps, -1)
    step = int(known_at * n_steps)
    symbols[step] = 1
    model = hmrnn.HMM(np.full(k, 1 / k), transition, emission, dtype=np.float32)
    (smoothed,) = model.smooth([symbols])
    kept = (1 - k * leak) ** abs(np.arange(n_steps) - step)
    contract.assert_posterior(smoothed[:, 0], kept + (1 - kept) / k, np.float32)


@pytest.mark.parametrize("n_steps", [3110, 10_000])
def test_float32_where_every_shift_rounds_the_same_way(n_steps):
    lead = 0.49 * 2.0**-20
    density = np.tile(np.float32([[lead, -8.5], [-8.5, -lead]]), (n_steps // 2, 1))
    chain = np.array(cases.EVEN), np.eye(2)
    agreement.check_torch_densities(cases.DensityCase(*chain, [density]), np.float32)
