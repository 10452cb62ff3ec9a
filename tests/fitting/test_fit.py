"""`fit` from a given start: the textbook iterates, never losing ground, and when it stops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmrnn_core as hmrnn
from tests.inference.test_properties import possible_cases, quick
from tests.support import agreement, cases, contract, fits, oracles
from tests.support.fits import ROWS, START, TRUTH, Oracle, assert_parameters, every_method

NEED_THE_EXACT_REDO = (
    "lost_state_revives",
    "lost_in_both_directions",
    "underflow_within_one_step",
    "subnormal_parameters",
    "lost_among_healthy",
)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("kind", cases.KINDS)
def test_iterates_and_history_are_the_textbook_ones(kind, masked):
    case = cases.random_case(kind, lengths=[12, 0, 1, 30, 7])
    case = cases.with_masks(case) if masked else case
    weights = np.array([2, 1, 0.5, 1, 0])
    iterates = [case.parameters]
    oracle = Oracle(case.sequences, weights)
    for _ in range(3):
        iterates.append(oracles.baum_welch_update(iterates[-1], case.sequences, weights))

    data = agreement.data_of(case, weights)
    start = agreement.model_of(case)
    fit = hmrnn.fit(data, start=start, method="baum-welch", max_iter=3, tol=0)
    assert fit.n_iter == 3
    assert_parameters(fit.model, iterates[-1])
    history = [oracle.log_likelihood(each) for each in iterates]
    contract.assert_log_likelihood(fit.history, history, oracle.n_steps)
    assert fit.log_likelihood == fit.history[-1]


@pytest.mark.parametrize("name", NEED_THE_EXACT_REDO)
def test_update_that_needs_the_exact_redo(name):
    case = cases.HARD[name]
    start = agreement.model_of(case)
    fit = hmrnn.fit(case.sequences, start=start, method="baum-welch", max_iter=1, tol=0)
    assert_parameters(fit.model, oracles.baum_welch_update(case.parameters, case.sequences))


def assert_climbs(case, method, **options):
    oracle = Oracle(case.sequences)
    fit = hmrnn.fit(case.sequences, start=agreement.model_of(case), method=method, **options)
    at_start = oracle.log_likelihood(case.parameters)
    contract.assert_log_likelihood(fit.history[0], at_start, oracle.n_steps)
    assert (np.diff(fit.history) >= 0).all()
    oracle.assert_scores(fit)
    contract.assert_zeros_kept(fits.flat(fit.model), fits.flat(case) == 0)


@every_method
@settings(quick, max_examples=40)
@given(possible_cases().filter(lambda case: any(case.lengths)), st.sampled_from([1, 3, 50]))
def test_no_update_loses_likelihood(method, case, max_iter):
    assert_climbs(case, method, max_iter=max_iter)


@every_method
@pytest.mark.parametrize("name", NEED_THE_EXACT_REDO)
def test_no_update_loses_likelihood_in_the_exact_redo(name, method):
    assert_climbs(cases.HARD[name], method)


@every_method
def test_a_state_that_comes_into_use_late_does_not_end_the_fit(method):
    """Its rows' counts grow from nothing, so the curvature learnt before then says nothing."""
    case = cases.random_case("extreme", 3, 4, lengths=[11, 32, 55, 24, 56, 18], seed=1337)
    fit = hmrnn.fit(case.sequences, start=agreement.model_of(case), method=method)
    oracle = Oracle(case.sequences)
    updated = oracle.update(agreement.parameters_of(fit.model))
    assert fit.converged
    assert oracle.log_likelihood(updated) < fit.log_likelihood + 1e-4


@every_method
def test_every_method_reaches_the_same_maximum(method):
    observations, _ = fits.sample()
    fit = hmrnn.fit(observations, start=TRUTH, method=method, tol=1e-10)
    Oracle(observations).assert_at_top(fit)
    textbook = hmrnn.fit(observations, start=TRUTH, method="baum-welch", tol=1e-10)
    assert fit.log_likelihood == pytest.approx(textbook.log_likelihood, abs=1e-7)
    assert fit.method == method
    assert method == "baum-welch" or fit.n_passes < textbook.n_passes


@every_method
@pytest.mark.parametrize("scale", [1e-250, 1e-6, 1e6, 1e250])
def test_the_scale_of_the_weights_does_not_move_the_maximum(scale, method):
    observations, _ = fits.sample()
    plain = hmrnn.fit(observations, start=TRUTH, tol=1e-10)
    data = hmrnn.Sequences(observations, weights=np.full(len(observations), scale))
    fit = hmrnn.fit(data, start=TRUTH, method=method)
    assert fit.converged
    assert fit.log_likelihood / scale == pytest.approx(plain.log_likelihood, abs=1e-4)


def test_baum_welch_stops_at_the_first_update_that_meets_a_rule():
    observations, _ = fits.sample()

    def run(**options):
        return hmrnn.fit(observations, start=TRUTH, method="baum-welch", **options)

    history = run(max_iter=60, tol=0).history
    models = np.array([fits.flat(run(max_iter=n, tol=0).model) for n in range(61)])
    met = {
        ("tol", 1e-3): np.diff(history) < 1e-3,
        ("relative_tol", 1e-5): np.diff(history) < 1e-5 * abs(history[1:]),
        ("parameter_tol", 1e-4): abs(np.diff(models, axis=0)).max(1) < 1e-4,
    }
    for rule, updates in met.items():
        fit = run(**dict([rule]))
        assert (fit.converged, fit.n_iter) == (True, 1 + np.flatnonzero(updates)[0]), rule
    assert run(**dict(list(met))).n_iter == 1 + min(updates.argmax() for updates in met.values())


@every_method
@pytest.mark.parametrize("rule", ["tol", "relative_tol", "parameter_tol"])
def test_a_stricter_rule_goes_on_along_the_same_path(rule, method):
    observations, _ = fits.sample()
    loose, strict = (
        hmrnn.fit(observations, start=TRUTH, method=method, **{rule: size}) for size in (1e-2, 1e-9)
    )
    assert (loose.converged, strict.converged) == (True, True)
    assert loose.n_iter < strict.n_iter
    np.testing.assert_array_equal(loose.history, strict.history[: loose.n_iter + 1])


def test_zero_tol_makes_every_textbook_update_even_at_the_optimum():
    fit = hmrnn.fit(ROWS, start=START, method="baum-welch", max_iter=700, tol=0)
    assert (fit.n_iter, fit.converged) == (700, False)
    assert np.ptp(fit.history[100:]) < 1e-12


@every_method
def test_no_updates_return_the_start(method):
    fit = hmrnn.fit(ROWS, start=START, method=method, max_iter=0)
    assert (fit.n_iter, fit.converged) == (0, False)
    np.testing.assert_array_equal(fits.flat(fit.model), fits.flat(START))
    Oracle(ROWS).assert_scores(fit)


@pytest.mark.parametrize("options", [{"max_iter": 0}, {"frozen": "emission"}, {}])
def test_log_likelihood_belongs_to_a_model_whose_rows_only_nearly_sum_to_one(options):
    start = hmrnn.HMM(*(np.array(part) * (1 + 5e-7) for part in cases.SMALL))
    Oracle(ROWS).assert_scores(hmrnn.fit(ROWS, start=start, **options))


@every_method
def test_states_keep_the_order_of_the_start(method):
    mirrored = hmrnn.HMM(START.initial[::-1], START.transition[::-1, ::-1], START.emission[::-1])
    one, other = (
        hmrnn.fit(ROWS, start=each, method=method, max_iter=6).model for each in (START, mirrored)
    )
    assert_parameters(other, [one.initial[::-1], one.transition[::-1, ::-1], one.emission[::-1]])


@every_method
def test_float32_start_converges_as_far_as_float64(method):
    observations, _ = fits.sample()
    single = hmrnn.HMM(*agreement.parameters_of(TRUTH), dtype=np.float32)
    fit, double = (
        hmrnn.fit(observations, start=start, method=method)
        for start in (single, hmrnn.HMM(*agreement.parameters_of(single)))
    )
    assert (fit.model.dtype, fit.n_iter) == (np.float32, double.n_iter)
    assert_parameters(fit.model, double.model)
    Oracle(observations).assert_scores(fit)


def test_padded_array_with_lengths():
    fit = hmrnn.fit(cases.pad(ROWS, 999), lengths=[len(row) for row in ROWS], start=START)
    fits.assert_same_fit(fit, hmrnn.fit(ROWS, start=START))


@every_method
def test_repeats_count_as_weights_do(method):
    repeated = [ROWS[0], ROWS[1], [], ROWS[0], ROWS[2], [], ROWS[0]]
    data = hmrnn.Sequences(repeated, weights=[0, 1, 1, 2.5, 0, 1, 0.5])
    options = {"start": START, "method": method, "max_iter": 5}
    fit = hmrnn.fit(data, **options)
    fits.assert_same_fit(fit, hmrnn.fit(hmrnn.Sequences(ROWS[:2], weights=[3, 1]), **options))
    Oracle(ROWS[:2], [3, 1]).assert_scores(fit)
    assert data.weights.tolist() == [0, 1, 1, 2.5, 0, 1, 0.5]
