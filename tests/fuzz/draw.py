"""Hostile models, and data that they did not produce."""

from typing import NamedTuple

import numpy as np

from tests.fuzz.oracle import Answers, Potentials

# How many powers of ten a probability may lie below 1.
DECADES = {np.dtype(np.float64): 300, np.dtype(np.float32): 37}
STRUCTURES = (
    "dense",
    "identity",
    "identity",
    "blocks",
    "blocks",
    "band",
    "triangle",
    "cycle",
    "sparse",
)
MASKS = (-np.inf, -1e4, -1e9, -1e13, -1e16, -1e30)
SHIFTS = (-1e3, -1e6, -1e9, -1e15, -1e30)


def pick(rng, options):
    return options[rng.integers(len(options))]


def _allowed_moves(rng, k):
    structure = pick(rng, STRUCTURES)
    i, j = np.indices((k, k))
    groups = np.sort(rng.integers(rng.integers(2, 4), size=k))
    groups = np.unique(groups, return_inverse=True)[1]
    if structure == "identity":
        return i == j
    if structure == "blocks":
        return groups[i] == groups[j]
    if structure == "band":
        return (j - i >= -rng.integers(3)) & (j - i <= rng.integers(1, 4))
    if structure == "triangle":
        return j >= i
    if structure == "cycle":
        return groups[j] == (groups[i] + 1) % (groups.max() + 1)
    if structure == "sparse":
        return (rng.random((k, k)) < 2 / k) | (j == rng.integers(k, size=(k, 1)))
    return np.ones((k, k), bool)


def _rows(rng, allowed, dtype, sharpness):
    """Distributions on `allowed`. What is not allowed is 0, or now and then only tiny."""
    decades = DECADES[dtype]
    powers = sharpness * rng.random(allowed.shape)
    powers -= np.where(allowed, powers, np.inf).min(-1, keepdims=True)
    leaks = rng.uniform(0.5, 1, allowed.shape) * decades * pick(rng, (0.03, 0.2, 0.5, 1))
    leaks[rng.random(allowed.shape) < pick(rng, (0, 0.5, 1, 1, 1))] = np.inf
    rows = 10.0 ** -np.where(allowed, powers, leaks)
    return (rows / rows.sum(-1, keepdims=True)).astype(dtype)


def _sharpness(rng, dtype, shares):
    return max(0.5, DECADES[dtype] * pick(rng, shares))


def _some(rng, shape, share):
    """A mask with about this `share` of each row, and never none of it."""
    chances = rng.random(shape)
    return (chances < share) | (chances == chances.min(-1, keepdims=True))


def initial(rng, shape, dtype):
    allowed = _some(rng, shape, pick(rng, (0, 0.5, 1, 1)))
    return _rows(rng, allowed, dtype, _sharpness(rng, dtype, (0, 0, 0.3, 1)))


def transition(rng, k, dtype, leading=()):
    """Matrices of one structure, on `leading` axes."""
    allowed = np.broadcast_to(_allowed_moves(rng, k), (*leading, k, k))
    return _rows(rng, allowed, dtype, _sharpness(rng, dtype, (0, 0, 0, 0.02, 0.2, 1)))


def emission(rng, k, n_symbols, dtype):
    if rng.random() < 0.4:  # each state has a symbol of its own, so that a run makes it lead
        own = np.arange(n_symbols) == np.arange(k)[:, None] % n_symbols
        others = 10.0 ** -(DECADES[dtype] * pick(rng, (0.04, 0.1, 0.2)))
        rows = np.where(own, 1, others) * rng.uniform(0.5, 1, own.shape)
        return (rows / rows.sum(-1, keepdims=True)).astype(dtype)
    allowed = _some(rng, (k, n_symbols), pick(rng, (0.7, 1, 1, 1, 1)))
    return _rows(rng, allowed, dtype, _sharpness(rng, dtype, (0, 0.01, 0.04, 0.1, 0.1, 0.3, 1)))


def lengths(rng, longest):
    n = pick(rng, (1, 1, 1, 2, 3, 5, 9))
    drawn = rng.integers(1, longest + 1, n)
    drawn[1:] = np.where(rng.random(n - 1) < 0.4, rng.integers(3, size=n - 1), drawn[1:])
    return rng.permutation(drawn)


def symbols(rng, n_steps, n_symbols):
    """Long runs, so that the leading state changes; some of them are gaps."""
    if rng.random() < 0.3:  # one run interrupts another: a lost state leads, and loses again
        start = rng.uniform(0.1, 0.5) * n_steps
        stop = start + rng.uniform(0.05, 0.3) * n_steps
        steps = np.arange(n_steps)
        return rng.permutation(n_symbols)[1 * ((steps >= start) & (steps < stop))]
    changes = rng.random(n_steps) < pick(rng, (0.03, 0.1, 0.1, 0.3, 1))
    runs = rng.integers(n_symbols, size=n_steps + 1)
    runs[rng.random(n_steps + 1) < pick(rng, (0, 0, 0.2))] = -1
    return runs[changes.cumsum()]


def log(probabilities):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(probabilities, np.float64))


def look_up(log_emission, sequence):
    return np.where(sequence[:, None] < 0, 0, log_emission.T[sequence])


def _answer(log_initial, log_transition, log_density):
    """None for an empty sequence."""
    n_steps, k = log_density.shape
    moves = np.broadcast_to(log_transition, (max(n_steps - 1, 0), k, k))
    return Answers(Potentials(log_initial, moves, log_density)) if n_steps else None


class Probabilities(NamedTuple):
    """A model as the NumPy interface takes it, with sequences of symbols."""

    initial: np.ndarray
    transition: np.ndarray
    emission: np.ndarray
    sequences: list
    weights: np.ndarray

    def answers(self):
        start, moves, columns = map(log, self[:3])
        return [_answer(start, moves, look_up(columns, each)) for each in self.sequences]


def probabilities(rng, k, n_symbols, longest, dtype):
    sequences = [symbols(rng, n, n_symbols) for n in lengths(rng, longest)]
    if rng.random() < 0.2:
        sequences.append(sequences[0])  # a fit merges these
    return Probabilities(
        initial(rng, (k,), dtype),
        transition(rng, k, dtype),
        emission(rng, k, n_symbols, dtype),
        sequences,
        rng.uniform(0.1, 3, len(sequences)),
    )


class Logs(NamedTuple):
    """Potentials as the torch interface takes them, with every axis and NaN as padding."""

    initial: np.ndarray  # (N or 1, K)
    transition: np.ndarray  # (N or 1, T - 1 or 1, K, K)
    density: np.ndarray  # (N, T, K)
    lengths: np.ndarray

    def of_sequence(self, n, arrays):
        """Sequence n's part of three `arrays` in the shapes of the potentials."""
        start, moves, density = (array[n % len(array)] for array in arrays)
        n_steps = self.lengths[n]
        k = len(start)
        n_moves = max(n_steps - 1, 0)
        moves = np.broadcast_to(moves[:n_moves], (n_moves, k, k))
        return Potentials(*(np.array(x, np.float64) for x in (start, moves, density[:n_steps])))

    def answers(self):
        return [_answer(*self.of_sequence(n, self[:3])) for n in range(len(self.lengths))]

    def add_up(self, by_sequence):
        """The sum of some sequences' `Potentials`, given by number, in the potentials' shapes."""
        start, moves, density = totals = [np.zeros(array.shape) for array in self[:3]]
        for n, own in by_sequence.items():
            start[n % len(start)] += own.initial
            if moves.shape[1] == 1:
                moves[n % len(moves), 0] += own.transition.sum(0)
            else:
                moves[n % len(moves), : len(own.transition)] += own.transition
            density[n, : len(own.density)] = own.density
        return totals


def roughen(rng, logs, shared_axes):
    """`logs` with finite masks for zeros, more masks, and shifts common to the `shared_axes`."""
    logs = logs.copy()
    mask = pick(rng, MASKS)
    if rng.random() < 0.3:
        logs[logs == -np.inf] = mask
    if rng.random() < 0.25:
        logs += np.where(rng.random(logs.shape) < pick(rng, (0.01, 0.05, 0.3)), mask, 0)
    if rng.random() < 0.3:
        shape = logs.sum(shared_axes, keepdims=True).shape
        logs += np.where(rng.random(shape) < pick(rng, (0.03, 0.3, 1)), pick(rng, SHIFTS), 0)
    return logs


def logs(rng, k, longest, dtype, shared):
    """Unless the chain is `shared`, it may vary by sequence and by step."""
    steps = lengths(rng, longest)
    n = len(steps)
    width = max(steps.max(), 3)
    starts = 1
    matrices = (1, 1)
    if not shared:
        starts = pick(rng, (1, n))
        matrices = (pick(rng, (1, n)), pick(rng, (1, width - 1)))
    columns = log(emission(rng, k, 4, dtype)) * pick(rng, (1, 1, 1, 30))
    density = np.array([look_up(columns, symbols(rng, width, 4)) for _ in steps])
    density += pick(rng, (0, 0.1, 3)) * rng.normal(size=density.shape)
    density = roughen(rng, density, -1)
    density[np.arange(width) >= steps[:, None]] = np.nan
    return Logs(
        roughen(rng, log(initial(rng, (starts, k), dtype)), -1).astype(dtype),
        roughen(rng, log(transition(rng, k, dtype, matrices)), (-2, -1)).astype(dtype),
        density.astype(dtype),
        steps,
    )
