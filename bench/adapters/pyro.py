"""pyro's `DiscreteHMM`, a parallel scan over time, with autograd and without validation."""

import torch
from pyro.distributions import DiscreteHMM, TorchDistribution
from torch import Tensor

from bench.adapters.autograd import Score, gradient_pass, look_up
from bench.adapters.interface import Pass, Run, limit_pair_arrays, require_transitions
from bench.workloads import Problem


class Emission(TorchDistribution):
    """A table look-up, where `Categorical` would renormalise and build N x T x K x C gradients."""

    def __init__(self, log_emission: Tensor) -> None:
        super().__init__(log_emission.shape[:1], validate_args=False)
        self.log_emission = log_emission

    def log_prob(self, value: Tensor) -> Tensor:
        return look_up(self.log_emission, value.squeeze(-1))


def prepare(problem: Problem) -> Pass:
    return gradient_pass(problem.parameters, _scorer(problem))


def prepare_likelihood(problem: Problem) -> Run:
    score = _scorer(problem)
    logs = [torch.from_numpy(p).log() for p in problem.parameters]
    return lambda: (score(*logs),)


def _scorer(problem: Problem) -> Score:
    require_transitions(problem)
    limit_pair_arrays(problem, copies=6)
    symbols = torch.from_numpy(problem.observations)
    first = symbols[:, 0].contiguous()
    rest = symbols[:, 1:].contiguous()

    def score(log_initial: Tensor, log_transition: Tensor, log_emission: Tensor) -> Tensor:
        chain = DiscreteHMM(
            log_initial, log_transition, Emission(log_emission), validate_args=False
        )
        # pyro moves before it first emits, so the first observation joins the initial state. Its
        # constructor normalises the logits, after which their gradients would not be the counts.
        chain.initial_logits = log_initial + look_up(log_emission, first)
        chain.transition_logits = log_transition
        return chain.log_prob(rest)

    return score
