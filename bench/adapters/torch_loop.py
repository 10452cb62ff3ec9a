"""The scaled forward recursion as a Python loop over batched torch operations, with autograd."""

import torch
from torch import Tensor

from bench.adapters.autograd import gradient_pass, look_up
from bench.adapters.interface import Pass, limit_python_loop, require_transitions
from bench.workloads import Problem


def prepare(problem: Problem) -> Pass:
    require_transitions(problem)
    limit_python_loop(problem.observations.shape[1], "steps")
    symbols = torch.from_numpy(problem.observations).T.contiguous()

    def score(log_initial: Tensor, log_transition: Tensor, log_emission: Tensor) -> Tensor:
        transition = log_transition.exp()
        first, *rest = look_up(log_emission.exp(), symbols).unbind()
        joint = log_initial.exp() * first
        scales = [joint.sum(1, keepdim=True)]
        for density in rest:
            joint = ((joint / scales[-1]) @ transition) * density
            scales.append(joint.sum(1, keepdim=True))
        return torch.stack(scales).log()

    return gradient_pass(problem, score)
