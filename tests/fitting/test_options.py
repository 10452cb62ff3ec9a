"""Structural zeros, frozen parts and pseudo-counts; and options that are refused."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, contract, fits
from tests.support.fits import ROWS, START, TRUTH, Oracle, every_method

NO_RETURN = np.tri(2, k=-1, dtype=bool)


@every_method
@pytest.mark.parametrize("n_states", [2, 3])
def test_zeros_stay_where_they_were_put(n_states, method):
    """The symbols fall, so that putting the states in order would move the zeros."""
    rows = [cases.symbols(f"2x{n} 1 2 1x5 0 1 0x{9 - n}") for n in range(2, 8)]
    zeros = {"initial": np.arange(n_states) > 0, "transition": np.tri(n_states, k=-1, dtype=bool)}
    fit = hmrnn.fit(rows, n_states=n_states, zeros=zeros, seed=0, method=method, tol=1e-10)
    for part, mask in zeros.items():
        contract.assert_zeros_kept(getattr(fit.model, part), mask)
    Oracle(rows).assert_at_top(fit)


def test_zeros_rescale_the_rest_of_a_row_of_the_start():
    fit = hmrnn.fit(ROWS, start=START, zeros={"transition": NO_RETURN.tolist()}, max_iter=0)
    np.testing.assert_array_equal(fit.model.transition, [START.transition[0], (0, 1)])


@every_method
@pytest.mark.parametrize("restarts", [1, 6])
@pytest.mark.parametrize("frozen", ["initial", ["transition", "emission"], agreement.PARAMETERS])
def test_frozen_parts_keep_their_bits_and_the_rest_is_fitted(frozen, restarts, method):
    observations, _ = fits.sample(n_sequences=20)
    options = {"frozen": frozen, "restarts": restarts, "seed": 0, "method": method}
    fit = hmrnn.fit(observations, start=TRUTH, tol=1e-10, **options)
    for part in agreement.PARAMETERS:
        assert np.array_equal(getattr(fit.model, part), getattr(TRUTH, part)) == (part in frozen)
    Oracle(observations).assert_at_top(fit, frozen)


@pytest.mark.parametrize(
    ("pseudocounts", "prior"),
    [
        (0.5, (0.5, 0.5, 0.5)),
        ({"emission": [1, 4]}, (0, 0, np.array([1, 4]))),
        ({"initial": 2, "transition": 5 * np.eye(2) + 1}, (2, 5 * np.eye(2) + 1, 0)),
    ],
)
def test_pseudocounts_are_added_to_the_counts_but_fill_no_zero(pseudocounts, prior):
    start = hmrnn.HMM(*cases.PROGRESSIVE)
    oracle = Oracle(ROWS, prior=prior)
    fit = hmrnn.fit(ROWS, start=start, pseudocounts=pseudocounts, method="baum-welch", max_iter=1)
    fits.assert_parameters(fit.model, oracle.update(agreement.parameters_of(start)))
    oracle.assert_scores(fit)


def test_states_keep_the_places_that_a_prior_gives_them():
    counts = np.array([[0.0, 20], [20, 0]])
    fit = hmrnn.fit(ROWS, n_states=2, pseudocounts={"emission": counts}, seed=0, tol=1e-10)
    Oracle(ROWS, prior=(0, 0, counts)).assert_at_top(fit)


def test_none_leaves_an_option_out():
    names = ("restarts", "zeros", "frozen", "pseudocounts", "known_states", "tol")
    fit = hmrnn.fit(ROWS, start=START, **dict.fromkeys(names))
    fits.assert_same_fit(fit, hmrnn.fit(ROWS, start=START))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"start": None}, "n_states"),
        ({"start": None, "n_states": 0}, "n_states"),
        ({"start": None, "n_states": 2.5}, "n_states"),
        ({"start": None, "n_states": 2, "n_symbols": 1}, "sequence 0, step 9"),
        ({"start": None, "n_states": 2, "frozen": "initial"}, "give start"),
        ({"start": cases.SMALL}, "start"),
        ({"n_states": 3}, "n_states"),
        ({"n_symbols": 3}, "n_symbols"),
        ({"method": "newton"}, "method"),
        ({"restarts": 0}, "restarts"),
        ({"restarts": 1.5}, "restarts"),
        ({"restarts": 10**9}, "restarts is 1000000000"),
        ({"pseudocounts": 1e308}, "pseudocounts"),
        ({"max_iter": -1}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"tol": np.nan}, "tol"),
        ({"relative_tol": "small"}, "relative_tol"),
        ({"parameter_tol": -1}, "parameter_tol"),
        ({"device": "tpu"}, "device"),
        ({"frozen": "transitions"}, "frozen has 'transitions'"),
        ({"frozen": True}, "frozen"),
        ({"frozen": {"initial": False}}, "frozen"),
        ({"frozen": "transition", "zeros": {"transition": NO_RETURN}}, "transition is frozen"),
        ({"zeros": NO_RETURN}, "zeros.*dict"),
        ({"zeros": {"moves": NO_RETURN}}, "zeros has 'moves'"),
        ({"zeros": {"transition": np.eye(2)}}, "booleans"),
        ({"zeros": {"initial": NO_RETURN}}, r"zeros\['initial'\] has shape"),
        ({"zeros": {"emission": np.tri(2, dtype=bool)}}, "row 1"),
        ({"pseudocounts": -1}, "pseudocounts"),
        ({"pseudocounts": "1"}, "pseudocounts"),
        ({"pseudocounts": [1, 1]}, "pseudocounts.*dict"),
        ({"pseudocounts": {"emission": [1, 1, 1]}}, "pseudocounts.*shape"),
        ({"pseudocounts": {"emission": [1, np.inf]}}, r"\[0, 1\]"),
    ],
)
def test_bad_options(options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        hmrnn.fit(ROWS, **({"start": START} | options))


def test_options_are_keyword_only():
    with pytest.raises(TypeError):
        hmrnn.fit(ROWS, 2)


@pytest.mark.parametrize("data", [[-1, -1], [], [[], []], hmrnn.Sequences(ROWS, weights=[0, 0, 0])])
def test_nothing_to_fit(data):
    with pytest.raises(ValueError, match="nothing to fit"):
        hmrnn.fit(data, n_states=2)


def test_a_model_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match="1000000 states"):
        hmrnn.fit(ROWS, n_states=10**6)
