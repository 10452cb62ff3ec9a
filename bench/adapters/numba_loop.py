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


@numba.njit(cache=True, fastmath=SAFE_FAST_MATH, error_model="numpy")
def serial_pass(
    initial: np.ndarray, transition: np.ndarray, emission: np.ndarray, observations: np.ndarray
) -> Answer:
    n_states, n_steps = len(initial), observations.shape[1]
    density = np.ascontiguousarray(emission.T)
    filtered = np.empty((n_steps, n_states), initial.dtype)
    scales = np.empty(n_steps, initial.dtype)
    predicted, future, message = np.empty((3, n_states), initial.dtype)
    log_likelihood = 0.0
    started, moved, emitted = (
        np.zeros(n_states),
        np.zeros(transition.shape),
        np.zeros(density.shape),
    )

    for symbols in observations:
        for j in range(n_states):
            predicted[j] = initial[j]
            future[j] = 1
        for t in range(n_steps):
            scale = 0.0
            for j in range(n_states):
                filtered[t, j] = predicted[j] * density[symbols[t], j]
                scale += filtered[t, j]
                predicted[j] = 0
            scales[t] = scale
            log_likelihood += np.log(scale)
            for i in range(n_states):
                share = filtered[t, i] / scales[t]
                filtered[t, i] = share
                for j in range(n_states):
                    predicted[j] += share * transition[i, j]

        for t in range(n_steps - 1, 0, -1):
            for j in range(n_states):
                emitted[symbols[t], j] += filtered[t, j] * future[j]
                message[j] = future[j] * density[symbols[t], j] / scales[t]
            for i in range(n_states):
                share, total = filtered[t - 1, i], initial.dtype.type(0)
                for j in range(n_states):
                    total += transition[i, j] * message[j]
                    moved[i, j] += share * message[j]
                future[i] = total
        for j in range(n_states):
            started[j] += filtered[0, j] * future[j]
            emitted[symbols[0], j] += filtered[0, j] * future[j]

    return log_likelihood, started, moved * transition, emitted.T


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
        started[i], moved[i], emitted[i] = part[1], part[2], part[3]
    return log_likelihoods, started.sum(axis=0), moved.sum(axis=0), emitted.sum(axis=0)
