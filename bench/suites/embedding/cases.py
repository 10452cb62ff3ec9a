"""Each use of the torch interface, as a loss computed by hmrnn and by the scaled torch loop."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

import hmrnn_core as hmrnn
from bench.adapters import recursion
from bench.workloads import Workload
from hmrnn_core.bindings import torch as hmm

DTYPE = "float64"
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


class Case(NamedTuple):
    """Two ways to one loss of three inputs: initial, transition, and emission or density."""

    inputs: tuple[Tensor, Tensor, Tensor]
    ours: Loss
    loop: Loss


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def _logs(*shape: int) -> Tensor:
    return _noise(*shape).log_softmax(-1).requires_grad_()


def _density_inputs(size: Workload, *transition_axes: int) -> tuple[Tensor, Tensor, Tensor]:
    k = size.n_states
    return _logs(k), _logs(*transition_axes, k, k), _logs(size.n_sequences, size.n_steps, k)


def _likelihood(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
    return hmm.log_likelihood(initial, transition, log_density=density).sum()


def _by_step(log_density: Tensor) -> tuple[Tensor, Tensor]:
    """(T, N, K) densities that cannot underflow together, and the total log that was taken out."""
    shift = log_density.detach().amax(-1, keepdim=True)
    return (log_density - shift).exp().transpose(0, 1).contiguous(), shift.sum()


def _shared_forward(initial: Tensor, transition: Tensor, densities: Tensor) -> recursion.Forward:
    first, *rest = densities.unbind()
    return recursion.advance(initial * first, [transition] * len(rest), rest)


def _own_forward(initial: Tensor, moves: recursion.Steps, densities: Tensor) -> recursion.Forward:
    """With an (N, K, K) transition for each step."""
    first, *rest = densities.unsqueeze(2).unbind()
    return recursion.advance(initial.unsqueeze(-2) * first, moves, rest, torch.bmm)


def _total(forward: recursion.Forward) -> Tensor:
    return torch.stack(forward.scales).log().sum()


def log_densities(size: Workload) -> Case:
    def loop(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
        densities, shift = _by_step(density)
        return _total(_shared_forward(initial.exp(), transition.exp(), densities)) + shift

    return Case(_density_inputs(size), _likelihood, loop)


def per_sequence(size: Workload) -> Case:
    n = size.n_sequences
    k = size.n_states
    observations = size.draw(DTYPE).observations
    data = hmrnn.Sequences(observations)
    rows = (torch.from_numpy(observations).T + size.n_symbols * torch.arange(n)).flatten()

    def ours(initial: Tensor, transition: Tensor, emission: Tensor) -> Tensor:
        return hmm.log_likelihood(initial, transition, emission, data).sum()

    def loop(initial: Tensor, transition: Tensor, emission: Tensor) -> Tensor:
        densities = emission.exp().mT.reshape(-1, k).index_select(0, rows).view(-1, n, k)
        moves = [transition.exp().squeeze(1)] * (size.n_steps - 1)
        return _total(_own_forward(initial.exp(), moves, densities))

    return Case((_logs(n, k), _logs(n, 1, k, k), _logs(n, k, size.n_symbols)), ours, loop)


def per_step(size: Workload) -> Case:
    def loop(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
        densities, shift = _by_step(density)
        return _total(_own_forward(initial.exp(), transition.exp().unbind(1), densities)) + shift

    return Case(_density_inputs(size, size.n_sequences, size.n_steps - 1), _likelihood, loop)


def _weights(size: Workload) -> tuple[Tensor, Tensor]:
    """Those of a linear loss on the states, laid out by sequence and again by step."""
    weights = _noise(size.n_steps, size.n_sequences, size.n_states)
    return weights.transpose(0, 1).contiguous(), weights


def filter_loss(size: Workload) -> Case:
    by_sequence, by_step = _weights(size)

    def ours(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
        return (by_sequence * hmm.filter(initial, transition, log_density=density).filtered).sum()

    def loop(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
        forward = _shared_forward(initial.exp(), transition.exp(), _by_step(density)[0])
        return (by_step * forward.filtered()).sum()

    return Case(_density_inputs(size), ours, loop)


def smooth_loss(size: Workload) -> Case:
    by_sequence, by_step = _weights(size)

    def ours(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
        return (by_sequence * hmm.smooth(initial, transition, log_density=density)).sum()

    def loop(initial: Tensor, transition: Tensor, density: Tensor) -> Tensor:
        moves = transition.exp()
        densities = _by_step(density)[0]
        forward = _shared_forward(initial.exp(), moves, densities)
        return (by_step * recursion.smooth(forward, moves, densities)).sum()

    return Case(_density_inputs(size), ours, loop)


def hessian_vector(size: Workload) -> Case:
    """The loss is the log-likelihood's slope along a direction, so its gradient is the product."""
    case = log_densities(size)
    direction = [_noise(*tensor.shape) for tensor in case.inputs]

    def slope_of(loss: Loss) -> Loss:
        def slope(*inputs: Tensor) -> Tensor:
            gradients = torch.autograd.grad(loss(*inputs), inputs, create_graph=True)
            terms = [(g * v).sum() for g, v in zip(gradients, direction, strict=True)]
            return torch.stack(terms).sum()

        return slope

    return Case(case.inputs, slope_of(case.ours), slope_of(case.loop))


def compiled(size: Workload, backend: str) -> Case:
    case = log_densities(size)
    return case._replace(ours=torch.compile(case.ours, backend=backend, fullgraph=True))
