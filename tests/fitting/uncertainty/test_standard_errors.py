"""Standard errors: their values, and what is said where there are none."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.fitting.uncertainty import standard_errors as errors_module
from tests.support import agreement, cases, fits
from tests.support.fits import ROWS, START, TRUTH, Oracle

VAGUE = hmrnn.HMM(cases.EVEN, ((0.6, 0.4), (0.4, 0.6)), ((0.4, 0.3, 0.3), (0.3, 0.3, 0.4)))


def statuses(fit):
    return set(fits.flat(fit.standard_errors().status.values()))


@pytest.mark.parametrize(
    "extras", ["", "weights", "masks", "known", "prior", "frozen", "weights masks known prior"]
)
def test_errors_are_those_of_the_oracles_hessian(extras):
    observations, states = fits.sample(n_sequences=100)
    rng = np.random.default_rng(0)
    rows = [np.where(rng.random(12) < 0.1, -1, row) for row in observations]
    case = cases.case(agreement.parameters_of(TRUTH), *rows, rows[0], "", "2")
    case = cases.with_masks(case) if "masks" in extras else case
    weights = rng.choice([0, 0.5, 1, 3], len(case.lengths)) if "weights" in extras else None
    known = None
    prior = 1.5 * ("prior" in extras)
    if "known" in extras:
        known = [np.where(rng.random(12) < 0.2, row, -1) for row in states]
        known += [np.full(n, -1) for n in case.lengths[-3:]]
    frozen = ["transition"] * ("frozen" in extras)
    options = {"known_states": known, "pseudocounts": prior, "frozen": frozen, "tol": 1e-10}
    fit = hmrnn.fit(agreement.data_of(case, weights), start=TRUTH, **options)
    assert np.sum(fits.flat(fit.standard_errors()) > 0) >= 10 - 2 * len(frozen)  # of 12
    assert (fit.standard_errors().transition == 0).all() == bool(frozen)
    fits.assert_errors(fit, Oracle(case.sequences, weights, known, (prior,) * 3))


def test_errors_follow_the_states_into_their_order():
    observations, _ = fits.sample(n_sequences=30)
    found = [hmrnn.fit(observations, n_states=2, seed=seed, tol=1e-10) for seed in range(4)]
    fits.assert_errors(found[0], Oracle(observations))
    for fit in found[1:]:
        np.testing.assert_allclose(*(fits.flat(f.standard_errors()) for f in (fit, found[0])), 1e-3)


def test_errors_of_data_that_needs_the_exact_redo():
    rows = [cases.symbols(each) for each in ("0x5 1x9 0 1x20", "0x30 1 0x4 1x8", "1x300 0x900")]
    weights = [1000, 1000, 1]
    start = hmrnn.HMM(*cases.PROGRESSIVE)
    fit = hmrnn.fit(hmrnn.Sequences(rows, weights=weights), start=start, tol=1e-10)
    assert statuses(fit) == {"estimated", "fixed"}
    fits.assert_errors(fit, Oracle(rows, weights))


def test_one_state_has_binomial_errors_and_logit_intervals():
    errors = hmrnn.fit(cases.symbols("0x300 -1 1x100"), n_states=1).standard_errors()
    np.testing.assert_allclose(errors.emission, np.sqrt(0.75 * 0.25 / 400), rtol=1e-6)
    logits = np.log(3) + np.array([-1, 1]) * 1.6448536 * np.sqrt(1 / 300 + 1 / 100)
    limits = errors.intervals(0.9)
    np.testing.assert_allclose(limits["emission"][:, 0, 0], 1 / (1 + np.exp(-logits)), rtol=1e-6)
    np.testing.assert_array_equal(limits["initial"], [[1], [1]])
    with pytest.raises(ValueError, match="level is 95"):
        errors.intervals(95)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_weights_are_frequencies(weight):
    observations, _ = fits.sample()
    plain, weighted = (
        hmrnn.fit(hmrnn.Sequences(observations, weights=[each] * 60), start=TRUTH).standard_errors()
        for each in (1, weight)
    )
    np.testing.assert_allclose(fits.flat(weighted) * np.sqrt(weight), fits.flat(plain), rtol=1e-3)


@fits.every_method
def test_boundary_gets_no_error_and_is_held_for_the_others(method):
    observations, _ = fits.sample(400, 1)  # one sequence has one first state
    fit = hmrnn.fit(observations, start=TRUTH, method=method)
    errors = fit.standard_errors()
    assert errors.identifiable
    assert (errors.status["initial"] == "boundary").all()
    assert np.isnan(errors.initial).all()
    assert errors.intervals()["initial"].tolist() == [[0, 0], [1, 1]]  # and that is hidden
    assert "initial[0], initial[1]" in errors.notes[0]
    assert (errors.status["transition"] == "estimated").all()
    fits.assert_errors(fit, Oracle(observations))


def test_rows_that_the_data_never_visits():
    start = hmrnn.HMM((1, 0), ((1, 0), (0.2, 0.8)), START.emission)
    errors = hmrnn.fit(ROWS, start=start).standard_errors()
    assert errors.status["emission"][:, 0].tolist() == ["estimated", "not identifiable"]
    assert "never visits" in repr(errors)
    assert errors.intervals().method["emission"][:, 0].tolist() == ["profile", "none"]


@fits.every_method
@pytest.mark.parametrize("n_sequences", [300, 100_000])
def test_two_steps_cannot_identify_two_states(n_sequences, method):
    observations = START.sample(2, n_sequences=n_sequences, seed=0).observations
    fit = hmrnn.fit(observations, start=START, method=method)
    assert statuses(fit) == {"not identifiable"}
    assert np.isnan(fits.flat(fit.standard_errors())).all()
    assert np.isnan(fits.flat(fit.standard_errors().intervals().values())).all()


@pytest.mark.parametrize("n_sequences", [10, 300])
@pytest.mark.parametrize("max_iter", [0, 1, 5])
def test_an_unfinished_fit_is_not_taken_for_an_unidentifiable_model(max_iter, n_sequences):
    observations, _ = fits.sample(20, n_sequences)
    fit = hmrnn.fit(observations, start=VAGUE, method="baum-welch", max_iter=max_iter)
    assert statuses(fit) == {"not at a maximum"}
    assert np.isnan(fits.flat(fit.standard_errors())).all()
    assert np.isnan(fits.flat(fit.standard_errors().intervals().values())).all()
    assert "fit further" in fit.summary()


def test_too_many_estimates_are_refused(monkeypatch):
    monkeypatch.setattr(errors_module, "MOST_ESTIMATES", 11)
    fit = hmrnn.fit(fits.sample()[0], start=TRUTH)
    with pytest.raises(ValueError, match="limited to 11 probabilities, and this fit has 12"):
        fit.standard_errors()
    assert "Emission" in fit.summary(standard_errors=False)
