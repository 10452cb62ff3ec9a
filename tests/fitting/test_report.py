"""What a fit and a comparison report."""

import pickle

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import cases, fits, processes
from tests.support.fits import METHODS, ROWS, START, TRUTH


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
    text = fit.summary()
    model = fit.model
    errors = fit.standard_errors()
    lines = [" ".join(line.split()) for line in text.splitlines()]

    def cells(values, sizes):
        return " ".join(f"{p:.4f} ({error:.4f})" for p, error in zip(values, sizes, strict=True))

    assert f"Log-likelihood {fit.log_likelihood:.4f}" in lines
    assert f"BIC {fit.bic:.2f}, with n = 720 observed steps" in lines
    assert f"Starts {fit.n_best} of 4 reached the best value" in lines
    assert f"from 1 {cells(model.transition[1], errors.transition[1])}" in lines
    assert r"Emission of {low} 'two\nlines' 3" in lines
    assert f"state 1 {cells(model.emission[1], errors.emission[1])}" in lines
    assert "(" not in fit.summary(standard_errors=False)


def test_an_unfinished_fit_says_so():
    fit = hmrnn.fit(ROWS, start=START, max_iter=1)
    assert "NOT converged after 1" in fit.summary()
    assert "not converged after 1" in repr(fit)


def lines_of(fit):
    return [" ".join(line.split()) for line in fit.summary(standard_errors=False).splitlines()]


def symbols_shown(fit):
    heads = [line.split()[2:] for line in lines_of(fit) if line.startswith("Emission of")]
    return [int(symbol) for head in heads for symbol in head]


def test_summary_counts_sequences_and_missing_steps():
    plain = lines_of(hmrnn.fit(ROWS, start=START))
    assert plain[:2] == ["Sequences 3", "Steps 68 observed, 1 missing"]
    weighted = lines_of(hmrnn.fit(hmrnn.Sequences(ROWS, weights=[1, 2.5, 0]), start=START))
    assert weighted[:2] == [
        "Sequences 2, of total weight 3.5",
        "Steps 94 observed, 2.5 missing, weighted",
    ]


@pytest.mark.parametrize("options", [{}, {"pseudocounts": 1}, {"n_symbols": 5000}])
@pytest.mark.parametrize("stray", [99, 4999])
def test_summary_shows_a_stray_code_and_how_often_it_occurs(stray, options):
    fit = hmrnn.fit([[0, 0, 1, 0, stray], [1, 0]], n_states=2, restarts=2, seed=0, **options)
    assert symbols_shown(fit) == [0, 1, stray]
    assert "times seen 4 2 1" in lines_of(fit)
    assert f"never occur: {fit.model.n_symbols - 3}." in lines_of(fit)[-1]


def test_summary_shows_symbols_that_were_declared_but_not_seen():
    fit = hmrnn.fit(hmrnn.Sequences(ROWS, labels=["a", "b", "c"]), n_states=2, restarts=2, seed=0)
    assert {"Emission of a b c", "times seen 36 32 0"} <= set(lines_of(fit))


def test_summary_of_a_wide_alphabet_goes_on_below():
    fit = hmrnn.fit(np.arange(50), n_states=2, restarts=1, max_iter=0, seed=0)
    assert symbols_shown(fit) == list(range(50))
    assert max(map(len, fit.summary(standard_errors=False).splitlines())) <= 100
    cells = [
        cell for line in lines_of(fit) if line.startswith("state 1") for cell in line.split()[2:]
    ]
    np.testing.assert_allclose(np.array(cells, float), fit.model.emission[1], atol=5e-5)


def test_summary_of_a_very_wide_alphabet_keeps_both_ends():
    fit = hmrnn.fit([*range(200), 999], n_states=2, restarts=1, max_iter=0, seed=0)
    assert symbols_shown(fit) == [*range(90), *range(191, 200), 999]
    assert "Of 201 symbols, only the first 90 and the last 10 are shown." in lines_of(fit)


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
