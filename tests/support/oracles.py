"""Slow, plain references that share no code with the library.

`enumerate_paths` is the definition, `log_space` reaches long sequences, and `literal_network` is
the HMRNN paper's equations 2-5 as printed. The first two take one sequence's log-potentials, which
need not be normalised, and work in extended precision.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import torch

WIDE = np.longdouble
log_sum = np.logaddexp.reduce


@dataclass(frozen=True)
class Inference:
    """All there is to know about one sequence. An impossible one has zero posteriors."""

    log_likelihood: float
    best_log_probability: float
    predicted: np.ndarray  # (T, K)
    filtered: np.ndarray  # (T, K)
    smoothed: np.ndarray  # (T, K)
    pairs: np.ndarray  # (T - 1, K, K)


def log(probabilities):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(probabilities, WIDE))


def _normalise(log_weights, axis=-1):
    total = log_sum(log_weights, axis=axis, keepdims=True)
    return np.exp(log_weights - np.where(np.isneginf(total), 0, total)).astype(np.float64)


def _widen(*arrays):
    return [np.asarray(array, WIDE) for array in arrays]


def _empty(n_states):
    steps = np.zeros((0, n_states))
    return Inference(0.0, 0.0, steps, steps, steps, np.zeros((0, n_states, n_states)))


def score_paths(log_initial, log_transition, log_density, paths):
    """The joint log-probability of the observations and each path of `paths`, (..., T)."""
    log_initial, log_transition, log_density = _widen(log_initial, log_transition, log_density)
    return (
        log_initial[paths[..., :1]].sum(-1)
        + log_transition[paths[..., :-1], paths[..., 1:]].sum(-1)
        + log_density[np.arange(len(log_density)), paths].sum(-1)
    )


def enumerate_paths(log_initial, log_transition, log_density):
    """Sum over all K ** T state paths."""
    n_steps, n_states = log_density.shape
    if n_steps == 0:
        return _empty(n_states)

    def weigh(density):
        paths = np.array(list(itertools.product(range(n_states), repeat=len(density))))
        scores = score_paths(log_initial, log_transition, density, paths)
        return scores, _normalise(scores), np.eye(n_states)[paths]

    def last_state(density):
        _, posterior, visits = weigh(density)
        return posterior @ visits[:, -1]

    unseen = np.zeros((1, n_states))
    scores, posterior, visits = weigh(log_density)
    return Inference(
        float(log_sum(scores)),
        float(scores.max()),
        np.array([last_state(np.vstack([log_density[:t], unseen])) for t in range(n_steps)]),
        np.array([last_state(log_density[: t + 1]) for t in range(n_steps)]),
        np.einsum("p,ptk->tk", posterior, visits),
        np.einsum("p,pti,ptj->tij", posterior, visits[:, :-1], visits[:, 1:]),
    )


def log_space(log_initial, log_transition, log_density):
    """The forward, backward and Viterbi recursions on logarithms, where nothing underflows."""
    log_initial, log_transition, log_density = _widen(log_initial, log_transition, log_density)
    n_steps, n_states = log_density.shape
    if n_steps == 0:
        return _empty(n_states)

    before = np.empty_like(log_density)
    before[0] = log_initial
    best = log_initial + log_density[0]
    for t in range(1, n_steps):
        before[t] = log_sum((before[t - 1] + log_density[t - 1])[:, None] + log_transition, 0)
        best = (best[:, None] + log_transition).max(0) + log_density[t]
    after = np.zeros_like(log_density)
    for t in range(n_steps - 1, 0, -1):
        after[t - 1] = log_sum(log_transition + (log_density[t] + after[t]), 1)

    through = before + log_density
    pairs = through[:-1, :, None] + log_transition + (log_density + after)[1:, None, :]
    return Inference(
        float(log_sum(through[-1])),
        float(best.max()),
        _normalise(before),
        _normalise(through),
        _normalise(through + after),
        _normalise(pairs, axis=(1, 2)),
    )


def as_masks(sequence, n_symbols):
    """Symbols (T,) as boolean masks (T, C), with all ones for -1. Masks pass through."""
    sequence = np.asarray(sequence)
    if sequence.ndim == 2:
        return sequence.astype(bool)
    return (sequence[:, None] == np.arange(n_symbols)) | (sequence[:, None] == -1)


def _allowed_emissions(log_emission, masks):
    """`log_emission` at each step, (T, K, C), less the symbols ruled out; and the missed steps."""
    masks = np.asarray(masks, bool)
    return np.where(masks[:, None, :], np.asarray(log_emission, WIDE), -np.inf), masks.all(1)


def symbol_log_density(log_emission, sequence):
    """The log-probability of each step's symbol or mask in each state, (T, K)."""
    if np.ndim(sequence) == 1:
        symbols = np.asarray(sequence, np.int64)
        return np.where(symbols[:, None] == -1, 0, np.asarray(log_emission).T[symbols].astype(WIDE))
    allowed, missing = _allowed_emissions(log_emission, sequence)
    return np.where(missing[:, None], 0, log_sum(allowed, -1))


def chain_counts(inferences, weights):
    """The weighted expected counts of first states, (K,), and of transitions, (K, K)."""
    weighted = list(zip(weights, inferences, strict=True))
    return (
        sum(weight * each.smoothed[:1].sum(0) for weight, each in weighted),
        sum(weight * each.pairs.sum(0) for weight, each in weighted),
    )


def emission_counts(log_emission, sequences, inferences, weights):
    """The weighted expected counts of emissions, (K, C). A mask's symbols share its count."""
    counts = np.zeros(log_emission.shape)
    for sequence, inference, weight in zip(sequences, inferences, weights, strict=True):
        if np.ndim(sequence) == 1:
            symbols = np.asarray(sequence, np.int64)
            np.add.at(counts.T, symbols[symbols >= 0], weight * inference.smoothed[symbols >= 0])
            continue
        allowed, missing = _allowed_emissions(log_emission, sequence)
        shares = _normalise(allowed[~missing])
        counts += weight * np.einsum("tk,tkc->kc", inference.smoothed[~missing], shares)
    return counts


class Batch:
    """`log_space` on each of some sequences of symbols or masks."""

    def __init__(self, log_initial, log_transition, log_emission, sequences):
        self.chain = (log_initial, log_transition)
        self.log_emission = log_emission
        self.sequences = sequences
        self.lengths = [len(sequence) for sequence in sequences]
        self.log_densities = [symbol_log_density(log_emission, each) for each in sequences]
        self.inferences = [log_space(*self.chain, density) for density in self.log_densities]
        self.log_likelihood = np.array(self.each("log_likelihood"))

    def each(self, field):
        return [getattr(inference, field) for inference in self.inferences]

    def counts(self, weights=None):
        """Initial, transition and emission counts: also the gradient in the log-parameters."""
        weights = np.ones(len(self.sequences)) if weights is None else weights
        return (
            *chain_counts(self.inferences, weights),
            emission_counts(self.log_emission, self.sequences, self.inferences, weights),
        )


def baum_welch_update(parameters, sequences, weights=None):
    """One textbook update of (initial, transition, emission). Rows with no counts are kept."""
    updated = []
    all_counts = Batch(*map(log, parameters), sequences).counts(weights)
    for previous, counts in zip(parameters, all_counts, strict=True):
        totals = counts.sum(-1, keepdims=True)
        updated.append(np.divide(counts, totals, out=np.array(previous, float), where=totals > 0))
    return updated


def literal_block(h1, emission, mask):
    """Equations 3 and 4, with their block matrices written out: h3, (N, K)."""
    n_states, n_symbols = emission.shape
    diagonals = torch.cat([torch.diag(column) for column in emission.T], dim=1)
    spread = torch.block_diag(*[emission.new_ones(1, n_states)] * n_symbols)
    identities = torch.cat([torch.eye(n_states, dtype=emission.dtype)] * n_symbols, dim=1)
    h2 = torch.relu(h1 @ diagonals + mask @ spread - 1)
    return h2 @ identities.T


def literal_network(initial, transition, emission, masks):
    """Equations 2-5 on masks (N, T, C): negative log-likelihoods, (N,).

    Adding and subtracting 1 rounds every unit to a multiple of eps, so keep T to a few steps.
    """
    h1 = initial.expand(len(masks), -1)
    for mask in masks.unbind(1):
        h3 = literal_block(h1, emission, mask)
        h1 = h3 @ transition
    return -torch.log(h3.sum(1))
