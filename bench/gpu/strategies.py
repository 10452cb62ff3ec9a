"""A small case for each CUDA strategy. `python -m bench.gpu.strategies DEVICE CASE` runs one."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import hmrnn_core as hmrnn
from bench.adapters import hmrnn_torch
from bench.gpu.lineup import DTYPE
from bench.harness import answers
from bench.workloads import Problem, Workload, revival
from hmrnn_core.bindings import torch as hmm


def _drawn(n_states: int, n_sequences: int, n_steps: int) -> Callable[[], Problem]:
    return partial(Workload("case", n_states, 3, n_sequences, n_steps).draw, DTYPE)


def _underflowing() -> Problem:
    """Beyond float32's range, but within that of the float64 reference."""
    initial, transition, emission, observations = revival(4, 1, 400)
    return Problem(
        initial.astype(DTYPE), transition.astype(DTYPE), emission.astype(DTYPE), observations
    )


# The numbers of sequences suit a GPU of up to 144 multiprocessors.
CASES = {
    "thread": _drawn(2, 70, 9),
    "warp": _drawn(12, 5, 9),
    "warp-two-vectors": _drawn(40, 5, 9),
    "warp-four-rows": _drawn(12, 2305, 3),
    "block": _drawn(100, 3, 5),
    "block-four-rows": _drawn(100, 577, 3),
    "block-many-vectors": _drawn(260, 2, 3),
    "chunks": _drawn(2, 1, 5000),
    "exact-redo": _underflowing,
}


def exercise(problem: Problem, device: str) -> None:
    """Check a pass, then run the other calls and their gradients on ragged sequences."""
    answers.check(hmrnn_torch.prepare(problem, device)(), answers.reference(problem), DTYPE)

    n_sequences, n_steps = problem.observations.shape
    data = hmrnn.Sequences(problem.observations, n_steps - np.arange(n_sequences) % n_steps)
    logs = [torch.tensor(p, device=device).log().requires_grad_() for p in problem.parameters]
    initial, transition, emission = logs
    per_step = transition.expand(n_sequences, n_steps - 1, -1, -1)
    for result in (
        hmm.filter(initial, transition, emission, data).filtered,
        hmm.smooth(initial, transition, emission, data),
        hmm.log_likelihood(initial, per_step, emission, data),
    ):
        assert isinstance(result, torch.Tensor)  # the data is padded
        if not all(g.isfinite().all() for g in torch.autograd.grad(result.square().sum(), logs)):
            raise answers.WrongAnswerError("a gradient is not finite")
    if not hmm.viterbi(initial, transition, emission, data).log_probability.isfinite().all():
        raise answers.WrongAnswerError("a best path's probability is not finite")


if __name__ == "__main__":
    exercise(CASES[sys.argv[2]](), sys.argv[1])
