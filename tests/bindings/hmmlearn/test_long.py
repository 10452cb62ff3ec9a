"""The hmmlearn classes on sequences that are long enough for chunks."""

import numpy as np
import pytest

theirs = pytest.importorskip("hmmlearn.hmm")

from hmrnn_core.bindings import hmmlearn as ours
from tests.support import contract


def test_viterbi_breaks_ties_as_hmmlearn_does():
    paths = []
    for library in (ours, theirs):
        model = library.CategoricalHMM(3)
        model.startprob_ = np.full(3, 1 / 3)
        model.transmat_ = (1 - np.eye(3)) / 2
        model.emissionprob_ = np.full((3, 2), 0.5)
        paths.append(model.predict(np.zeros((30_000, 1), int)))
    np.testing.assert_array_equal(*paths)


def test_an_outlier_in_a_feature_that_the_states_share_changes_nothing():
    model = ours.GaussianHMM(3)
    model.startprob_ = np.full(3, 1 / 3)
    model.transmat_ = np.where(np.eye(3), 0.999, 0.0005)
    model.transmat_[2] = 0.002, 0.002, 0.996
    model.means_ = np.array([[0.1, 0], [-0.1, 0], [0.1, 0]])
    model.covars_ = np.ones((3, 2))
    X = np.random.default_rng(0).normal(size=(5000, 2))
    X[1000, 0] = 0  # as far from each mean
    states = model.predict(X)
    posteriors = model.predict_proba(X)
    X[1000, 1] = 1e12
    np.testing.assert_array_equal(model.predict(X), states)
    contract.assert_posterior(model.predict_proba(X), posteriors)
