"""The textbook scaled forward-backward pass in Numba, with the sequences shared among threads.

It shows what compiling alone buys, and supplies the answers that the others are checked against.
"""

import numba
import numpy as np

from bench.adapters.interface import Answer, Pass
from bench.workloads import Problem

SAFE_FAST_MATH = {"reassoc", "contract", "arcp"}


def prepare(problem: Problem) -> Pass:
    n_threads = min(numba.get_num_threads(), len(problem.observations))
    if n_threads == 1:
        return lambda: serial_pass(*problem)
    return lambda: _threaded_pass(*problem, n_threads)


@numba.njit(cache=True)
def serial_pass(
    initial: np.ndarray, transition: np.ndarray, emission: np.ndarray, observations: np.ndarray
) -> Answer:
    n_sequences, n_steps = observations.shape
    lengths = np.full(n_sequences, n_steps)
    weights = np.ones(n_sequences)
    return sweep(
        initial, transition, emission, observations.ravel(), lengths, weights, lengths[:0]
    )[0]


@numba.njit(cache=True, fastmath=SAFE_FAST_MATH, error_model="numpy")
def sweep(
    initial: np.ndarray,
    transition: np.ndarray,
    emission: np.ndarray,
    end_to_end: np.ndarray,
    lengths: np.ndarray,
    weights: np.ndarray,
    watched: np.ndarray,
) -> tuple[Answer, np.ndarray]:
    """The weighted pass, and the filtered and the smoothed states at the `watched` steps.

    Those are rising positions in `end_to_end`, where -1 is a missing observation.
    """
    n_states, n_symbols = emission.shape
    density = np.ones((n_symbols + 1, n_states), initial.dtype)
    density[:-1] = emission.T
    states = np.empty((lengths.max(), n_states), initial.dtype)  # filtered, and then smoothed
    scales = np.empty(len(states), initial.dtype)
    predicted, future, message = np.empty((3, n_states), initial.dtype)
    kept = np.empty((2, len(watched), n_states))
    log_likelihood = 0.0
    start = 0
    n_kept = 0
    started = np.zeros(n_states)
    moved = np.zeros(transition.shape)
    emitted = np.zeros(density.shape)

    for n, n_steps in enumerate(lengths):
        symbols = end_to_end[start : start + n_steps]
        first_kept = n_kept
        for j in range(n_states):
            predicted[j] = initial[j]
            future[j] = weights[n]
        for t in range(n_steps):
            scale = 0.0
            for j in range(n_states):
                states[t, j] = predicted[j] * density[symbols[t], j]
                scale += states[t, j]
                predicted[j] = 0
            scales[t] = scale
            log_likelihood += weights[n] * np.log(scale)
            for i in range(n_states):
                share = states[t, i] / scales[t]
                states[t, i] = share
                for j in range(n_states):
                    predicted[j] += share * transition[i, j]
        while n_kept < len(watched) and watched[n_kept] < start + n_steps:
            for j in range(n_states):
                kept[0, n_kept, j] = states[watched[n_kept] - start, j]
            n_kept += 1

        for t in range(n_steps - 1, 0, -1):
            for j in range(n_states):
                states[t, j] *= future[j]
                emitted[symbols[t], j] += states[t, j]
                message[j] = future[j] * density[symbols[t], j] / scales[t]
            for i in range(n_states):
                share = states[t - 1, i]
                total = initial.dtype.type(0)
                for j in range(n_states):
                    total += transition[i, j] * message[j]
                    moved[i, j] += share * message[j]
                future[i] = total
        for j in range(n_states):
            states[0, j] *= future[j]
            started[j] += states[0, j]
            emitted[symbols[0], j] += states[0, j]
        for row in range(first_kept, n_kept):
            for j in range(n_states):
                kept[1, row, j] = states[watched[row] - start, j]
        start += n_steps

    return (log_likelihood, started, moved * transition, emitted[:-1].T), kept


@numba.njit(cache=True, parallel=True)
def _threaded_pass(
    initial: np.ndarray,
    transition: np.ndarray,
    emission: np.ndarray,
    observations: np.ndarray,
    n_threads: int,
) -> Answer:
    log_likelihoods = np.empty(n_threads)
    started = np.empty((n_threads, *initial.shape))
    moved = np.empty((n_threads, *transition.shape))
    emitted = np.empty((n_threads, *emission.shape))
    edges = np.array([len(observations) * i // n_threads for i in range(n_threads + 1)])
    for i in numba.prange(n_threads):
        part = serial_pass(initial, transition, emission, observations[edges[i] : edges[i + 1]])
        log_likelihoods[i] = part[0]
        started[i] = part[1]
        moved[i] = part[2]
        emitted[i] = part[3]
    return log_likelihoods, started.sum(axis=0), moved.sum(axis=0), emitted.sum(axis=0)
