"""The scaled forward recursion as a Python loop over batched torch operations, with autograd."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from bench.adapters.autograd import gradient_pass, look_up
from bench.adapters.interface import FEW, Pass, Run, limit_python_loop
from bench.adapters.recursion import Forward, Product, Steps, advance, smooth
from bench.workloads import Problem

# Compiling takes time in proportion to the steps unrolled, so the loop is compiled in blocks.
BLOCK_STEPS = 7

# From the first step's joint, the transition matrix and the later densities: each step's scale.
Loop = Callable[[Tensor, Tensor, Steps], list[Tensor]]


def eager_loop(joint: Tensor, transition: Tensor, densities: Steps) -> list[Tensor]:
    return advance(joint, [transition] * len(densities), densities).scales


def compiled_loop(n_states: int, backend: str) -> Loop:
    product: Product = _fusable_product if n_states <= FEW else torch.mm

    @torch.compile(backend=backend, fullgraph=True, dynamic=False)
    def block(joint: Tensor, transition: Tensor, densities: Steps) -> tuple[Tensor, list[Tensor]]:
        forward = advance(joint, [transition] * len(densities), densities, product)
        return forward.joint, forward.scales[:-1]

    def loop(joint: Tensor, transition: Tensor, densities: Steps) -> list[Tensor]:
        scales = []
        end = len(densities) - len(densities) % BLOCK_STEPS
        for start in range(0, end, BLOCK_STEPS):
            joint, more = block(joint, transition, densities[start : start + BLOCK_STEPS])
            scales += more
        return scales + eager_loop(joint, transition, densities[end:])

    return loop


def _fusable_product(state: Tensor, transition: Tensor) -> Tensor:
    return (state[:, :, None] * transition).sum(1)


def prepare(
    problem: Problem, device: str = "cpu", loop: Loop = eager_loop, one_hot: bool = False
) -> Pass:
    """With `one_hot`, emissions are selected by a matrix product and not by index."""
    limit_python_loop(problem.observations.shape[1], "steps")
    symbols = torch.from_numpy(problem.observations).to(device).T.contiguous()
    select: Callable[[Tensor], Tensor] = partial(look_up, symbols=symbols)
    if one_hot:
        identity = torch.from_numpy(problem.emission).new_ones(problem.emission.shape[1]).diag()
        select = partial(torch.nn.functional.linear, identity.to(device)[symbols])

    def score(log_initial: Tensor, log_transition: Tensor, log_emission: Tensor) -> Tensor:
        first, *rest = select(log_emission.exp()).unbind()
        return torch.stack(loop(log_initial.exp() * first, log_transition.exp(), rest)).log()

    return gradient_pass(problem.parameters, score, device)


def _inference(problem: Problem, finish: Callable[[Forward, Tensor, Tensor], Tensor]) -> Run:
    """The forward recursion without autograd, then `finish(forward, transition, densities)`."""
    initial, transition, emission, symbols = map(torch.from_numpy, problem)
    symbols = symbols.T.contiguous()

    @torch.inference_mode()
    def run() -> tuple[Tensor]:
        densities = look_up(emission, symbols)
        first, *rest = densities.unbind()
        forward = advance(initial * first, [transition] * len(rest), rest)
        return (finish(forward, transition, densities),)

    return run


def prepare_likelihood(problem: Problem) -> Run:
    return _inference(problem, lambda forward, *_: torch.stack(forward.scales).log().sum(0))


def prepare_filter(problem: Problem) -> Run:
    return _inference(problem, lambda forward, *_: forward.filtered().transpose(0, 1))


def prepare_smooth(problem: Problem) -> Run:
    return _inference(problem, lambda *parts: smooth(*parts).transpose(0, 1))
