"""Section 4.1's statistics: how far two methods' solutions agree."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist

from examples.paper.recovery import Array, Result, parts

CLOSE = 0.05
PERMUTATIONS = 1999


class Agreement(NamedTuple):
    correlation: float  # of the log-likelihoods
    n_close: int  # sequences on which no estimate differs by more than CLOSE
    energy: list[float]  # p-values: transition, emission
    mann_whitney: list[float]  # likewise


def ordered_pairs(models: Array) -> Array:
    """The chances of staying, then of emitting 0, (2, sequences, 2). Sorting undoes relabelling."""
    _, transition, emission = parts(models)
    return np.sort([transition.diagonal(axis1=1, axis2=2), emission[..., 0]])


def divergence(estimate: Array, truth: Array) -> Array:
    """KL(estimate || truth), summed over a pair's two rows. It is finite at estimates of 0."""
    terms: Array = special.rel_entr(estimate, truth) + special.rel_entr(1 - estimate, 1 - truth)
    return terms.sum(-1)


def energy_test(first: Array, second: Array) -> float:
    """The permutation p-value of the energy distance between two samples of points."""
    pooled = np.vstack([first, second])
    signs = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    shuffled = np.random.default_rng(0).permuted(np.tile(signs, (PERMUTATIONS, 1)), axis=1)
    splits = np.vstack([signs, shuffled])
    energy = -((splits @ cdist(pooled, pooled)) * splits).sum(1)
    return float(np.mean(energy >= energy[0] - 1e-12))  # ties count, whatever their rounding


def compare(first: Result, second: Result, truth: Array) -> Agreement:
    ours, theirs, true = map(ordered_pairs, (first.models, second.models, truth))
    ranks = stats.mannwhitneyu(divergence(ours, true), divergence(theirs, true), axis=1)
    return Agreement(
        float(np.corrcoef(first.log_likelihood, second.log_likelihood)[0, 1]),
        int((abs(ours - theirs).max((0, 2)) <= CLOSE).sum()),
        list(map(energy_test, ours, theirs)),
        ranks.pvalue.tolist(),
    )
