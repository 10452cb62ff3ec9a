"""The drop-in classes give the results of hmmlearn's log mode."""

import copy
import inspect
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import oracles
from tests.support.hmmlearn_models import (
    KINDS,
    LENGTHS,
    ONE_OF_EACH,
    assert_same_answers,
    assert_same_fit,
    build,
    class_of,
    draw,
    ours,
    pair,
    theirs,
)
from tests.support.processes import run_python

clone = pytest.importorskip("sklearn.base").clone

from hmrnn_core.bindings.hmmlearn import blocks, normals, parts


@pytest.mark.parametrize("implementation", ["log", "scaling"])
@pytest.mark.parametrize("kind", KINDS)
def test_whole_fit_from_hmmlearns_own_start(kind, implementation):
    options = {"n_iter": 15, "random_state": 3}
    if "-" in kind:
        options["covariance_type"] = kind.partition("-")[2]
    if kind.startswith("GMM"):
        options["n_mix"] = 2
    X = draw(kind)
    mine = class_of(ours, kind)(2, implementation=implementation, **options).fit(X, LENGTHS)
    expected = class_of(theirs, kind)(2, **options).fit(X, LENGTHS)
    assert_same_fit(mine, expected)
    assert_same_answers(mine, expected, X, LENGTHS)
    assert mine.monitor_.converged == expected.monitor_.converged
    assert mine.bic(X, LENGTHS) == pytest.approx(expected.bic(X, LENGTHS), rel=1e-11)
    assert vars(mine).keys() == vars(expected).keys()


@pytest.mark.parametrize("kind", KINDS)
def test_many_parts_and_blocks(kind, monkeypatch):
    monkeypatch.setattr(parts, "PART_ENTRIES", 2 * 45)
    monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 0)
    monkeypatch.setattr(blocks, "LEAST_STEPS", 16)
    X = draw(kind, d=6)
    mine, expected = pair(kind, d=6)
    assert_same_fit(mine.fit(X, LENGTHS), expected.fit(X, LENGTHS))
    assert_same_answers(mine, expected, X, LENGTHS)


@pytest.mark.parametrize("kind", ["CategoricalHMM", "GaussianHMM-full"])
def test_a_sequence_long_enough_for_chunks(kind):
    X = draw(kind, 5000)
    mine, expected = pair(kind)
    assert_same_fit(mine.fit(X), expected.fit(X))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("CategoricalHMM", {"params": "e", "emissionprob_prior": 2.5}),
        ("CategoricalHMM", {"params": "st", "transmat_prior": 3.0, "startprob_prior": 2.0}),
        ("MultinomialHMM", {"params": "t"}),
        ("PoissonHMM", {"params": "s"}),
        ("PoissonHMM", {"lambdas_prior": 2.0, "lambdas_weight": 1.0}),
        ("GaussianHMM-full", {"params": "tm"}),
        ("GaussianHMM-diag", {"params": "st"}),
        ("GaussianHMM-tied", {"means_prior": 1.0, "means_weight": 2.0, "covars_weight": 9}),
        ("GMMHMM-tied", {"params": "cw", "weights_prior": 2.0}),
        ("GMMHMM-spherical", {"params": "m", "means_prior": 1.0, "means_weight": 2.0}),
    ],
)
def test_frozen_parameters_and_priors(kind, options):
    X = draw(kind)
    mine, expected = pair(kind, **options)
    assert_same_fit(mine.fit(X, LENGTHS), expected.fit(X, LENGTHS))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    kind=st.sampled_from(KINDS),
    d=st.integers(2, 7),
    lengths=st.lists(st.integers(1, 30), min_size=1, max_size=12),
    seed=st.integers(0, 999),
    left_to_right=st.booleans(),
)
def test_e_step_on_drawn_models(kind, d, lengths, seed, left_to_right):
    X = draw(kind, sum(lengths), d, seed)
    found = []
    for model in pair(kind, d=d, seed=seed):
        if left_to_right:
            model.startprob_ = np.array([1.0, 0])
            model.transmat_[1] = [0, 1]
        model._check()
        stats, total = model._do_estep(X, lengths)
        found.append({**stats, "total": total})
    assert found[0].keys() == found[1].keys()
    for name, expected in found[1].items():
        assert_allclose(found[0][name], expected, rtol=1e-9, atol=1e-11, err_msg=name)


@pytest.mark.parametrize("kind", ["CategoricalHMM", "MultinomialHMM", "PoissonHMM"])
def test_emissions_of_probability_zero(kind):
    X = draw(kind)
    mine, expected = pair(kind)
    for model in (mine, expected):
        (model.lambdas_ if kind == "PoissonHMM" else model.emissionprob_)[0] = [0.4, 0, 0.6]
    assert_same_fit(mine.fit(X, LENGTHS), expected.fit(X, LENGTHS))
    assert_same_answers(mine, expected, X, LENGTHS)


def test_an_alphabet_larger_than_the_data():
    X = draw("CategoricalHMM", d=500)
    assert_same_answers(*pair("CategoricalHMM", d=500), X, LENGTHS)


@pytest.mark.parametrize("kind", ["GaussianHMM-full", "GMMHMM-tied"])
def test_enough_features_for_blas(kind):
    d = normals.FEATURES_FOR_BLAS
    assert_same_answers(*pair(kind, d=d), draw(kind, 30, d))


def test_large_counts():
    X = draw("PoissonHMM") + 5000
    mine, expected = pair("PoissonHMM")
    mine.lambdas_ = expected.lambdas_ = 5000 + 5 * mine.lambdas_
    assert_same_answers(mine, expected, X, LENGTHS)


def test_a_singular_covariance_gets_hmmlearns_jitter():
    X = draw("GaussianHMM-full")
    mine, expected = pair("GaussianHMM-full")
    X[:, 2] = 0
    for model in (mine, expected):
        model.means_[:, 2] = 0
        model._covars_[:, 2] = 0
        model._covars_[:, :, 2] = 0
    assert_same_answers(mine, expected, X, LENGTHS)


def test_a_lost_state_revives_in_scaling_mode():
    model = ours.CategoricalHMM(2, implementation="scaling")
    model.startprob_ = [1, 0]
    model.transmat_ = [[0.99, 0.01], [0, 1]]
    model.emissionprob_ = [[0.95, 0.05], [0.05, 0.95]]
    assert model.score([[1]] * 300 + [[0]] * 900) == pytest.approx(-956.93343838, abs=1e-8)


def test_an_outlier_in_scaling_mode():
    model = ours.GaussianHMM(2, implementation="scaling")
    model.startprob_ = [0.5, 0.5]
    model.transmat_ = [[0.9, 0.1], [0.1, 0.9]]
    model.means_ = [[0], [5]]
    model.covars_ = [[1], [1]]
    X = np.array([[0], [60], [5]])
    density = -0.5 * (np.log(2 * np.pi) + (X - [0, 5]) ** 2)
    exact = oracles.enumerate_paths(*map(oracles.log, (model.startprob_, model.transmat_)), density)
    assert model.score(X) == pytest.approx(-1518.35787444, abs=1e-8)
    assert_allclose(model.predict_proba(X), exact.smoothed, atol=1e-12)


@pytest.mark.parametrize("moves", [[[0.5, 0.5]] * 2, np.eye(2), [[0, 1], [1, 0]]])
def test_viterbi_breaks_ties_as_hmmlearn_does(moves):
    mine, expected = pair("CategoricalHMM")
    for model in (mine, expected):
        model.startprob_ = [0.5, 0.5]
        model.transmat_ = moves
        model.emissionprob_ = [[0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]
    data = draw("CategoricalHMM"), LENGTHS
    value, path = mine.decode(*data)
    expected_value, expected_path = expected.decode(*data)
    assert_array_equal(path, expected_path)
    assert value == pytest.approx(expected_value, rel=1e-14)


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_an_estimator_like_hmmlearns(kind):
    X = draw(kind)
    mine, expected = pair(kind)
    assert isinstance(mine, type(expected))
    assert inspect.signature(type(mine)) == inspect.signature(type(expected))
    assert repr(mine) == repr(expected)
    for name in ("fit", "decode", "score"):
        assert inspect.getdoc(getattr(expected, name))[:400] in inspect.getdoc(getattr(mine, name))
    assert type(clone(mine)) is type(mine)
    assert clone(mine).get_params() == expected.get_params()

    assert mine.fit(X, LENGTHS) is mine
    assert b"hmrnn" not in pickle.dumps(vars(mine))
    for twin in (pickle.loads(pickle.dumps(mine)), copy.deepcopy(mine)):
        assert twin.score(X, LENGTHS) == mine.score(X, LENGTHS)
    assert_allclose(mine.sample(5, 0)[0], expected.fit(X, LENGTHS).sample(5, 0)[0], rtol=1e-6)


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_data_and_parameters_changed_in_place_between_calls(kind):
    X = draw(kind)
    mine, expected = pair(kind)
    for seed in (2, 3):
        X[:] = draw(kind, seed=seed)
        for model in (mine, expected):
            model.transmat_[:] = model.transmat_[::-1]
        assert_same_answers(mine, expected, X, LENGTHS)
        assert_same_fit(mine.fit(X, LENGTHS), expected.fit(X, LENGTHS))
        assert_array_equal(X, draw(kind, seed=seed))


@pytest.mark.parametrize("kind", ["GaussianHMM-full", "GMMHMM-full"])
def test_scratch_does_not_grow_with_the_data(kind, monkeypatch):
    monkeypatch.setattr(parts, "PART_ENTRIES", 2 * 2000)
    model = build(ours, kind, d=8)
    X = draw(kind, 100_000, d=8)
    model._check()
    data = X, [100] * 1000
    model._do_estep(*data)
    tracemalloc.start()
    try:
        model._do_estep(*data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_the_binding_leaves_torch_alone():
    code = "import sys, hmrnn_core.bindings.hmmlearn; print('torch' in sys.modules)"
    assert run_python("-c", code) == "False\n"
