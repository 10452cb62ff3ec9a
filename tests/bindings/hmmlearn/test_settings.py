"""Fits of the hmmlearn classes under default priors, changed settings and degenerate counts."""

import ast
import pickle
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.hmmlearn_models import (
    COVARIANCE_TYPES,
    LENGTHS,
    ONE_OF_EACH,
    assert_same_fit,
    build,
    draw,
    ours,
    pair,
    theirs,
)
from tests.support.processes import ROOT

from hmmlearn.base import ConvergenceMonitor  # isort: skip

STATES = np.arange(400) // 50 % 2
NOISE = np.random.default_rng(0).normal(size=(400, 2))
RETURNS = 1e-3 * NOISE[:, :1] * (1 + 3 * STATES[:, None])
SEPARATED = NOISE[:, :1] + 5 * STATES[:, None]


def gaussian(library, covariance_type="diag", **options):
    return library.GaussianHMM(2, covariance_type, random_state=0, **options)


def fit_quietly(model, X):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return model.fit(X)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_default_prior_that_outweighs_the_data_warns_and_changes_nothing(covariance_type):
    with pytest.warns(UserWarning, match="covars_prior outweighs .* fit again") as caught:
        mine = gaussian(ours, covariance_type).fit(RETURNS)
    assert [each.filename for each in caught] == [__file__]
    assert_same_fit(mine, gaussian(theirs, covariance_type).fit(RETURNS))


@pytest.mark.parametrize(
    "X",
    [np.hstack([SEPARATED, RETURNS]), 1e-3 * NOISE + STATES[:, None], 1e-9 * RETURNS],
    ids=["one_column", "far_apart", "tiny"],
)
def test_other_data_that_the_prior_outweighs(X):
    with pytest.warns(UserWarning, match="covars_prior outweighs"):
        gaussian(ours).fit(X)


def test_either_mend_in_the_warning_finds_the_states():
    with pytest.warns(UserWarning, match="covars_prior") as caught:
        gaussian(ours).fit(RETURNS)
    found = re.findall(r"(\w+)=([\de-]+)", str(caught[0].message))
    advised = {name: ast.literal_eval(value) for name, value in found}
    for X, options in [(RETURNS, advised), (1e3 * RETURNS, {"n_iter": advised["n_iter"]})]:
        right = np.mean(fit_quietly(gaussian(ours, **options), X).predict(X) == STATES)
        assert max(right, 1 - right) > 0.97


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (SEPARATED, {}),
        (SEPARATED / 100, {}),
        (np.hstack([SEPARATED, np.full((400, 1), 0.1)]), {}),
        (RETURNS, {"covars_prior": 0.02}),
        (RETURNS, {"params": "stm"}),
        (RETURNS, {"n_iter": 0}),
    ],
    ids=["large", "small_but_ample", "constant", "own_prior", "frozen", "no_updates"],
)
def test_no_warning_where_the_default_prior_does_no_harm(X, options):
    assert_same_fit(fit_quietly(gaussian(ours, **options), X), gaussian(theirs, **options).fit(X))


def assign(model, **settings):
    for name, value in settings.items():
        setattr(model, name, value)


def set_params(model, **settings):
    model.set_params(**settings)


@pytest.mark.parametrize("change", [set_params, assign])
@pytest.mark.parametrize(
    "settings", [{"n_iter": 50}, {"n_iter": 2}, {"tol": 1e9}, {"verbose": True}], ids=str
)
@pytest.mark.parametrize("kind", ["CategoricalHMM", "GaussianHMM-diag"])
def test_a_changed_setting_acts_as_in_the_constructor(kind, settings, change, capsys):
    X = draw(kind)
    expected = build(theirs, kind, **settings).fit(X, LENGTHS)
    printed = capsys.readouterr().err
    model = build(ours, kind)
    change(model, **settings)
    assert_same_fit(model.fit(X, LENGTHS), expected)
    assert model.monitor_.converged
    assert capsys.readouterr().err.count("\n") == printed.count("\n")


class OwnMonitor(ConvergenceMonitor):
    pass


def test_a_users_monitor_keeps_its_own_values_and_follows_those_that_it_copied():
    model = build(ours, "CategoricalHMM", tol=0.5)
    model.monitor_ = monitor = OwnMonitor(-np.inf, model.n_iter, model.verbose)
    model.set_params(n_iter=20, tol=1e9).fit(draw("CategoricalHMM"))
    assert model.monitor_ is monitor
    assert (monitor.tol, monitor.iter) == (-np.inf, 20)


def test_a_setting_made_on_the_monitor_holds():
    model = build(ours, "CategoricalHMM")
    model.monitor_.tol = 1e9
    assert model.set_params(n_iter=20).fit(draw("CategoricalHMM")).monitor_.iter == 2


@pytest.mark.parametrize("count", [0, 3])
def test_constant_counts_fit(count):
    X = np.full((30, 2), count)
    model = fit_quietly(ours.PoissonHMM(2, random_state=0), X)
    assert_allclose(model.lambdas_, count)
    assert model.score(X) == pytest.approx(60 * np.log(4.5 * np.exp(-3)) if count else 0, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_counts_that_are_nearly_all_zero_fit(seed):
    X = np.zeros((3000, 1), int)
    X[7] = 1
    one_state = np.log(1 / 3000) - 1
    model = ours.PoissonHMM(2, random_state=seed).fit(X)
    assert model.score(X) > one_state - model.tol  # at gains below that, the fit stops


def test_counts_beyond_int32_score():
    mine, expected = pair("PoissonHMM")
    X = [[1, 2**40, 2]]
    assert mine.score(X) == pytest.approx(expected.score(X), rel=1e-12)


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_an_estimator_pickled_by_version_0_1_0_loads_and_fits(kind):
    """The file holds `build(ours, kind)` for each kind."""
    model = pickle.loads((ROOT / "tests/stored/estimators-0.1.0.pickle").read_bytes())[kind]
    assert type(model) is type(build(ours, kind))
    X = draw(kind)
    assert_same_fit(model.set_params(n_iter=6).fit(X), build(theirs, kind, n_iter=6).fit(X))
