"""Data that says too little, or the impossible, under every method."""

import warnings

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, fits
from tests.support.fits import ROWS, START, Oracle

pytestmark = fits.every_method

TWINS = hmrnn.HMM(cases.EVEN, [cases.EVEN] * 2, [cases.EVEN] * 2)
HALVES = cases.symbols("0x4 1x4")


def test_state_that_is_never_left_keeps_its_transition_row(method):
    start = hmrnn.HMM(*cases.SMALL[:2], cases.IDENTITY)
    model = hmrnn.fit([0, 0, 0, 1], start=start, method=method, tol=1e-12).model
    np.testing.assert_array_equal(model.transition[1], START.transition[1])
    contract.assert_log_likelihood(model.log_likelihood([0, 0, 0, 1]), [np.log(4 / 27)], 4)


def test_state_that_is_never_visited_keeps_its_rows(method):
    start = hmrnn.HMM((1, 0), ((1, 0), (0.2, 0.8)), START.emission)
    model = hmrnn.fit(ROWS, start=start, method=method).model
    np.testing.assert_array_equal(model.transition, start.transition)
    np.testing.assert_array_equal(model.emission[1], start.emission[1])


def test_one_step_sequences_leave_the_transitions_unchanged(method):
    model = hmrnn.fit([[0], [1], [1]], start=START, method=method, tol=1e-12).model
    np.testing.assert_array_equal(model.transition, START.transition)
    np.testing.assert_allclose(model.initial @ model.emission, (1 / 3, 2 / 3), atol=1e-6)


def test_missing_observations_leave_the_emissions_unchanged(method):
    model = hmrnn.fit([-1, -1, -1], start=START, method=method).model
    np.testing.assert_array_equal(model.emission, START.emission)


@pytest.mark.parametrize("restarts", [1, 3])
def test_impossible_sequence_is_named(restarts, method):
    start = hmrnn.HMM(*cases.NEVER_EMITS_TWO)
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 1, step 1\b"):
        hmrnn.fit([[0, 1], [0, 2]], start=start, method=method, restarts=restarts)


def test_impossible_sequence_is_named_among_repeats_and_weights_of_zero(method):
    data = hmrnn.Sequences([[0, 1], [2], [0, 1], [0, 0, 2]], weights=[1, 0, 1, 1])
    zeros = {"emission": np.array([[False, False, True]] * 2)}
    with pytest.raises(hmrnn.ImpossibleSequenceError, match=r"sequence 3, step 2\b"):
        hmrnn.fit(data, n_states=2, zeros=zeros, method=method)


def test_a_sequence_of_weight_zero_may_become_impossible(method):
    weighted = hmrnn.Sequences([ROWS[0], [0, 2]], weights=[1, 0])
    options = {"n_states": 2, "n_symbols": 3, "seed": 0, "max_iter": 5, "method": method}
    fits.assert_same_fit(hmrnn.fit(weighted, **options), hmrnn.fit(ROWS[:1], **options))


@pytest.mark.parametrize("options", [{"start": START}, {"n_states": 2, "seed": 0}])
def test_out_of_iterations(options, method):
    fit = hmrnn.fit(ROWS, max_iter=2, method=method, **options)
    assert (fit.converged, fit.n_iter, len(fit.history)) == (False, 2, 3)
    Oracle(ROWS).assert_scores(fit)


def test_a_prior_that_costs_likelihood_does_not_stop_the_fit(method):
    unaided = hmrnn.fit(ROWS, start=START, max_iter=5)
    fit = hmrnn.fit(ROWS, start=unaided.model, pseudocounts=3, method=method, tol=1e-10)
    assert fit.history[1] < fit.history[0]
    oracle = Oracle(ROWS, prior=(3, 3, 3))
    oracle.assert_at_top(fit)
    objective = fit.log_likelihood + oracle.log_prior(agreement.parameters_of(fit.model))
    np.testing.assert_allclose(fit.restarts, [objective], rtol=1e-12)


@pytest.mark.parametrize("masked", [False, True])
def test_identical_states_are_reported(masked, method):
    data = hmrnn.Sequences.from_masks(np.eye(2)[None, HALVES]) if masked else HALVES
    with pytest.warns(UserWarning, match="identical and cannot separate") as caught:
        fit = hmrnn.fit(data, start=TWINS, method=method)
    assert caught[0].filename == __file__
    assert not fit.standard_errors().identifiable


@pytest.mark.parametrize(
    "options",
    [
        {"start": hmrnn.HMM((1, 0), ((0.7, 0.3), (0, 1)), TWINS.emission)},
        {"start": TWINS, "known_states": cases.symbols("0 -1x6 1")},
        {"start": TWINS, "zeros": {"transition": np.tri(2, k=-1, dtype=bool)}},
    ],
    ids=["chain", "known_states", "zeros"],
)
def test_equal_emissions_that_something_tells_apart_are_not_reported(options, method):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*identical")
        model = hmrnn.fit(HALVES, method=method, **options).model
    assert model.emission[0, 0] > 0.9 > 0.1 > model.emission[1, 0]


@pytest.mark.parametrize("options", [{"max_iter": 0}, {"frozen": "emission"}])
def test_equal_emission_rows_are_not_identifiable_and_get_no_interval(options, method):
    start = hmrnn.HMM(*cases.SMALL[:2], [(0.3, 0.7)] * 2)
    fit = hmrnn.fit(ROWS, start=start, method=method, **options)
    errors = fit.standard_errors()
    assert not errors.identifiable
    assert np.isnan(errors.transition).all()
    assert np.isnan(errors.intervals()["transition"]).all()
    assert "not identifiable" in fit.summary()


@pytest.mark.parametrize("restarts", [None, 20])
def test_one_state_gives_the_shares_of_the_symbols(restarts, method):
    fit = hmrnn.fit([[0, 2, -1, 0], [0]], n_states=1, restarts=restarts, method=method, tol=1e-14)
    np.testing.assert_allclose(fits.flat(fit.model), (1, 1, 0.75, 0, 0.25), atol=1e-7)
    assert (fit.converged, fit.n_parameters) == (True, 1)  # symbol 1 is only a gap


def test_one_symbol_is_certain(method):
    fit = hmrnn.fit([[0, 0, -1, 0], [0]], n_states=2, method=method, seed=0)
    assert fit.converged
    contract.assert_log_likelihood(fit.log_likelihood, 0, 5)
    assert "not identifiable" in fit.summary()
