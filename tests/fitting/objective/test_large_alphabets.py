"""Fits whose data shows few of many symbols, which search with the others lumped into one."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import agreement, cases, fits

N_SYMBOLS = 3000
IDS = np.array([2500, 7, 1200])
ROWS = fits.sample()[0]
SPARSE = [IDS[row] for row in ROWS]


def start_of(dtype=np.float64):
    """State 2 is never reached."""
    emission = cases.random_case(n_states=3, n_symbols=N_SYMBOLS, lengths=()).emission
    moves = [[0.7, 0.3, 0], [0.4, 0.6, 0], [0.2, 0.3, 0.5]]
    return hmrnn.HMM([0.5, 0.5, 0], moves, emission, dtype=dtype)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"frozen": ["emission"]},
        {"pseudocounts": {"transition": 2.0}},
        {"pseudocounts": {"emission": 0.5}},
    ],
)
def test_updates_are_the_textbook_ones(options, dtype):
    start = start_of(dtype)
    rows = SPARSE[:10]
    prior = [options.get("pseudocounts", {}).get(name, 0) for name in agreement.PARAMETERS]
    oracle = fits.Oracle(rows, prior=prior)
    expected = agreement.parameters_of(start)
    for _ in range(3):
        expected = oracle.update(expected, options.get("frozen", ()))
    fit = hmrnn.fit(rows, start=start, method="baum-welch", max_iter=3, tol=0, **options)
    assert fit.model.dtype == dtype
    fits.assert_parameters(fit.model, expected)
    oracle.assert_scores(fit)
    if not prior[2]:
        np.testing.assert_array_equal(fit.model.emission[2], start.emission[2])


def test_frozen_parts_may_come_from_an_iterator():
    start = start_of()
    fit = hmrnn.fit(SPARSE, start=start, frozen=iter(["transition"]), max_iter=3)
    np.testing.assert_array_equal(fit.model.transition, start.transition)


def test_a_rare_unseen_symbol_stays_possible(dtype):
    start = start_of(dtype)
    emission = start.emission.copy()
    emission[:, 9] = 4 * np.finfo(dtype).smallest_subnormal
    emission[:, 10] = 0
    start = hmrnn.HMM(start.initial, start.transition, emission, dtype=dtype, normalize=True)
    found = hmrnn.fit(SPARSE, start=start, method="gradient").model.emission
    np.testing.assert_array_equal(found > 0, emission > 0)


def test_restarts_may_give_weight_to_symbols_that_had_next_to_none():
    emission = np.zeros((2, N_SYMBOLS))
    emission[:, IDS] = [[0.98, 0.01, 0.01], [0.99, 0.005, 0.005]]
    emission[:, 20:30] = 5e-324
    start = hmrnn.HMM([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], emission)
    fit = hmrnn.fit(SPARSE, start=start, restarts=4, max_iter=0, seed=0)
    fits.Oracle(SPARSE).assert_scores(fit)
    assert fit.model.emission[:, 20:30].min() > 1e-300


def test_no_update_returns_the_start(dtype):
    start = start_of(dtype)
    fit = hmrnn.fit(SPARSE, start=start, max_iter=0)
    np.testing.assert_array_equal(fits.flat(fit.model), fits.flat(start))
    assert fit.n_parameters == 1 + 4 + 3 * (N_SYMBOLS - 1)


@pytest.mark.parametrize("n_symbols", [None, N_SYMBOLS])
def test_sparse_ids_fit_as_their_ranks_do(n_symbols):
    ranks = IDS.argsort().argsort()
    options = {"n_states": 2, "seed": 0, "tol": 1e-12}
    compact = hmrnn.fit([ranks[row] for row in ROWS], **options)
    fit = hmrnn.fit(SPARSE, n_symbols=n_symbols, **options)
    fits.Oracle(SPARSE).assert_at_top(fit)
    assert fit.log_likelihood == pytest.approx(compact.log_likelihood, abs=1e-8)
    seen = fit.model.emission[:, np.sort(IDS)]
    np.testing.assert_allclose(seen, compact.model.emission, atol=1e-5)
    assert fit.n_parameters == (3 + 2 * (N_SYMBOLS - 1) if n_symbols else compact.n_parameters)
    errors = fit.standard_errors().emission[:, np.sort(IDS)]
    np.testing.assert_allclose(errors, compact.standard_errors().emission, rtol=1e-3)


def test_an_impossible_sequence_is_named():
    start = start_of()
    emission = start.emission * (np.arange(N_SYMBOLS) != 9)
    start = hmrnn.HMM(start.initial, start.transition, emission, normalize=True)
    with pytest.raises(hmrnn.ImpossibleSequenceError, match="sequence 1, step 2"):
        hmrnn.fit([[7, 8], [7, 7, 9]], start=start)
