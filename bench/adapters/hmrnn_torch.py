"""hmrnn through torch: forward and backward of `log_likelihood` on a `Sequences`."""

import hmrnn_core as hmrnn
from bench.adapters.autograd import gradient_pass
from bench.adapters.interface import Pass
from bench.workloads import Problem
from hmrnn_core.bindings import torch as hmm


def prepare(problem: Problem, device: str = "cpu") -> Pass:
    data = hmrnn.Sequences(problem.observations)
    return gradient_pass(
        problem,
        lambda initial, transition, emission: hmm.log_likelihood(
            initial, transition, emission, data
        ),
        device,
    )
