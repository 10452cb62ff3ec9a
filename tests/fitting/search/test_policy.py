"""The default search on kinds of data with maxima that plain random starts miss."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from bench.suites.fitting import data as targets
from hmrnn_core.fitting.search import policy
from hmrnn_core.fitting.search.multistart import MultiStart
from tests.support import contract, fits

PANEL = hmrnn.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]])


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_period_is_found(seed):
    emission = np.random.default_rng(4 + seed).dirichlet(np.full(4, 25), 3)
    truth = hmrnn.HMM(np.ones(3) / 3, np.roll(np.eye(3), 1, 1) * 0.999 + 0.001 / 3, emission)
    codons = truth.sample(6000, seed=seed).observations
    best = hmrnn.fit(codons, start=truth).log_likelihood
    assert hmrnn.fit(codons, n_states=3, seed=seed).log_likelihood > best - 0.01


def simulate(allowed, n_sequences, n_steps):
    """Sequences from a chain with only the `allowed` moves, and the value of a fit from it."""
    rng = np.random.default_rng(0)
    k = len(allowed)
    transition = rng.uniform(0.5, 1.5, (k, k)) * allowed + 12 * np.eye(k)
    emission = rng.dirichlet(np.full(6, 0.2), k) + 0.005
    truth = hmrnn.HMM(np.ones(k), transition, emission, normalize=True)
    symbols = truth.sample(n_steps, n_sequences=n_sequences, seed=0).observations
    return symbols, hmrnn.fit(symbols, start=truth).log_likelihood


BLOCKS = ~targets.between_blocks((3, 4))
SHUFFLE = [3, 0, 5, 1, 6, 2, 4]
PATTERNS = {
    "blocks": BLOCKS,
    "shuffled_blocks": ~targets.between_blocks((2, 2, 3))[np.ix_(SHUFFLE, SHUFFLE)],
    "left_to_right": np.eye(7, dtype=bool) | np.eye(7, k=1, dtype=bool),
    "band": abs(np.subtract.outer(range(7), range(7))) <= 1,
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_chains_with_structural_zeros_are_found(pattern):
    forbidden = ~PATTERNS[pattern]
    symbols, best = simulate(PATTERNS[pattern], 80, 30)
    for seed in range(2):
        fit = hmrnn.fit(symbols, n_states=7, zeros={"transition": forbidden}, seed=seed)
        assert fit.log_likelihood > best - 0.01
        assert fit.converged
        contract.assert_zeros_kept(fit.model.transition, forbidden)


def test_the_mixture_of_school_leavers_is_found():
    try:
        target = targets.mvad_mixture()
    except targets.UnavailableError as reason:
        pytest.skip(str(reason))
    fit = hmrnn.fit(target.data, n_states=7, zeros=target.zeros, seed=27)
    assert fit.log_likelihood == pytest.approx(-16221.729, abs=1e-3)


def test_perturbed_starts_that_return_to_the_best_value_do_not_confirm_it():
    fit = hmrnn.fit(fits.sample(30, 100)[0], n_states=2, restarts=64, seed=0)
    reached = fit.restarts > fit.log_likelihood - 0.01
    assert reached[32:].any()
    assert (fit.n_best, fit.n_independent) == (reached[:32].sum(), 32)
    assert f"{fit.n_best} of 32 independent starts" in repr(fit)
    text = " ".join(fit.summary(standard_errors=False).split())
    assert f"Starts {fit.n_best} of 32 reached the best value Perturbed runs 32," in text
    assert "NOT confirmed" not in text


def test_a_value_that_only_one_lineage_reached_is_not_confirmed():
    fit = hmrnn.fit(fits.sample()[0], n_states=2, restarts=40, max_iter=0, seed=0)
    assert fit.n_best == 1
    assert "NOT confirmed" in fit.summary(standard_errors=False)


@pytest.fixture
def origins(monkeypatch):
    """For each run that is made, the independent start that it comes from."""
    found = []
    run = MultiStart.run

    def recorded(multistart, starts, n_vectors, watch, base=None):
        own = range(len(found), len(found) + len(starts))
        found.extend([base.origin] * len(starts) if base else own)
        run(multistart, starts, n_vectors, watch, base)

    monkeypatch.setattr(MultiStart, "run", recorded)
    return found


def test_a_default_search_goes_on_until_four_lineages_agree(origins):
    symbols, _ = simulate(PATTERNS["band"], 80, 30)
    origins.clear()
    fit = hmrnn.fit(symbols, n_states=7, zeros={"transition": ~PATTERNS["band"]}, seed=0)
    reached = np.flatnonzero(fit.restarts >= fit.log_likelihood - 0.01)
    assert fit.n_best == len({origins[run] for run in reached}) == 4
    assert fit.n_independent == len(set(origins))
    assert sum(origins[run] == run for run in reached) < 4  # so it had to go on


def test_a_search_that_finds_no_agreement_ends(monkeypatch):
    monkeypatch.setattr(policy, "ENOUGH_AT_BEST", np.inf)
    fit = hmrnn.fit(fits.ROWS, n_states=2, max_iter=0, seed=0)
    assert 6 * 48 <= fit.n_passes == fit.restarts.size < 7 * 48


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
