"""Small inputs that break per-step scaling, on every kernel path and in both precisions."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, paths

on_every_path = pytest.mark.usefixtures("path")


@pytest.mark.parametrize("call", agreement.CHECKS)
@pytest.mark.parametrize("name", [name for name in cases.HARD if name != "no_steps"])
@on_every_path
def test_symbols(name, call, dtype):
    agreement.CHECKS[call](cases.HARD[name], dtype)


@pytest.mark.parametrize("call", agreement.CHECKS)
@pytest.mark.parametrize("settings", paths.FORCING.values(), ids=paths.FORCING)
def test_no_steps_need_no_sweep(settings, call, dtype):
    with paths.forced(**settings), paths.launches() as ran:
        agreement.CHECKS[call](cases.HARD["no_steps"], dtype)
    assert not ran


@pytest.mark.parametrize("name", cases.HARD_DENSITIES)
@on_every_path
def test_densities(name, dtype):
    agreement.check_torch_densities(cases.HARD_DENSITIES[name], dtype)


@pytest.mark.parametrize(
    ("name", "state"), [("lost_in_both_directions", 1), ("unreachable_state_fits_best", 0)]
)
@on_every_path
def test_best_path_stays_in_one_state(name, state, dtype):
    case = cases.HARD[name]
    (states,) = agreement.model_of(case, dtype).viterbi(case.sequences).path
    np.testing.assert_array_equal(states, np.full(case.lengths, state))


@on_every_path
def test_padding_is_ignored(dtype):
    case = cases.HARD["two_lengths"]
    model = agreement.model_of(case, dtype)
    actual = model.log_likelihood(cases.pad(case.sequences, 999), lengths=case.lengths)
    expected = agreement.exact(case, dtype).log_likelihood
    contract.assert_log_likelihood(actual, expected, case.lengths, dtype)


@pytest.mark.parametrize("call", ["log_likelihood", "torch"])
@pytest.mark.parametrize("name", cases.IMPOSSIBLE)
@on_every_path
def test_impossible_sequence_scores_minus_infinity_and_disturbs_no_other(name, call, dtype):
    agreement.CHECKS[call](cases.IMPOSSIBLE[name][0], dtype)


@pytest.mark.parametrize("name", cases.IMPOSSIBLE)
@on_every_path
def test_impossible_densities_score_minus_infinity_and_disturb_no_other(name, dtype):
    case = cases.IMPOSSIBLE[name][0]
    densities = agreement.exact(case).log_densities
    agreement.check_torch_densities(
        cases.DensityCase(case.initial, case.transition, densities), dtype
    )


@pytest.mark.parametrize("call", agreement.POSTERIOR_CALLS)
@pytest.mark.parametrize("name", cases.IMPOSSIBLE)
@on_every_path
def test_posterior_of_an_impossible_sequence_raises(name, call, dtype):
    case, position = cases.IMPOSSIBLE[name]
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=rf"{position}\b"):
        getattr(agreement.model_of(case, dtype), call)(case.sequences)
