"""Hold the NumPy interface to the oracle. A check takes a `Subject` and a generator."""

from itertools import pairwise

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.fuzz import draw
from tests.support import contract

# A path that is drawn through a pair of states as unlikely as this was not drawn fairly.
NEVER_DRAWN = 1e-14


class Subject:
    """A case's model, and those of its sequences that have a posterior and a step."""

    def __init__(self, case):
        self.case = case
        self.dtype = case.initial.dtype
        self.model = hmrnn.HMM(*case[:3], dtype=self.dtype)
        self.all_answers = case.answers()
        kept = [n for n, each in enumerate(self.all_answers) if each and each.possible]
        self.answers = [self.all_answers[n] for n in kept]
        self.sequences = [case.sequences[n] for n in kept]
        self.data = hmrnn.Sequences(self.sequences, weights=case.weights[kept])

    def assert_scores(self, scores):
        expected = [each.score for each in self.answers]
        contract.assert_log_likelihood(scores, expected, self.data.lengths, self.dtype)

    def assert_states(self, rows, field):
        for row, each in zip(rows, self.answers, strict=True):
            contract.assert_posterior(row, getattr(each, field), self.dtype, field)

    def counts(self):
        k, n_symbols = self.case.emission.shape
        initial = np.zeros(k)
        transition = np.zeros((k, k))
        emission = np.zeros((n_symbols + 1, k))
        for each, symbols, weight in zip(
            self.answers, self.sequences, self.data.weights, strict=True
        ):
            initial += weight * each.smoothed[0]
            transition += weight * each.pairs.sum(0)
            np.add.at(emission, symbols, weight * each.smoothed)
        return initial, transition, emission[:-1].T  # the last row has the missing steps


def assert_best_path(path, score, answers, dtype):
    """Paths can tie, so a path is right if it scores as the best does.

    That is judged without the shifts, beside which any path would pass.
    """
    best = answers.best_without_shift()
    contract.assert_log_likelihood(score, best + answers.shift, len(path), dtype)
    assert (path >= 0).all()
    contract.assert_log_likelihood(answers.path_without_shift(path), best, len(path))


def check_log_likelihood(subject, _):
    """All sequences, the empty and the impossible too."""
    sequences = subject.case.sequences
    expected = [each.score if each else 0 for each in subject.all_answers]
    scores = subject.model.log_likelihood(sequences)
    contract.assert_log_likelihood(scores, expected, list(map(len, sequences)), subject.dtype)
    if -np.inf in expected:
        with pytest.raises(hmrnn.ImpossibleSequenceError):
            subject.model.smooth(sequences)


def check_counts(subject, _):
    scores, *counts = subject.model.expected_counts(subject.data)
    subject.assert_scores(scores)
    for found, expected, parameter in zip(counts, subject.counts(), subject.case, strict=False):
        contract.assert_counts(found, expected, subject.dtype)
        contract.assert_zeros_kept(found, parameter == 0)


def check_filter(subject, _):
    result = subject.model.filter(subject.data)
    subject.assert_scores(result.log_likelihood)
    subject.assert_states(result.predicted, "predicted")
    subject.assert_states(result.filtered, "filtered")


def check_smooth(subject, _):
    subject.assert_states(subject.model.smooth(subject.data), "smoothed")


def check_pairs(subject, _):
    subject.assert_states(subject.model.smooth_pairs(subject.data), "pairs")


def check_viterbi(subject, _):
    for path, score, each in zip(
        *subject.model.viterbi(subject.data), subject.answers, strict=True
    ):
        assert_best_path(path, score, each, subject.dtype)


def check_sample_paths(subject, rng):
    drawn = subject.model.sample_paths(subject.data, 2, seed=rng)
    for paths, each in zip(drawn, subject.answers, strict=True):
        steps = np.arange(len(paths))[:, None]
        assert each.smoothed[steps, paths].min() > NEVER_DRAWN
        assert each.pairs[steps[:-1], paths[:-1], paths[1:]].min(initial=1) > NEVER_DRAWN


def check_stream(subject, rng):
    """Cut anywhere, the pieces give the whole's filter, score and forecast."""
    if not subject.sequences:
        return
    n_cuts = rng.integers(1, 4)
    cuts = [np.sort(rng.integers(len(each) + 1, size=n_cuts)) for each in subject.sequences]
    pieces = list(zip(*map(np.split, subject.sequences, cuts), strict=True))
    results = [None]
    for piece in pieces:
        results.append(subject.model.filter(list(piece), after=results[-1]))
    subject.assert_scores(sum(result.log_likelihood.astype(np.float64) for result in results[1:]))
    by_sequence = zip(*(result.filtered for result in results[1:]), strict=True)
    subject.assert_states(list(map(np.concatenate, by_sequence)), "filtered")

    forecast = subject.model.forecast(list(pieces[-1]), 2, after=results[-2])
    last = np.array([each.filtered[-1] for each in subject.answers])
    for before, after in pairwise([last, *forecast.states.swapaxes(0, 1)]):
        expected = before @ subject.case.transition
        contract.assert_posterior(after, expected, subject.dtype, "forecast")


def check_renumbering(subject, rng):
    """The order of the states makes no difference."""
    case = subject.case
    order = rng.permutation(subject.model.n_states)
    renumbered = case.initial[order], case.transition[np.ix_(order, order)], case.emission[order]
    model = hmrnn.HMM(*renumbered, dtype=subject.dtype)
    subject.assert_scores(model.log_likelihood(subject.data))
    back = np.argsort(order)
    subject.assert_states([rows[:, back] for rows in model.smooth(subject.data)], "smoothed")


def check_baum_welch(subject, _):
    """One update, for which repeats are merged and unseen symbols lumped."""
    if subject.dtype != np.float64 or not subject.sequences:
        return
    fit = hmrnn.fit(subject.data, start=subject.model, method="baum-welch", max_iter=1, tol=0)
    total = sum(
        w * each.score for w, each in zip(subject.data.weights, subject.answers, strict=True)
    )
    contract.assert_log_likelihood(
        fit.history[0], total, subject.data.weights @ subject.data.lengths
    )
    updated = fit.model.initial, fit.model.transition, fit.model.emission
    for rows, counts in zip(updated, subject.counts(), strict=True):
        contract.assert_counts(rows * counts.sum(-1, keepdims=True), counts, what="update")


CHECKS = {
    "log_likelihood": check_log_likelihood,
    "counts": check_counts,
    "filter": check_filter,
    "smooth": check_smooth,
    "pairs": check_pairs,
    "viterbi": check_viterbi,
    "sample_paths": check_sample_paths,
    "stream": check_stream,
    "renumbering": check_renumbering,
    "baum_welch": check_baum_welch,
}


def prepare(rng, k, n_symbols, longest, dtype):
    return Subject(draw.probabilities(rng, k, n_symbols, longest, dtype))
