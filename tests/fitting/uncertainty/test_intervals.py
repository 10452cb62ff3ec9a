"""Confidence intervals: their limits against independent profiles, and which method gives them."""

import pickle

import numpy as np
import pytest
from scipy import linalg, optimize, stats

import hmrnn_core as hmrnn
from bench.suites.intervals import simulation
from bench.suites.intervals.brute_force import BruteForce
from hmrnn_core.fitting.search import drivers
from hmrnn_core.fitting.uncertainty import limits, refits
from tests.support import agreement, cases, fits
from tests.support.fits import TRUTH, Oracle

CUTOFF = stats.chi2.ppf(0.95, 1)
ROWS, STATES = fits.sample(n_sequences=30)


def limits_of(fit, level=0.95, **options):
    """The lower and the upper ones, as flat vectors."""
    parts = fit.standard_errors().intervals(level, **options).values()
    return np.hstack([part.reshape(2, -1) for part in parts])


def methods_of(fit, **options):
    return fits.flat(fit.standard_errors().intervals(**options).method.values())


def assert_same_limits(actual, expected, share=0.005):
    """To a `share` of each interval's width."""
    assert (abs(actual - expected) <= share * (expected[1] - expected[0])).all()


def forbid_refits(monkeypatch, error=AssertionError):
    def advance(*_):
        raise error

    monkeypatch.setattr(drivers.Driver, "advance", advance)


def deviance(fit, oracle, entry, value, frozen):
    """Twice what holding `entry` at `value` costs the oracle's objective, by scipy."""
    parameters = agreement.parameters_of(fit.model)
    estimate = fits.flat(fit.model)
    ends = np.cumsum([part.size for part in parameters])[:-1]
    free = fits.flat(
        np.full(part.shape, name not in frozen)
        for name, part in zip(agreement.PARAMETERS, parameters, strict=True)
    )

    def loss(at):
        parts = [x.reshape(y.shape) for x, y in zip(np.split(at, ends), parameters, strict=True)]
        objective = oracle.log_likelihood(parts) + oracle.log_prior(parts)
        return -objective / oracle.n_steps, -fits.flat(oracle.counts(parts)) / at / oracle.n_steps

    bounds = np.where(free[:, None], (1e-9, 1), estimate[:, None])
    bounds[entry] = value
    rows = linalg.block_diag(*(np.ones(len(row)) for x in parameters for row in np.atleast_2d(x)))
    sums = optimize.LinearConstraint(rows[rows @ free > 0], 1, 1)
    held = optimize.minimize(loss, estimate, jac=True, bounds=bounds, constraints=sums, tol=1e-7)
    return 2 * oracle.n_steps * (held.fun - loss(estimate)[0])


@pytest.fixture(scope="module")
def pbcseq():
    symbols, lengths = simulation.pbcseq()
    return symbols, hmrnn.fit(hmrnn.Sequences(symbols, lengths), n_states=3, seed=0)


def test_pbcseq_has_every_interval_and_one_sided_ones_on_the_boundary(pbcseq):
    _, fit = pbcseq
    errors = fit.standard_errors()
    intervals = errors.intervals()
    assert intervals["transition"][:, 0, 2] == pytest.approx([0, 0.00689], rel=0.05, abs=0)
    assert errors.status["emission"][0, 2] == "boundary"
    assert intervals["emission"][:, 0, 2] == pytest.approx([0, 0.00682], rel=0.005, abs=0)
    assert methods_of(fit).tolist() == ["profile"] * 5 + ["widened"] + ["profile"] * 15
    low, high = limits_of(fit)
    assert ((low <= fits.flat(fit.model)) & (fits.flat(fit.model) < high)).all()


# transition[2, 0]; transition[2, 2], near 1; emission[0, 2], at 0; emission[0, 1], beside it.
@pytest.mark.parametrize(("entry", "side"), [(9, 1), (11, 1), (14, 1), (13, -1)])
def test_pbcseq_limits_are_those_of_brute_force(pbcseq, entry, side):
    symbols, fit = pbcseq
    expected = BruteForce(symbols, 3, fits.flat(fit.model)).limit(entry, side)
    found = limits_of(fit)[int(side > 0), entry]
    assert found - round(expected) == pytest.approx(expected - round(expected), rel=0.01)


def test_an_entry_at_zero_leaves_it_in_the_refits_of_another(pbcseq):
    symbols, fit = pbcseq
    emission = fit.model.emission.copy()
    emission[0, 2] = 1e-300
    start = hmrnn.HMM(fit.model.initial, fit.model.transition, emission, normalize=True)
    free = limits_of(hmrnn.fit(symbols, start=start, max_iter=0))
    ruled_out = limits_of(hmrnn.fit(symbols, start=start, zeros={"emission": emission < 1e-100}))
    expected = BruteForce(symbols, 3, fits.flat(fit.model)).limit(12, -1)  # emission[0, 0]
    assert free[0, 12] == pytest.approx(expected, abs=2e-5)
    assert ruled_out[0, 12] > expected + 5e-4
    assert ruled_out[:, 14].tolist() == [0, 0]


@pytest.mark.parametrize("extras", ["weights masks", "known prior", "frozen"])
def test_the_deviance_at_a_limit_is_the_cutoff(extras):
    case = cases.case(agreement.parameters_of(TRUTH), *ROWS)
    case = cases.with_masks(case) if "masks" in extras else case
    weights = np.resize([0, 0.5, 1, 3], len(ROWS)) if "weights" in extras else None
    known = None
    if "known" in extras:
        known = [np.where(np.arange(12) % 5, -1, row) for row in STATES]
    prior = 1.5 * ("prior" in extras)
    frozen = ["initial"] * ("frozen" in extras)
    options = {"known_states": known, "pseudocounts": prior, "frozen": frozen}
    fit = hmrnn.fit(agreement.data_of(case, weights), start=TRUTH, **options)
    oracle = Oracle(case.sequences, weights, known, (0 if frozen else prior, prior, prior))
    low, high = limits_of(fit)
    assert deviance(fit, oracle, 3, high[3], frozen) == pytest.approx(CUTOFF, abs=0.02)
    assert deviance(fit, oracle, 6, low[6], frozen) == pytest.approx(CUTOFF, abs=0.02)
    assert (methods_of(fit)[:2] == "fixed").all() == bool(frozen)


def one_state(n_events, n_trials):
    data = hmrnn.Sequences([[0], [1]], weights=[n_trials - n_events, n_events])
    return hmrnn.fit(data, n_states=1, n_symbols=2)


@pytest.mark.parametrize("level", [0.5, 0.95, 1 - 1e-9])
@pytest.mark.parametrize(("n_events", "n_trials"), [(2, 40), (5, 10), (3, 10**9)])
def test_one_state_has_the_binomial_profile(n_events, n_trials, level):
    def log_likelihood(p):
        return n_events * np.log(p) + (n_trials - n_events) * np.log1p(-p)

    found = limits_of(one_state(n_events, n_trials), level)[:, 3]
    deviances = 2 * (log_likelihood(n_events / n_trials) - log_likelihood(found[found > 0]))
    np.testing.assert_allclose(deviances, stats.chi2.ppf(level, 1), rtol=0.005)
    assert found[0] > 0 or level > 0.99


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_no_events_get_the_exact_one_sided_limit_at_0_and_at_1(level):
    fit = one_state(0, 200)
    exact = stats.binomtest(0, 200, alternative="less").proportion_ci(level).high
    np.testing.assert_allclose(limits_of(fit, level)[:, 2:], [[1 - exact, 0], [1, exact]], 1e-4)
    assert methods_of(fit, level=level).tolist() == ["fixed", "fixed", "widened", "widened"]


def test_no_traces_of_a_hidden_event_get_the_exact_limit_too():
    start = hmrnn.HMM([0.5, 0.5], np.eye(2), [[1, 0], [0.75, 0.25]])
    data = hmrnn.Sequences([[0, -1]], weights=[10_000])
    low, high = limits_of(hmrnn.fit(data, start=start, frozen="emission"))[:, 1]
    assert low == 0
    assert stats.binom.pmf(0, 10_000, 0.25 * high) == pytest.approx(0.05, rel=0.01)


def test_rare_events_in_plain_sight_are_covered():
    counts = np.arange(30)
    low, high = np.transpose([limits_of(one_state(n, 1000))[:, 3] for n in counts])
    p = np.linspace(0, 0.01, 2001)[:, None]
    coverage = (stats.binom.pmf(counts, 1000, p) * ((low <= p) & (p <= high))).sum(1)
    assert coverage.min() > 0.915  # with the usual cutoff it falls to 0.84


def test_plenty_of_events_take_no_refit_and_agree_with_the_profile(monkeypatch):
    data = hmrnn.Sequences(ROWS, weights=[1000] * len(ROWS))
    with monkeypatch.context() as patch:
        patch.setattr(limits, "WIDEST_NORMAL", 0)
        profiled = limits_of(hmrnn.fit(data, start=TRUTH))
    fit = hmrnn.fit(data, start=TRUTH)
    forbid_refits(monkeypatch)
    assert set(methods_of(fit)) == {"normal"}
    assert_same_limits(limits_of(fit), profiled, 0.015)


def test_an_entry_that_hangs_on_a_poorly_known_one_is_profiled(pbcseq, monkeypatch):
    symbols, fit = pbcseq
    heavy = hmrnn.fit(hmrnn.Sequences(symbols, weights=[10] * len(symbols)), start=fit.model)
    good_alone = methods_of(heavy, profile=()) == "normal"
    assert set(methods_of(heavy)[good_alone]) == {"normal", "profile"}


def test_swapping_the_states_is_not_taken_for_a_wide_interval():
    low, high = hmrnn.fit(ROWS, n_states=2, seed=0).standard_errors().intervals()["emission"]
    assert high[1, 0] < low[0, 0]
    assert high[0, 2] < low[1, 2]


def test_a_refit_that_ends_above_the_fit_is_reported():
    emission = [(0.8, 0.2, 1e-200), TRUTH.emission[1]]  # Baum-Welch stops before that has grown
    start = hmrnn.HMM(TRUTH.initial, TRUTH.transition, emission)
    stuck = hmrnn.fit(ROWS, start=start, method="baum-welch")
    with pytest.warns(UserWarning, match="above the fit.*more restarts") as caught:
        low, high = limits_of(stuck)
    assert caught[0].filename == __file__
    best = limits_of(hmrnn.fit(ROWS, start=start, method="baum-welch", restarts=8, seed=0))
    assert ((low <= fits.flat(stuck.model)) & (fits.flat(stuck.model) <= high)).all()
    np.testing.assert_allclose(np.sort(high - low), np.sort(best[1] - best[0]), atol=0.1)


@pytest.mark.parametrize("way", ["float32", "loose", "python", "small waves", "copy"])
def test_limits_do_not_depend_on_how_they_were_reached(way, monkeypatch):
    data = hmrnn.Sequences(ROWS, weights=[3] * len(ROWS))
    expected = limits_of(hmrnn.fit(data, start=TRUTH))
    dtype = np.float32 if way == "float32" else np.float64
    start = hmrnn.HMM(*agreement.parameters_of(TRUTH), dtype=dtype)
    options = {"method": "baum-welch", "tol": 2e-4} if way == "loose" else {}
    fit = hmrnn.fit(data, start=start, **options)
    if way == "python":  # as on a GPU
        monkeypatch.setattr(drivers.Driver, "_choose", lambda *_: None)
    if way == "small waves":
        monkeypatch.setattr(refits, "WAVE_BYTES", 300_000)
    if way == "copy":
        fit = pickle.loads(pickle.dumps(fit))
    assert_same_limits(limits_of(fit), expected)


@pytest.mark.parametrize("weight", [1e-6, 1e9])
def test_extreme_weights_still_give_every_interval(pbcseq, weight):
    symbols, fit = pbcseq
    data = hmrnn.Sequences(symbols, weights=[weight] * len(symbols))
    low, high = limits_of(hmrnn.fit(data, start=fit.model))
    np.testing.assert_allclose(high - low, float(weight < 1), atol=1e-5)


def test_symbols_that_never_occur_share_one_profile(monkeypatch):
    ids = np.array([2500, 7, 1200])
    compact = hmrnn.fit(ROWS, start=hmrnn.HMM(*_with_emissions_at(np.arange(3), 4)))
    sparse = hmrnn.fit([ids[row] for row in ROWS], start=hmrnn.HMM(*_with_emissions_at(ids, 3000)))
    expected = compact.standard_errors().intervals()
    monkeypatch.setattr(limits, "MOST_WORK", 10**6)  # not enough for a profile of each
    found = sparse.standard_errors().intervals()
    columns = np.full(3000, 3)
    columns[ids] = range(3)
    assert_same_limits(found["emission"], expected["emission"][..., columns])
    assert_same_limits(found["transition"], expected["transition"])
    np.testing.assert_array_equal(found.method["emission"], expected.method["emission"][:, columns])


def _with_emissions_at(columns, n_symbols):
    emission = np.full((2, n_symbols), 0.1 / (n_symbols - 3))
    emission[:, columns] = 0.9 * TRUTH.emission
    return TRUTH.initial, TRUTH.transition, emission


def test_limits_are_kept_for_each_level_and_cannot_be_spoilt(monkeypatch):
    fit = hmrnn.fit(ROWS, start=TRUTH)
    narrow = limits_of(fit, 0.8)
    wide = limits_of(fit)
    assert ((wide[0] <= narrow[0]) & (narrow[1] < wide[1])).all()
    fit.standard_errors().intervals()["emission"][:] = 0
    forbid_refits(monkeypatch)
    np.testing.assert_array_equal(limits_of(pickle.loads(pickle.dumps(fit))), wide)


def test_saved_errors_hold_no_data_and_a_saved_fit_does():
    fit = hmrnn.fit(ROWS, start=TRUTH)
    found = fit.standard_errors().intervals()
    saved = pickle.dumps(fit.standard_errors())
    assert b"Sequences" not in saved
    np.testing.assert_equal(dict(pickle.loads(saved).intervals()), dict(found))
    with pytest.raises(ValueError, match=r"call intervals\(0.8\) before"):
        pickle.loads(saved).intervals(0.8)
    np.testing.assert_array_equal(
        limits_of(pickle.loads(pickle.dumps(fit)), 0.8), limits_of(fit, 0.8)
    )


def test_ctrl_c_leaves_the_fit_usable(monkeypatch):
    fit = hmrnn.fit(ROWS, start=TRUTH)
    with monkeypatch.context() as patch:
        forbid_refits(patch, KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            limits_of(fit)
    np.testing.assert_array_equal(limits_of(fit), limits_of(hmrnn.fit(ROWS, start=TRUTH)))


def test_too_much_work_is_refused_and_the_advice_works(monkeypatch):
    expected = limits_of(hmrnn.fit(ROWS, start=TRUTH))
    fit = hmrnn.fit(ROWS, start=TRUTH)
    monkeypatch.setattr(limits, "MOST_WORK", 30_000)
    with pytest.raises(ValueError, match=r"12 intervals need .* limited to 4; .*'transition'"):
        limits_of(fit)
    some = limits_of(fit, profile="transition")
    assert_same_limits(some[:, 2:6], expected[:, 2:6])
    assert np.isnan(some[:, 6:]).all()
    assert set(methods_of(fit, profile=())) == {"none"}
    with pytest.raises(ValueError, match="profile has 'moves'"):
        limits_of(fit, profile="moves")
