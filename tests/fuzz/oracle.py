"""One sequence's answers and their derivatives, by a method that the library does not use.

It filters on logarithms of twice float64's digits, so that a mask of -1e16 rounds nothing away.
All else follows from `previous`, the chance of each state given the next one and the observations
before that. No message is passed back. It is compiled only to be quick.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

compiled = numba.njit(cache=True)


class Potentials(NamedTuple):
    """Logs, or anything in their shapes."""

    initial: np.ndarray  # (K,)
    transition: np.ndarray  # (T - 1, K, K)
    density: np.ndarray  # (T, K)


@compiled
def _two_sum(a, b):
    total = a + b
    if total == -np.inf:
        return total, 0.0
    added = total - a
    return total, (a - (total - added)) + (b - added)


@compiled
def _add(a, b):
    """The sum of two long numbers, each a float and its rounding error."""
    high, low = _two_sum(a[0], b[0])
    return _two_sum(high, low + a[1] + b[1])


@compiled
def _peak(values):
    peak = values.max()
    return peak if peak > -np.inf else 0.0


@compiled
def _log_sum(logs, shares):
    """The log of the sum of (K, 2) long `logs`. `shares` gets each one's part of it."""
    top = 0
    for i in range(len(logs)):
        if (logs[i, 0], logs[i, 1]) > (logs[top, 0], logs[top, 1]):
            top = i
    if logs[top, 0] == -np.inf:
        return -np.inf, 0.0
    total = 0.0
    for i in range(len(logs)):
        shares[i] = math.exp((logs[i, 0] - logs[top, 0]) + (logs[i, 1] - logs[top, 1]))
        total += shares[i]
    for i in range(len(logs)):
        shares[i] /= total
    return _add((logs[top, 0], logs[top, 1]), (math.log(total), 0.0))


@compiled
def _filter(initial, transition, density, predicted, filtered, previous, terms):
    """Fill the last four. The score is the sum of `terms`: two shifts and a long log a step."""
    k = len(initial)
    before = np.zeros((k, 2))
    after = np.zeros((k, 2))
    paths = np.zeros((k, 2))
    for t in range(len(density)):
        terms[t, 0] = _peak(transition[t - 1]) if t else _peak(initial)
        terms[t, 1] = _peak(density[t])
        for j in range(k):
            if t == 0:
                before[j, 0], before[j, 1] = _two_sum(initial[j], -terms[t, 0])
                continue
            for i in range(k):
                move = _two_sum(transition[t - 1, i, j], -terms[t, 0])
                paths[i, 0], paths[i, 1] = _add((after[i, 0], after[i, 1]), move)
            before[j, 0], before[j, 1] = _log_sum(paths, previous[t - 1, :, j])
        _log_sum(before, predicted[t])
        for j in range(k):
            emitted = _two_sum(density[t, j], -terms[t, 1])
            after[j, 0], after[j, 1] = _add((before[j, 0], before[j, 1]), emitted)
        high, low = _log_sum(after, filtered[t])
        terms[t, 2] = high
        terms[t, 3] = low
        if high == -np.inf:
            return
        for j in range(k):
            after[j, 0], after[j, 1] = _add((after[j, 0], after[j, 1]), (-high, -low))


@compiled
def _flow_back(previous, into_states, into_predicted):
    """Each step's states hand their weight back to those before them, and take in their own.

    Returns the weight of each step's states, and of the moves into the next step.
    """
    n_steps, k = into_states.shape
    states = into_states.copy()
    moves = np.zeros(previous.shape)
    for t in range(n_steps - 2, -1, -1):
        for i in range(k):
            for j in range(k):
                moves[t, i, j] = previous[t, i, j] * (states[t + 1, j] + into_predicted[t + 1, j])
                states[t, i] += moves[t, i, j]
    return states, moves


@compiled
def _slopes(previous, initial, transition, density):
    """The derivatives of the logs of the predicted states, not normalised, along a direction."""
    n_steps, k = density.shape
    slopes = np.zeros((n_steps, k))
    for j in range(k):
        slopes[0, j] = initial[j]
    for t in range(n_steps - 1):
        for i in range(k):
            for j in range(k):
                along = slopes[t, i] + density[t, i] + transition[t, i, j]
                slopes[t + 1, j] += previous[t, i, j] * along
    return slopes


@compiled
def _best(initial, transition, density):
    k = len(initial)
    best = initial + density[0]
    following = np.empty(k)
    for t in range(1, len(density)):
        for j in range(k):
            following[j] = -np.inf
            for i in range(k):
                following[j] = max(following[j], best[i] + transition[t - 1, i, j] + density[t, j])
        best, following = following, best
    return best.max()


def _through_softmax(states, slopes):
    """Normalising's Jacobian times `slopes`. It is symmetric, so it serves both directions."""
    return states * (slopes - (states * slopes).sum(-1, keepdims=True))


class Answers:
    """For a sequence of one step or more. If it is impossible, only `score` means anything."""

    def __init__(self, potentials):
        self.given = given = Potentials(*(np.array(x, np.float64, order="C") for x in potentials))
        self.predicted = np.zeros(given.density.shape)
        self.filtered = np.zeros(given.density.shape)
        self._previous = np.zeros(given.transition.shape)
        terms = np.zeros((len(given.density), 4))
        _filter(*given, self.predicted, self.filtered, self._previous, terms)
        self.score = math.fsum(terms.ravel())
        self.possible = self.score > -np.inf
        # How far the leading state drops below the best that each step offers, in all.
        self.fall = np.abs(terms[np.isfinite(terms[:, 2]), 2]).sum()
        self._shifts = terms[:, :2]
        self.smoothed, self.pairs = self._from_last(self.filtered[-1], np.zeros_like(self.filtered))

    def _from_last(self, last, into_states):
        into_states[-1] += last
        return _flow_back(self._previous, into_states, np.zeros_like(into_states))

    @property
    def gradient(self):
        return Potentials(self.smoothed[0], self.pairs, self.smoothed)

    @property
    def shift(self):
        """What every path's score has in common."""
        return math.fsum(self._shifts.ravel())

    def _without_shift(self):
        initial, transition, density = self.given
        of_chain, of_density = self._shifts.T
        return (
            initial - of_chain[0],
            transition - of_chain[1:, None, None],
            density - of_density[:, None],
        )

    def best_without_shift(self):
        return _best(*self._without_shift())

    def path_without_shift(self, path):
        initial, transition, density = self._without_shift()
        steps = np.arange(len(path))
        moved = transition[steps[:-1], path[:-1], path[1:]]
        return initial[path[0]] + moved.sum() + density[steps, path].sum()

    def filter_tangents(self, direction):
        """The derivatives of the score, and of the predicted and filtered states."""
        before = _slopes(self._previous, *direction)
        after = before + direction.density
        return (
            self.filtered[-1] @ after[-1],
            _through_softmax(self.predicted, before),
            _through_softmax(self.filtered, after),
        )

    def curvature(self, direction):
        """The derivative of `gradient`."""
        before = _slopes(self._previous, *direction)
        after = before + direction.density
        own = self.pairs * (after[:-1, :, None] + direction.transition - before[1:, None, :])
        into_states = np.vstack([own.sum(2), np.zeros_like(after[-1:])])
        last = _through_softmax(self.filtered[-1], after[-1])
        states, moves = self._from_last(last, into_states)
        return Potentials(states[0], moves + own, states)

    def filter_gradient(self, by_score, by_predicted, by_filtered):
        """The gradient of a loss that has these derivatives by the filter's three results."""
        into_predicted = _through_softmax(self.predicted, by_predicted)
        into_states = _through_softmax(self.filtered, by_filtered)
        into_states[-1] += by_score * self.filtered[-1]
        states, moves = _flow_back(self._previous, into_states, into_predicted)
        return Potentials(states[0] + into_predicted[0], moves, states)
