"""What a fit and a comparison report."""

import pickle

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests import cases, fits, processes
from tests.fits import METHODS, ROWS, START, TRUTH


@pytest.mark.parametrize(
    ("options", "n_parameters"),
    [
        ({"start": START}, 5),
        ({"start": START, "pseudocounts": 1}, 5),
        ({"start": START, "frozen": "emission"}, 3),
        ({"start": hmrnn.HMM(*cases.PROGRESSIVE)}, 3),
        ({"n_states": 2, "n_symbols": 3, "zeros": {"initial": [False, True]}}, 6),
    ],
)
def test_criteria_count_free_parameters_and_weighted_observed_steps(options, n_parameters):
    fit = hmrnn.fit(hmrnn.Sequences(ROWS, weights=[1, 2.5, 0]), seed=0, **options)
    assert (fit.n_parameters, fit.n_observations) == (n_parameters, 34 + 2.5 * 24)
    assert fit.aic == pytest.approx(2 * n_parameters - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(np.log(94) * n_parameters - 2 * fit.log_likelihood)


def test_a_set_of_symbols_is_an_observation_and_a_known_state_is_not():
    data = hmrnn.Sequences.from_masks([[(1, 0, 0), (1, 1, 0), (1, 1, 1)]])
    assert hmrnn.fit(data, start=TRUTH, known_states=[0, 1, 1]).n_observations == 2


def test_summary_has_the_facts_and_each_estimate_in_its_place():
    data = hmrnn.Sequences(fits.sample()[0], labels=["{low}", "two\nlines", 3])
    fit = hmrnn.fit(data, n_states=2, restarts=4, seed=0)
    text, model, errors = fit.summary(), fit.model, fit.standard_errors()
    lines = [" ".join(line.split()) for line in text.splitlines()]

    def cells(values, sizes):
        return " ".join(f"{p:.4f} ({error:.4f})" for p, error in zip(values, sizes, strict=True))

    assert f"Log-likelihood {fit.log_likelihood:.4f}" in lines
    assert f"BIC {fit.bic:.2f}, with n = 720 observed steps" in lines
    assert f"Starts {fit.n_best} of 4 reached the best value" in lines
    assert f"from 1 {cells(model.transition[1], errors.transition[1])}" in lines
    assert f"of {{low}} {cells(model.emission[:, 0], errors.emission[:, 0])}" in lines
    assert r"of 'two\nlines'" in text
    assert "(" not in fit.summary(standard_errors=False)


def test_an_unfinished_fit_says_so():
    fit = hmrnn.fit(ROWS, start=START, max_iter=1)
    assert "NOT converged after 1" in fit.summary()
    assert "not converged after 1" in repr(fit)


def test_summary_of_a_large_alphabet_is_cut_short():
    text = hmrnn.fit(np.arange(50), n_states=2, max_iter=0).summary(standard_errors=False)
    assert ("of 29 " in text, "of 30 " in text) == (True, False)
    assert "Only the first 30" in text


def test_a_pickled_fit_gives_its_errors_in_another_process(tmp_path):
    known = [np.where(row == 1, -1, 0) for row in ROWS]
    data = hmrnn.Sequences([*ROWS, ROWS[0]], weights=[1, 2, 3, 4], labels=["a", "b"])
    fit = hmrnn.fit(data, n_states=2, known_states=[*known, known[0]], pseudocounts=1, seed=0)
    (tmp_path / "fit").write_bytes(pickle.dumps(fit))
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).summary())"
    assert processes.run_python("-c", program, tmp_path / "fit") == fit.summary() + "\n"


def test_methods_are_compared_from_the_same_starts():
    observations, _ = fits.sample()
    result = hmrnn.compare(observations, n_states=2, methods=METHODS, seed=0)
    assert tuple(row.method for row in result.rows) == METHODS
    for row, line in zip(result.rows, repr(result).splitlines()[1:], strict=True):
        assert result[row.method] is row
        assert row.fit.restarts.size == 10
        assert row.log_likelihood == pytest.approx(result.common_value + 0.01, abs=1e-3)
        assert row.trace_log_likelihood[-1] == row.log_likelihood
        assert (np.diff([row.trace_seconds, row.trace_log_likelihood]) >= 0).all()
        assert 0 < row.seconds_to(result.common_value) <= row.seconds
        assert row.seconds_to(0) == np.inf
        assert line.split()[:2] == [row.method, f"{row.log_likelihood:.4f}"]
        assert str(row.passes) in line.split()
    unmoved = hmrnn.compare(observations, n_states=2, max_iter=0)
    np.testing.assert_array_equal(*(row.fit.restarts for row in unmoved.rows))
    assert "not converged" in repr(unmoved)


@fits.every_method
def test_a_compared_fit_is_the_fit(method):
    options = {"start": START, "frozen": "initial", "pseudocounts": 0.5}
    (row,) = hmrnn.compare(ROWS, methods=method, **options).rows
    fit = hmrnn.fit(ROWS, method=method, **options)
    fits.assert_same_fit(row.fit, fit)
    assert row.passes == fit.n_passes


def test_small_weights_do_not_make_every_value_the_same():
    result = hmrnn.compare(hmrnn.Sequences(ROWS, weights=[1e-6] * 3), start=START)
    assert result.common_value > result["gradient"].fit.history[0]


def test_plot_of_a_comparison():
    figure = pytest.importorskip("matplotlib.figure")
    result = hmrnn.compare(ROWS, start=START)
    ax = result.plot(figure.Figure().subplots())
    for line, row in zip(ax.lines, result.rows, strict=True):
        np.testing.assert_equal(line.get_data(), (row.trace_seconds, row.trace_log_likelihood))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"methods": []}, "methods"),
        ({"methods": ["adam"]}, "adam"),
        ({"method": "auto"}, "methods"),
    ],
)
def test_bad_comparisons(options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        hmrnn.compare(ROWS, start=START, **options)
