"""Hold the torch interface to the oracle. A check takes a `Subject` and a generator."""

import functools

import numpy as np
import torch
from torch.autograd import forward_ad

from hmrnn_core.bindings import torch as hmm
from tests.fuzz import draw
from tests.fuzz.numpy_calls import assert_best_path
from tests.fuzz.oracle import Potentials
from tests.support import contract

# Past a fall of 1e17 a call may refuse. The library counts a fall a little differently.
DEEPEST_FALL = 0.9e17
# It may also refuse a positive shift that a mask cancels to so small a part of it.
MOST_CANCELLED = 1e5


def to_numpy(tensors):
    return [tensor.numpy(force=True) for tensor in tensors]


class Subject:
    """A case's potentials, and the answers of its possible sequences by their numbers."""

    def __init__(self, case, device="cpu", n_symbols=3):
        self.case = case
        self.dtype = case.density.dtype
        self.device = device
        self.n_symbols = n_symbols  # for the check that draws symbols of its own
        answers = case.answers()
        self.scores = np.array([each.score if each else 0 for each in answers])
        self.answers = {n: each for n, each in enumerate(answers) if each and each.possible}
        self.may_refuse = any(each.fall > DEEPEST_FALL for each in answers if each)

    def tensor(self, array):
        return torch.tensor(array.astype(self.dtype), device=self.device)

    def leaves(self):
        return [self.tensor(array).requires_grad_() for array in self.case[:3]]

    def call(self, function, inputs=None):
        initial, transition, density = inputs or map(self.tensor, self.case[:3])
        if len(initial) == 1:
            initial = initial[0]
        return function(initial, transition, log_density=density, lengths=self.case.lengths)

    def noise(self, rng, *likes):
        return [rng.normal(size=like.shape).astype(self.dtype) for like in likes]

    def assert_scores(self, scores):
        scores = scores.numpy(force=True)
        contract.assert_log_likelihood(scores, self.scores, self.case.lengths, self.dtype)

    def assert_states(self, padded, field):
        for n, rows in enumerate(padded.numpy(force=True)):
            length = self.case.lengths[n]
            if n in self.answers:
                expected = getattr(self.answers[n], field)
                contract.assert_posterior(rows[:length], expected, self.dtype, field)
                assert not rows[length:].any()
            else:
                assert np.isnan(rows[:length]).all()

    def assert_derivatives(self, found, expected, unit, what):
        """Relative to the largest, or to the `unit` that went in if they cancel to less."""
        for actual, wanted in zip(found, expected, strict=True):
            scale = max(np.abs(wanted).max(initial=0), unit)
            contract.assert_posterior(actual / scale, wanted / scale, self.dtype, what)


def weighted(weight, potentials):
    return Potentials(*(weight * array for array in potentials))


def or_refuses(check):
    """Past one of the two limits above, a call may refuse instead of answering."""

    @functools.wraps(check)
    def checked(subject, rng):
        try:
            check(subject, rng)
        except ValueError as error:
            if not (subject.may_refuse and "every path" in str(error)):
                raise

    return checked


def check_value(subject, _):
    subject.assert_scores(subject.call(hmm.log_likelihood))


@or_refuses
def check_gradient(subject, rng):
    inputs = subject.leaves()
    weights = rng.uniform(0.1, 3, len(subject.scores)).astype(subject.dtype)
    scores = subject.call(hmm.log_likelihood, inputs)
    subject.assert_scores(scores)
    found = to_numpy(torch.autograd.grad(scores, inputs, subject.tensor(weights)))
    own = {n: weighted(weights[n], each.gradient) for n, each in subject.answers.items()}
    for actual, expected, logs in zip(found, subject.case.add_up(own), subject.case, strict=False):
        contract.assert_counts(actual, expected, subject.dtype, "gradient")
        contract.assert_zeros_kept(actual, ~np.isfinite(logs), "gradient")


@or_refuses
def check_filter(subject, _):
    scores, predicted, filtered = subject.call(hmm.filter)
    subject.assert_scores(scores)
    subject.assert_states(predicted, "predicted")
    subject.assert_states(filtered, "filtered")


@or_refuses
def check_smooth(subject, _):
    subject.assert_states(subject.call(hmm.smooth), "smoothed")


def check_viterbi(subject, _):
    paths, scores = to_numpy(subject.call(hmm.viterbi))
    for n, length in enumerate(subject.case.lengths):
        if n in subject.answers:
            assert_best_path(paths[n, :length], scores[n], subject.answers[n], subject.dtype)
        else:
            assert scores[n] == subject.scores[n]
            assert (paths[n] == -1).all()


@or_refuses
def check_shifting(subject, rng):
    """A step that says the same of every state says nothing, however low it is."""
    case = subject.case
    n = case.lengths.argmax()
    level = case._replace(density=case.density.copy())
    t = rng.integers(case.lengths[n])
    level.density[n, t] = 0
    unshifted = Subject(level, subject.device)
    subject.may_refuse |= unshifted.may_refuse
    inputs = list(map(subject.tensor, level[:3]))
    shift = draw.pick(rng, (*draw.SHIFTS, 1e9, 1e30))
    inputs[2][n, t] = shift
    subject.may_refuse |= shift > MOST_CANCELLED * (
        abs(unshifted.scores[n] + shift) + case.lengths[n]
    )
    unshifted.assert_states(unshifted.call(hmm.smooth, inputs), "smoothed")


@or_refuses
def check_curvature(subject, rng):
    """A Hessian-vector product, by going back through the gradient."""
    case = subject.case
    inputs = subject.leaves()
    direction = subject.noise(rng, *case[:3])
    scores = subject.call(hmm.log_likelihood, inputs)
    gradient = torch.autograd.grad(scores, inputs, torch.ones_like(scores), create_graph=True)
    found = torch.autograd.grad(gradient, inputs, list(map(subject.tensor, direction)))
    own = {n: each.curvature(case.of_sequence(n, direction)) for n, each in subject.answers.items()}
    subject.assert_derivatives(to_numpy(found), case.add_up(own), 1, "curvature")


@or_refuses
def check_filter_tangents(subject, rng):
    case = subject.case
    direction = subject.noise(rng, *case[:3])
    with forward_ad.dual_level():
        pairs = zip(map(subject.tensor, case[:3]), map(subject.tensor, direction), strict=True)
        results = subject.call(hmm.filter, [forward_ad.make_dual(*pair) for pair in pairs])
        score, *states = to_numpy(forward_ad.unpack_dual(each).tangent for each in results)
    for n, each in subject.answers.items():
        found = score[n], *(rows[n, : case.lengths[n]] for rows in states)
        expected = each.filter_tangents(case.of_sequence(n, direction))
        subject.assert_derivatives(found, expected, 1, "filter's tangent")


@or_refuses
def check_filter_gradient(subject, rng):
    case = subject.case
    inputs = subject.leaves()
    results = subject.call(hmm.filter, inputs)
    by_score, *by_states = upstream = subject.noise(rng, *results)
    found = torch.autograd.grad(results, inputs, list(map(subject.tensor, upstream)))
    own = {
        n: each.filter_gradient(by_score[n], *(rows[n, : case.lengths[n]] for rows in by_states))
        for n, each in subject.answers.items()
    }
    subject.assert_derivatives(to_numpy(found), case.add_up(own), 1, "filter's gradient")


@or_refuses
def check_symbols(subject, rng):
    """The shared chain's gradient on symbols, which are looked up in tables of logs."""
    case = subject.case
    k = subject.case.initial.shape[1]
    log_emission = draw.log(draw.emission(rng, k, subject.n_symbols, subject.dtype))
    log_emission = draw.roughen(rng, log_emission, 0).astype(subject.dtype)
    symbols = np.array(
        [draw.symbols(rng, case.density.shape[1], subject.n_symbols) for _ in case.lengths]
    )
    density = np.array([draw.look_up(log_emission, row) for row in symbols])
    looked_up = Subject(draw.Logs(case.initial[:1], case.transition[:1, :1], density, case.lengths))
    subject.may_refuse |= looked_up.may_refuse
    given = case.initial[0], case.transition[0, 0], log_emission
    inputs = [subject.tensor(array).requires_grad_() for array in given]
    observations = torch.tensor(symbols, device=subject.device)
    scores = hmm.log_likelihood(*inputs, observations, lengths=case.lengths)
    looked_up.assert_scores(scores)
    own = {n: each.gradient for n, each in looked_up.answers.items()}
    initial, transition, smoothed = looked_up.case.add_up(own)
    emission = np.zeros((subject.n_symbols + 1, k))
    np.add.at(emission, symbols, smoothed)
    found = to_numpy(torch.autograd.grad(scores, inputs, torch.ones_like(scores)))
    for actual, expected in zip(
        found, (initial[0], transition[0, 0], emission[:-1].T), strict=True
    ):
        contract.assert_counts(actual, expected, subject.dtype, "gradient")


CHECKS = {
    "value": check_value,
    "gradient": check_gradient,
    "torch_filter": check_filter,
    "torch_smooth": check_smooth,
    "torch_viterbi": check_viterbi,
    "shifting": check_shifting,
    "symbols": check_symbols,
    "curvature": check_curvature,
    "filter_tangents": check_filter_tangents,
    "filter_gradient": check_filter_gradient,
}


def prepare(rng, k, n_symbols, longest, dtype):
    case = draw.logs(rng, k, longest, dtype, shared=rng.random() < 0.6)
    return Subject(case, n_symbols=n_symbols)
