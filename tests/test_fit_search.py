"""The default search on kinds of data with maxima that plain random starts miss."""

import numpy as np
import pytest

import hmrnn_core as hmrnn

PANEL = hmrnn.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]])


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_period_is_found(seed):
    emission = np.random.default_rng(4 + seed).dirichlet(np.full(4, 25), 3)
    truth = hmrnn.HMM(np.ones(3) / 3, np.roll(np.eye(3), 1, 1) * 0.999 + 0.001 / 3, emission)
    codons = truth.sample(6000, seed=seed).observations
    best = hmrnn.fit(codons, start=truth).log_likelihood
    assert hmrnn.fit(codons, n_states=3, seed=seed).log_likelihood > best - 0.01


def test_gaps_in_the_numbering_are_no_parameters():
    symbols = PANEL.sample(10, n_sequences=100, seed=0).observations
    plain, spaced = (hmrnn.fit(each, n_states=2, seed=0) for each in (symbols, 10 * symbols + 10))
    assert spaced.n_parameters == plain.n_parameters == 7
    assert spaced.bic == pytest.approx(plain.bic, abs=1e-4)
    assert hmrnn.fit(symbols, n_states=2, n_symbols=4, seed=0).n_parameters == 9


def test_errors_say_when_only_a_power_of_the_transitions_shows():
    symbols = PANEL.sample(21, n_sequences=300, seed=0).observations
    assert not any("power" in note for note in _notes(symbols))
    symbols[:, 1::2] = -1
    assert any("power 2" in note for note in _notes(symbols))


def test_errors_say_when_the_fit_did_not_converge():
    symbols = PANEL.sample(21, n_sequences=300, seed=0).observations
    assert any("did not converge" in note for note in _notes(symbols, max_iter=2))


def _notes(symbols, **options):
    return hmrnn.fit(symbols, start=PANEL, **options).standard_errors().notes
