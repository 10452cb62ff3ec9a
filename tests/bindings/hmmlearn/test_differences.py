"""Where hmmlearn misreads its input or ends with an unusable model: docs/hmmlearn.md's list."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hmrnn_core import ImpossibleSequenceError
from tests.support.hmmlearn_models import (
    KINDS,
    LENGTHS,
    ONE_OF_EACH,
    PARAMETERS,
    assert_same_answers,
    assert_same_fit,
    build,
    draw,
    ours,
    pair,
    theirs,
)

pd = pytest.importorskip("pandas")

from hmrnn_core.bindings.hmmlearn import parts

CALLS = ("fit", "score", "predict", "predict_proba")
FORMS = {
    "list": lambda X: X.tolist(),
    "frame": pd.DataFrame,
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ONE_OF_EACH[:4])
def test_data_in_other_forms(kind, form):
    X = abs(draw(kind).round())
    mine, expected = pair(kind)
    data = FORMS[form](X), pd.Series(LENGTHS, dtype=float)
    assert_same_answers(mine, expected, *data, their_data=(X, LENGTHS))
    assert_same_fit(mine.fit(*data), expected.fit(X, LENGTHS))


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_empty_sequences_count_for_nothing(kind, monkeypatch):
    monkeypatch.setattr(parts, "PART_ENTRIES", 2 * 30)
    X = draw(kind)
    mine, expected = pair(kind)
    lengths = [0, 0, *LENGTHS[:5], 0, *LENGTHS[5:], 0]
    assert_same_answers(mine, expected, X, lengths, their_data=(X, LENGTHS))
    assert_same_fit(mine.fit(X, lengths), expected.fit(X, LENGTHS))


def test_booleans_and_a_single_row_are_symbols():
    X = draw("CategoricalHMM", d=2)
    mine, expected = pair("CategoricalHMM", d=2)
    assert_same_answers(mine, expected, X.astype(bool), their_data=(X, None))
    assert_same_answers(mine, expected, X.T, their_data=(X, None))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("kind", "X", "lengths", "message"),
    [
        ("CategoricalHMM", [[0], [-1]], None, r"X\[1, 0\] is -1"),
        ("CategoricalHMM", [[0], [0.5]], None, r"X\[1, 0\] is 0.5"),
        ("CategoricalHMM", [[0], [2**40]], None, r"X\[1, 0\] is 1099511627776"),
        ("CategoricalHMM", [[0], [3]], None, "is 3.* (0|up) to 2"),
        ("CategoricalHMM", [[0, 1], [1, 2]], None, r"2 columns.*lengths=\[2\] \* 2"),
        ("CategoricalHMM", [[0], [1], [2]], [1, 1], "add up to 2, but X has 3 rows"),
        ("CategoricalHMM", [[0], [1], [2]], [], "add up to 0"),
        ("CategoricalHMM", [[0], [1], [2]], [4, -1], "lengths is -1 for sequence 1"),
        ("CategoricalHMM", [[0], [1], [2]], [1.5, 1.5], "lengths is 1.5"),
        ("MultinomialHMM", [[7, 0, -1]], None, r"X\[0, 2\] is -1"),
        ("PoissonHMM", [[1, 2.5, 2]], None, r"X\[0, 1\] is 2.5; a count is a whole number"),
        ("PoissonHMM", [[1, 0, -1]], None, r"X\[0, 2\] is -1; a count is a whole number"),
        ("PoissonHMM", [[1], [2]], None, r"got 1 but expected 3|need \(2, 1\)"),
        ("GaussianHMM-diag", [[1.0], [2.0]], None, r"got 1 but expected 3|need \(2, 1\)"),
        ("GaussianHMM-diag", np.array([[1, 2, np.nan]]), None, "contains NaN"),
        ("GaussianHMM-diag", np.empty((0, 3)), None, "0 sample"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(kind, X, lengths, message, call):
    model = build(ours, kind, init_params="st")
    with pytest.raises(ValueError, match=message):
        getattr(model, call)(X, lengths)
    assert_array_equal(model.transmat_, build(ours, kind).transmat_)


@pytest.mark.parametrize(
    ("kind", "name", "row", "message"),
    [
        ("CategoricalHMM", "transmat_", [1.5, -0.5], r"transmat_\[1, 1\] is -0.5"),
        ("CategoricalHMM", "transmat_", [0.5, 0.6], "must sum to 1"),
        ("CategoricalHMM", "emissionprob_", [1, -1, 1], r"emissionprob_\[1, 1\] is -1"),
        ("PoissonHMM", "lambdas_", [1, 1, -1], r"lambdas_\[1, 2\] is -1"),
        ("GaussianHMM-diag", "means_", [0, np.nan, 0], r"means_\[1, 1\] is nan"),
        ("GaussianHMM-full", "_covars_", -np.eye(3), r"covars_\[1\] must be"),
    ],
)
def test_bad_parameters_are_refused(kind, name, row, message):
    model = build(ours, kind)
    getattr(model, name)[1] = row
    with pytest.raises(ValueError, match=message):
        model.score(draw(kind))


def test_unknown_options_are_refused():
    X = draw("CategoricalHMM")
    with pytest.raises(ValueError, match="implementation is 'fast'"):
        build(ours, "CategoricalHMM", implementation="fast").score(X)
    with pytest.raises(ValueError, match="Unknown decoder"):
        build(ours, "CategoricalHMM").decode(X, algorithm="best")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_density_that_is_no_number_is_refused(bad, call):
    model = build(ours, "GaussianHMM-diag")
    X = np.ones((6, 3))
    model.transmat_[1] = [0, 1]
    X[4, 1] = 0
    model._compute_log_likelihood = lambda X: np.where(X[:, :2] > 0, 0, bad)
    with pytest.raises(ValueError, match=r"log-densities at sequence 1, step 2 \(row 4 of X\)"):
        getattr(model, call)(X, [2, 4])


@pytest.mark.parametrize("kind", ["CategoricalHMM", "PoissonHMM"])
def test_an_impossible_sequence(kind, monkeypatch):
    monkeypatch.setattr(parts, "PART_ENTRIES", 2 * 3)
    model = build(ours, kind)
    X = np.zeros_like(draw(kind, 9))
    (model.lambdas_ if kind == "PoissonHMM" else model.emissionprob_)[:] = [0.5, 0.5, 0]
    X[6] = 2
    assert model.score(X, [3, 0, 1, 5]) == -np.inf
    for call in ("fit", "predict", "predict_proba"):
        with pytest.raises(ImpossibleSequenceError, match=r"sequence 3, step 2 \(row 6 of X\)"):
            getattr(model, call)(X, [3, 0, 1, 5])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_a_state_that_is_never_visited_keeps_its_parameters(kind):
    """The other state is then fitted as it would be alone."""
    X = draw(kind)
    model = build(ours, kind)
    before = build(ours, kind)
    alone = build(theirs, kind, k=1)
    shared = kind == "GaussianHMM-tied"
    own = [name for name in PARAMETERS[2:] if hasattr(model, name)]
    if "-" in kind:
        own.append("_covars_" if kind.startswith("Gaussian") else "covars_")
    for name in own:
        whole = shared and name == "_covars_"
        setattr(alone, name, getattr(model, name)[: None if whole else 1].copy())
    model.startprob_ = np.array([1.0, 0])
    model.transmat_ = np.array([[1, 0], [0.3, 0.7]])

    model.fit(X, LENGTHS)
    assert_array_equal(model.transmat_, [[1, 0], [0.3, 0.7]])
    assert model.score(X, LENGTHS) == pytest.approx(alone.fit(X).score(X), rel=1e-10)
    for name in own[: -1 if shared else None]:
        assert np.all(getattr(model, name)[1] == getattr(before, name)[1])


@pytest.mark.parametrize("covariance_type", ["spherical", "diag", "tied", "full"])
def test_a_gaussian_that_loses_all_its_weight(covariance_type):
    kind = f"GMMHMM-{covariance_type}"
    X = draw(kind)
    model = build(ours, kind)
    model.means_[0, 1] = 1e3
    model.fit(X, LENGTHS)
    assert model.weights_[0, 1] == 0
    assert np.all(np.diff([*model.monitor_.history, model.score(X, LENGTHS)]) > 0)


def test_a_state_that_is_never_left_keeps_its_row():
    model = ours.CategoricalHMM(2, init_params="")
    model.startprob_ = [0.6, 0.4]
    model.transmat_ = [[0.7, 0.3], [0.2, 0.8]]
    model.emissionprob_ = np.eye(2)
    X = [[0], [0], [0], [1]]
    assert_allclose(model.fit(X).transmat_, [[2 / 3, 1 / 3], [0.2, 0.8]])
    assert model.score(X) == pytest.approx(np.log(4 / 27))


def test_sequences_of_one_step_leave_the_transitions_alone():
    model = build(ours, "CategoricalHMM").fit([[0], [1], [2]], [1, 1, 1])
    assert_array_equal(model.transmat_, build(ours, "CategoricalHMM").transmat_)


def test_covariances_can_be_fitted_about_frozen_means():
    kind = "GaussianHMM-diag"
    X = draw(kind)
    model = build(ours, kind, params="c", n_iter=1, covars_prior=0)
    weights = build(theirs, kind).predict_proba(X)
    squares = np.einsum("tk,tkd->kd", weights, (X[:, None] - model.means_) ** 2)
    assert_allclose(model.fit(X)._covars_, squares / weights.sum(0)[:, None], rtol=1e-10)


def test_one_diagonal_variance_serves_every_feature():
    kind = "GaussianHMM-diag"
    mine, expected = pair(kind)
    mine.covars_ = [[2], [3]]
    expected.covars_ = [[2, 2, 2], [3, 3, 3]]
    assert_same_answers(mine, expected, draw(kind))
