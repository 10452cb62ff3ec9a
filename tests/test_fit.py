"""`fit` by Baum-Welch: the textbook iterates, stopping, and data that says too little."""

import warnings

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests import agreement, cases, contract, oracles

START = hmrnn.HMM(*cases.SMALL)
ROWS = [cases.symbols(row) for row in ("0x9 1 0x5 1x12 0 1x6", "1x8 0 1x4 -1 0x11", "0x7 1 0 0")]
N_STEPS = sum(map(len, ROWS))


def assert_parameters(model, expected):
    for actual, wanted in zip(agreement.parameters_of(model), expected, strict=True):
        contract.assert_posterior(actual, wanted, model.dtype)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("method", ["baum-welch", "auto"])
@pytest.mark.parametrize("kind", ["mixing", "zeros", "left_to_right"])
def test_iterates_and_history_are_the_textbook_ones(kind, method, masked):
    case = cases.random_case(kind, lengths=[12, 0, 1, 30, 7])
    case = cases.with_masks(case) if masked else case
    weights = np.array([2, 1, 0.5, 1, 0])
    iterates = [case.parameters]
    for _ in range(3):
        iterates.append(oracles.baum_welch_update(iterates[-1], case.sequences, weights))
    history = [
        weights @ agreement.exact(cases.case(each, *case.sequences)).log_likelihood
        for each in iterates
    ]

    data, start = agreement.data_of(case, weights), agreement.model_of(case)
    fit = hmrnn.fit(data, start=start, method=method, max_iter=3, tol=0)
    assert fit.n_iter == 3
    assert_parameters(fit.model, iterates[-1])
    contract.assert_log_likelihood(fit.history, history, weights @ case.lengths)
    assert fit.log_likelihood == fit.history[-1]
    for fitted, given in zip(agreement.parameters_of(fit.model), case.parameters, strict=True):
        contract.assert_zeros_kept(fitted, given == 0)


def test_update_from_a_sequence_whose_state_is_lost_and_revives():
    case = cases.HARD["lost_state_revives"]
    fit = hmrnn.fit(case.sequences, start=agreement.model_of(case), max_iter=1, tol=0)
    contract.assert_log_likelihood(fit.history[:1], agreement.exact(case).log_likelihood, 1200)
    assert_parameters(fit.model, oracles.baum_welch_update(case.parameters, case.sequences))


def test_float32_start_gives_a_float32_model():
    start = hmrnn.HMM(*cases.SMALL, dtype=np.float32)
    model = hmrnn.fit(ROWS, start=start, max_iter=1, tol=0).model
    assert model.dtype == np.float32
    assert_parameters(model, oracles.baum_welch_update(agreement.parameters_of(start), ROWS))


def test_padded_array_with_lengths():
    lengths = [len(row) for row in ROWS]
    fit = hmrnn.fit(cases.pad(ROWS, 999), lengths=lengths, start=START, max_iter=1, tol=0)
    assert_parameters(fit.model, oracles.baum_welch_update(cases.SMALL, ROWS))


@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_stops_at_the_first_gain_below_tol(tol):
    fit = hmrnn.fit(ROWS, start=START, tol=tol)
    gains = np.diff(fit.history)
    assert fit.converged
    assert len(gains) == fit.n_iter
    assert (gains[:-1] >= tol).all()
    assert gains[-1] < tol


@pytest.mark.parametrize("max_iter", [2, 1000])
@pytest.mark.parametrize("options", [{"start": START}, {"n_states": 2, "seed": 0}])
def test_log_likelihood_belongs_to_the_model(options, max_iter):
    fit = hmrnn.fit(ROWS, max_iter=max_iter, **options)
    exact = agreement.exact(cases.case(agreement.parameters_of(fit.model), *ROWS))
    contract.assert_log_likelihood(fit.log_likelihood, exact.log_likelihood.sum(), N_STEPS)


def test_out_of_iterations():
    fit = hmrnn.fit(ROWS, start=START, max_iter=2)
    assert (fit.converged, fit.n_iter, len(fit.history)) == (False, 2, 3)


def test_zero_tol_runs_every_update_even_at_the_optimum():
    assert hmrnn.fit(ROWS, start=START, max_iter=300, tol=0).n_iter == 300


def test_states_keep_the_order_of_the_start():
    mirrored = hmrnn.HMM(START.initial[::-1], START.transition[::-1, ::-1], START.emission[::-1])
    one, other = (
        hmrnn.fit(ROWS, start=each, max_iter=20, tol=0).model for each in (START, mirrored)
    )
    assert_parameters(other, [one.initial[::-1], one.transition[::-1, ::-1], one.emission[::-1]])


def test_seed_decides_a_random_start():
    first, again, other = (hmrnn.fit(ROWS, n_states=2, seed=seed, max_iter=5) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.history, again.history)
    np.testing.assert_equal(*(agreement.parameters_of(each.model) for each in (first, again)))
    assert first.history[0] != other.history[0]


def test_random_start_recovers_the_model_behind_the_data():
    truth = hmrnn.HMM(cases.EVEN, cases.STICKY, [(0.8, 0.15, 0.05), (0.05, 0.15, 0.8)])
    data = hmrnn.Sequences(truth.sample(60, n_sequences=300, seed=0).observations)
    fit = hmrnn.fit(data, n_states=2, seed=0)
    assert fit.log_likelihood >= truth.log_likelihood(data).sum()
    order = np.argsort(fit.model.emission[:, 2])
    np.testing.assert_allclose(fit.model.emission[order], truth.emission, atol=0.03)


def test_alphabet_comes_from_the_data_unless_given():
    assert hmrnn.fit([0, 2, -1, 0], n_states=2, seed=0, max_iter=1).model.n_symbols == 3
    model = hmrnn.fit(ROWS, n_states=2, n_symbols=3, seed=0, max_iter=1).model
    np.testing.assert_array_equal(model.emission[:, 2], 0)


def test_state_that_is_never_left_keeps_its_transition_row():
    model = hmrnn.fit([0, 0, 0, 1], start=hmrnn.HMM(*cases.SMALL[:2], cases.IDENTITY)).model
    np.testing.assert_array_equal(model.transition[1], START.transition[1])
    contract.assert_log_likelihood(model.log_likelihood([0, 0, 0, 1]), [np.log(4 / 27)], 4)


def test_state_that_is_never_visited_keeps_its_rows():
    start = hmrnn.HMM((1, 0), ((1, 0), (0.2, 0.8)), START.emission)
    model = hmrnn.fit(ROWS, start=start).model
    np.testing.assert_array_equal(model.transition, start.transition)
    np.testing.assert_array_equal(model.emission[1], start.emission[1])


def test_one_step_sequences_leave_the_transitions_unchanged():
    model = hmrnn.fit([[0], [1], [1]], start=START).model
    np.testing.assert_array_equal(model.transition, START.transition)
    contract.assert_posterior(model.initial @ model.emission, (1 / 3, 2 / 3))


def test_missing_observations_leave_the_emissions_unchanged():
    model = hmrnn.fit([-1, -1, -1], start=START).model
    np.testing.assert_array_equal(model.emission, START.emission)


def test_impossible_sequence_is_named():
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 1, step 1\b"):
        hmrnn.fit([[0, 1], [0, 2]], start=hmrnn.HMM(*cases.NEVER_EMITS_TWO))


def test_identical_states_are_reported():
    start = hmrnn.HMM(cases.EVEN, [cases.EVEN] * 2, [cases.EVEN] * 2)
    with pytest.warns(UserWarning, match="identical"):
        hmrnn.fit(cases.symbols("0x4 1x4"), start=start)


def test_equal_emissions_that_the_chain_tells_apart_are_not_reported():
    start = hmrnn.HMM((1, 0), ((0.7, 0.3), (0, 1)), [cases.EVEN] * 2)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*identical")
        model = hmrnn.fit(cases.symbols("0x4 1x4"), start=start).model
    assert model.emission[0, 0] > 0.9 > 0.1 > model.emission[1, 0]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({}, "n_states"),
        ({"n_states": 0}, "n_states"),
        ({"n_states": 2.5}, "n_states"),
        ({"n_states": 3, "start": START}, "n_states"),
        ({"n_symbols": 3, "start": START}, "n_symbols"),
        ({"n_states": 2, "n_symbols": 1}, "sequence 0, step 9"),
        ({"start": cases.SMALL}, "start"),
        ({"start": START, "method": "newton"}, "method"),
        ({"start": START, "max_iter": -1}, "max_iter"),
        ({"start": START, "tol": -1}, "tol"),
        ({"start": START, "tol": np.nan}, "tol"),
    ],
)
def test_bad_options(options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        hmrnn.fit(ROWS, **options)


def test_options_are_keyword_only():
    with pytest.raises(TypeError):
        hmrnn.fit(ROWS, 2)


def test_a_sequence_of_weight_zero_may_become_impossible():
    weighted = hmrnn.Sequences([[0, 1, 0, 1], [0, 2]], weights=[1, 0])
    fits = [
        hmrnn.fit(data, n_states=2, n_symbols=3, seed=0, max_iter=5, tol=0)
        for data in (weighted, [[0, 1, 0, 1]])
    ]
    np.testing.assert_allclose(fits[0].history, fits[1].history, rtol=1e-10, atol=1e-14)


def test_float32_start_converges_as_far_as_float64():
    data = START.sample(200, n_sequences=100, seed=0).observations
    single = hmrnn.HMM(*cases.SMALL, dtype=np.float32)
    fits = [
        hmrnn.fit(data, start=start)
        for start in (single, hmrnn.HMM(*agreement.parameters_of(single)))
    ]
    assert fits[0].n_iter == fits[1].n_iter
    assert_parameters(fits[0].model, agreement.parameters_of(fits[1].model))


def test_only_missing_observations_are_nothing_to_fit():
    with pytest.raises(ValueError, match="nothing to fit"):
        hmrnn.fit([-1, -1], n_states=2)
