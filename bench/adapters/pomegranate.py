"""pomegranate's `DenseHMM.forward_backward`, with its data checks off.

Emissions are looked up and counted here, in one operation each: `summarize` would loop over
every state and symbol in Python.
"""

import torch
from pomegranate.distributions import Categorical
from pomegranate.hmm import DenseHMM

from bench.adapters.autograd import look_up
from bench.adapters.interface import (
    Answer,
    Pass,
    limit_pair_arrays,
    limit_python_loop,
    require_transitions,
)
from bench.workloads import Problem


def prepare(problem: Problem) -> Pass:
    require_transitions(problem)
    limit_python_loop(problem.observations.shape[1], "steps")
    limit_pair_arrays(problem, copies=3)

    initial, transition, emission, symbols = map(torch.from_numpy, problem)
    model = DenseHMM(
        [Categorical(row[None], check_data=False) for row in emission],
        edges=transition,
        starts=initial,
        ends=torch.ones_like(initial),  # it multiplies each path by its last state's entry
        check_data=False,
    ).to(initial.dtype)  # or its backward pass is float32

    @torch.inference_mode()
    def run() -> Answer:
        pairs, log_smoothed, first, _, log_likelihood = model.forward_backward(
            emissions=look_up(emission.log(), symbols)
        )
        emitted = emission.new_zeros(emission.T.shape)
        emitted.index_add_(0, symbols.flatten(), log_smoothed.exp().flatten(0, 1))
        return log_likelihood, first.sum(0), pairs.sum(0), emitted.T

    return run
