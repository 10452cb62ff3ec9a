"""Seeded models and data that are the same for hmmlearn's classes and for ours.

They have two states, whose kernels the rest of the suite compiles anyway.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

theirs = pytest.importorskip("hmmlearn.hmm")

from hmrnn_core.bindings import hmmlearn as ours
from tests.support import oracles

COVARIANCE_TYPES = ("spherical", "diag", "tied", "full")
KINDS = [
    "CategoricalHMM",
    "MultinomialHMM",
    "PoissonHMM",
    *(f"{name}-{kind}" for name in ("GaussianHMM", "GMMHMM") for kind in COVARIANCE_TYPES),
]
ONE_OF_EACH = [kind for kind in KINDS if "-" not in kind or kind.endswith("diag")]
PARAMETERS = ("startprob_", "transmat_", "emissionprob_", "lambdas_", "weights_", "means_")
LENGTHS = [40, 1, 25, 2, 60, 7, 7, 33, 15, 50]


def class_of(library, kind):
    return getattr(library, kind.partition("-")[0])


def build(cls, kind, seed=0, k=2, d=3, **options):
    """An instance of `cls`, or of that library's class, with drawn parameters."""
    random = np.random.default_rng(seed)
    name, _, covariance_type = kind.partition("-")
    cls = cls if isinstance(cls, type) else class_of(cls, kind)
    options = {"init_params": "", "n_iter": 4, "tol": -np.inf, "random_state": 0, **options}
    if covariance_type:
        options["covariance_type"] = covariance_type
    options |= {"GMMHMM": {"n_mix": 3}, "MultinomialHMM": {"n_trials": 6}}.get(name, {})
    model = cls(k, **options)
    model.n_features = d
    model.startprob_ = random.dirichlet(np.full(k, 3))
    model.transmat_ = random.dirichlet(np.full(k, 3), k)
    if name == "PoissonHMM":
        model.lambdas_ = random.uniform(1, 6, (k, d))
    elif not covariance_type:
        model.emissionprob_ = random.dirichlet(np.full(d, 2), k)
    else:
        each = (k,) if name == "GaussianHMM" else (k, 3)
        roots = random.normal(size=(*each, d, d))
        full = roots @ roots.swapaxes(-1, -2) / d + np.eye(d)
        variances = random.uniform(0.5, 2, (*each, d))
        model.means_ = random.normal(size=(*each, d))
        model.covars_ = {
            "spherical": variances[..., 0],
            "diag": variances,
            "tied": full[..., 0, :, :],
            "full": full,
        }[covariance_type]
        if name == "GMMHMM":
            model.weights_ = random.dirichlet(np.full(3, 5), k)
    return model


def pair(kind, **options):
    """Our model, and hmmlearn's in its log mode."""
    return build(ours, kind, **options), build(theirs, kind, **options | {"implementation": "log"})


def draw(kind, n=None, d=3, seed=1):
    random = np.random.default_rng(seed)
    n = sum(LENGTHS) if n is None else n
    if kind == "CategoricalHMM":
        return random.integers(d, size=(n, 1))
    if kind == "MultinomialHMM":
        return random.multinomial(6, random.dirichlet(np.full(d, 2), n))
    if kind == "PoissonHMM":
        return random.poisson(random.uniform(1, 6, (n, d)))
    return random.normal(size=(n, d)) + random.integers(2, size=(n, 1))


def assert_same_fit(mine, expected):
    assert_allclose(mine.monitor_.history, expected.monitor_.history, rtol=1e-10)
    for name in (*PARAMETERS, "covars_"):
        if hasattr(expected, name):
            actual = getattr(mine, name)
            desired = getattr(expected, name)
            assert_allclose(actual, desired, rtol=1e-8, atol=1e-10, err_msg=name, strict=True)


def score_path(model, path, X, lengths):
    cuts = [] if lengths is None else np.cumsum(lengths)[:-1]
    chain = oracles.log(model.startprob_), oracles.log(model.transmat_)
    return sum(
        float(oracles.score_paths(*chain, model._compute_log_likelihood(rows), states))
        for rows, states in zip(np.split(X, cuts), np.split(path, cuts), strict=True)
    )


def assert_same_answers(mine, expected, X, lengths=None, their_data=None):
    their_data = their_data or (X, lengths)
    total, posteriors = expected.score_samples(*their_data)
    assert mine.score(X, lengths) == pytest.approx(total, rel=1e-11)
    assert mine.score_samples(X, lengths)[0] == pytest.approx(total, rel=1e-11)
    assert_allclose(mine.predict_proba(X, lengths), posteriors, rtol=0, atol=1e-10, strict=True)
    for algorithm in ("viterbi", "map"):
        value, path = mine.decode(X, lengths, algorithm)
        expected_value, expected_path = expected.decode(*their_data, algorithm)
        assert value == pytest.approx(expected_value, rel=1e-11)
        if algorithm == "viterbi" and isinstance(expected, theirs.CategoricalHMM):
            # Symbols make for equally good paths, between which rounding decides.
            assert score_path(expected, path, *their_data) == pytest.approx(value, rel=1e-12)
        else:
            np.testing.assert_array_equal(path, expected_path, strict=True)
