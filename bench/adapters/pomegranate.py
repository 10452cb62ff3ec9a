"""pomegranate's `DenseHMM`, with its data checks off.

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
    Run,
    limit_pair_arrays,
    limit_python_loop,
    require_transitions,
)
from bench.workloads import Problem


def _model(problem: Problem) -> DenseHMM:
    limit_python_loop(problem.observations.shape[1], "steps")
    initial, transition, emission = map(torch.from_numpy, problem.parameters)
    return DenseHMM(
        [Categorical(row[None], check_data=False) for row in emission],
        edges=transition,
        starts=initial,
        ends=torch.ones_like(initial),  # it multiplies each path by its last state's entry
        check_data=False,
    ).to(initial.dtype)  # or its backward pass is float32


def prepare(problem: Problem) -> Pass:
    require_transitions(problem)
    limit_pair_arrays(problem, copies=3)
    model = _model(problem)
    emission, symbols = map(torch.from_numpy, (problem.emission, problem.observations))

    @torch.inference_mode()
    def run() -> Answer:
        pairs, log_smoothed, first, _, log_likelihood = model.forward_backward(
            emissions=look_up(emission.log(), symbols)
        )
        emitted = emission.new_zeros(emission.T.shape)
        emitted.index_add_(0, symbols.flatten(), log_smoothed.exp().flatten(0, 1))
        return log_likelihood, first.sum(0), pairs.sum(0), emitted.T

    return run


def prepare_viterbi(problem: Problem) -> Run:
    model = _model(problem)
    emission, symbols = map(torch.from_numpy, (problem.emission, problem.observations))
    log_emission = emission.log()
    return lambda: (model.viterbi(emissions=look_up(log_emission, symbols)),)
