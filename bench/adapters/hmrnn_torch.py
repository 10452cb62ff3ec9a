"""hmrnn through torch: forward and backward of `log_likelihood`."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np
import torch

import hmrnn_core as hmrnn
from bench.adapters.autograd import gradient_pass
from bench.adapters.interface import Pass
from bench.workloads import Problem, upstream_weights
from hmrnn_core.bindings import torch as hmm

N_MINIBATCHES = 4


def on_sequences(
    parameters: Sequence[np.ndarray], data: hmrnn.Sequences, device: str = "cpu"
) -> Pass:
    return gradient_pass(parameters, partial(hmm.log_likelihood, observations=data), device)


def prepare(problem: Problem, device: str = "cpu") -> Pass:
    return on_sequences(problem.parameters, hmrnn.Sequences(problem.observations), device)


def prepare_minibatches(problem: Problem) -> Pass:
    """Each call gets a new tensor, with the sequences in another order."""
    random = np.random.default_rng(0)
    minibatches = cycle([random.permutation(problem.observations) for _ in range(N_MINIBATCHES)])
    return gradient_pass(
        problem.parameters,
        lambda initial, transition, emission: hmm.log_likelihood(
            initial, transition, emission, torch.from_numpy(next(minibatches))
        ),
    )


def prepare_weighted(problem: Problem) -> Pass:
    data = hmrnn.Sequences(problem.observations)
    weights = torch.from_numpy(upstream_weights(len(data)).astype(problem.initial.dtype))
    ready = gradient_pass(
        problem.parameters,
        lambda initial, transition, emission: (
            weights * hmm.log_likelihood(initial, transition, emission, data)
        ),
    )
    ready()  # later calls only score on the way forward, and must not compile while timed
    return ready
