"""`fit` from starts of its own: seeds, the best run, and the order and names in its model."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.fitting import task
from tests.support import agreement, cases, fits
from tests.support.fits import ROWS, START, TRUTH, Oracle, every_method

THREE = hmrnn.HMM(np.ones(3), 8 * np.eye(3) + 1, 12 * np.eye(3) + 1, normalize=True)


def test_seed_decides_the_starts():
    first, again, other = (hmrnn.fit(ROWS, n_states=2, seed=seed, max_iter=5) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.history, again.history)
    np.testing.assert_array_equal(fits.flat(first.model), fits.flat(again.model))
    assert first.history[0] != other.history[0]


@every_method
@pytest.mark.parametrize("truth", [TRUTH, THREE], ids=["two", "three"])
@pytest.mark.parametrize("seed", range(3))
def test_every_seed_recovers_the_model_with_its_states_by_mean_symbol(truth, seed, method):
    observations, _ = fits.sample(30, 100, truth)
    fit = hmrnn.fit(observations, n_states=truth.n_states, seed=seed, method=method)
    from_truth = hmrnn.fit(observations, start=truth, tol=1e-10)
    assert fit.log_likelihood == pytest.approx(from_truth.log_likelihood, abs=1e-3)
    np.testing.assert_allclose(fits.flat(fit.model), fits.flat(from_truth.model), atol=1e-3)


@every_method
@pytest.mark.parametrize("restarts", [1, 2, 9, 41])
def test_result_is_the_best_of_the_runs_and_counts_those_that_reached_it(restarts, method):
    observations, _ = fits.sample(15, 10, THREE)
    fit = hmrnn.fit(observations, n_states=3, restarts=restarts, seed=0, method=method)
    assert fit.restarts.shape == (restarts,)
    assert fit.log_likelihood == fit.restarts.max()
    reached = fit.restarts >= fit.log_likelihood - 0.01
    assert fit.n_independent == min(restarts, 20)
    assert max(reached[:20].sum(), 1) <= fit.n_best <= reached.sum()
    assert fit.n_passes >= fit.n_iter + restarts
    assert (np.diff(fit.history) > 0).all()
    Oracle(observations).assert_scores(fit)


@every_method
def test_restarts_rescue_a_start_that_cannot_move(method):
    start = hmrnn.HMM(cases.EVEN, [cases.EVEN] * 2, [cases.EVEN] * 2)
    fit = hmrnn.fit(ROWS, start=start, restarts=8, seed=0, method=method)
    best = hmrnn.fit(ROWS, start=START).log_likelihood
    assert fit.restarts[0] < best - 10
    assert fit.log_likelihood == pytest.approx(best, abs=1e-4)


@every_method
def test_runs_that_do_not_fit_in_memory_together_take_turns(method, monkeypatch):
    monkeypatch.setattr(task, "MEMORY_BYTES", 3000)
    fit = hmrnn.fit(ROWS, n_states=2, restarts=13, seed=0, method=method)
    assert fit.restarts.size == 13
    assert fit.log_likelihood == fit.restarts.max()
    Oracle(ROWS).assert_scores(fit)


def test_alphabet_comes_from_the_data_unless_given():
    assert hmrnn.fit([0, 2, -1, 0], n_states=2, seed=0, max_iter=1).model.n_symbols == 3
    model = hmrnn.fit(ROWS, n_states=2, n_symbols=3, seed=0).model
    np.testing.assert_allclose(model.emission[:, 2], 0, atol=1e-6)


def test_labels_of_the_data_are_kept():
    data = hmrnn.Sequences(ROWS, labels=["well", "ill", "unseen"])
    assert hmrnn.fit(data, n_states=2, seed=0).model.labels == data.labels
    with pytest.raises(ValueError, match="3 labels"):
        hmrnn.fit(data, n_states=2, n_symbols=4)


@pytest.mark.parametrize("known", [None, [np.where(row == 1, 0, -1) for row in ROWS]])
def test_data_is_matched_by_name_to_the_labels_of_the_start(known):
    start = hmrnn.HMM(*agreement.parameters_of(START), labels=["well", "ill"])
    swapped = [np.where(row < 0, -1, 1 - row) for row in ROWS]
    data = hmrnn.Sequences(swapped, labels=["ill", "well"])
    fit = hmrnn.fit(data, start=start, known_states=known)
    assert fit.model.labels == start.labels
    fits.assert_same_fit(fit, hmrnn.fit(ROWS, start=START, known_states=known))
