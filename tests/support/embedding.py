"""Inputs of every shape for the torch interface, and checks of its derivatives by the oracle's."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from hmrnn_core.bindings import torch as hmm
from tests.support import autograd_oracle, cases, contract

LENGTHS = (6, 0, 1, 4, 6, 2, 3, 5, 6, 1, 2)
# Which axes the parameters vary along: (initial by sequence, transition by sequence, by step).
SHAPES = {
    "shared": (False, None, None),
    "own_initial": (True, None, None),
    "by_sequence": (False, True, False),
    "by_step": (True, False, True),
    "by_both": (False, True, True),
}


@dataclass(frozen=True, eq=False)
class Problem:
    """Logs in float64. `emitted` is a log-density unless there are `observations`."""

    initial: torch.Tensor
    transition: torch.Tensor
    emitted: torch.Tensor
    lengths: tuple
    observations: torch.Tensor | None = None

    def leaves(self, dtype=torch.float64):
        given = self.initial, self.transition, self.emitted
        return [tensor.to(dtype, copy=True).requires_grad_() for tensor in given]

    def call(self, function, initial, transition, emitted):
        if self.observations is None:
            return function(initial, transition, log_density=emitted, lengths=self.lengths)
        return function(initial, transition, emitted, self.observations, lengths=self.lengths)

    def outputs(self, name, *inputs):
        result = self.call(getattr(hmm, name), *inputs)
        return tuple(result) if name == "filter" else (result,)

    def expected(self, name, initial, transition, emitted):
        if self.observations is not None:
            emitted = autograd_oracle.densities(emitted, self.observations)
        results = autograd_oracle.infer(initial, transition, emitted, self.lengths)
        return tuple(
            results[{"log_likelihood": slice(1), "filter": slice(3)}.get(name, slice(3, 4))]
        )


def _draw(rng, shape, zeros):
    """Unnormalised logs. Every way into state 0 stays open, so that no sequence is impossible."""
    logs = rng.normal(0, 1.5, shape)
    logs[..., 1:][rng.random(shape)[..., 1:] < zeros] = -np.inf
    return torch.tensor(logs)


def problem(shape, emissions="density", *, k=2, lengths=LENGTHS, zeros=0.25, seed=0):
    rng = np.random.default_rng(seed)
    n = len(lengths)
    width = max(lengths)
    own_initial, by_sequence, by_step = SHAPES[shape]
    axes = () if by_step is None else (n if by_sequence else 1, width - 1 if by_step else 1)
    chain = _draw(rng, (n, k) if own_initial else (k,), zeros), _draw(rng, (*axes, k, k), zeros)
    if emissions == "density":
        return Problem(*chain, _draw(rng, (n, width, k), zeros), lengths)
    emission = _draw(rng, (n, 3, k) if emissions == "own_table" else (3, k), zeros).mT
    return Problem(*chain, emission, lengths, torch.tensor(rng.integers(-1, 3, (n, width))))


def of_case(case):
    """A `cases.Case` or `cases.DensityCase`, with shared parameters."""
    chain = [torch.tensor(each).log() for each in (case.initial, case.transition)]
    if isinstance(case, cases.DensityCase):
        density = torch.tensor(cases.pad(case.log_densities, 0))
        return Problem(*chain, density, tuple(map(len, case.log_densities)))
    symbols = torch.tensor(cases.pad(case.sequences, -1, max(*case.lengths, 1)))
    return Problem(*chain, torch.tensor(case.emission).log(), tuple(case.lengths), symbols)


def by_both(given):
    """The same problem, with its transitions repeated for every sequence and step."""
    n, width = (given.emitted if given.observations is None else given.observations).shape[:2]
    return replace(given, transition=given.transition.repeat(n, width - 1, 1, 1))


def random_like(tensors, seed=1):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(each.shape, generator=generator).to(each.dtype) for each in tensors]


def assert_derivatives(actual, expected, dtype=np.float64):
    """Relative to the largest of them all: one that is 0 in theory has no size of its own."""
    actual, expected = (
        torch.cat([each.detach().double().flatten() for each in tensors]).numpy()
        for tensors in (actual, expected)
    )
    size = np.ones(1)  # that of the cotangents
    contract.assert_counts(np.append(actual, size), np.append(expected, size), dtype, "derivatives")


def _gradients(outputs, inputs, **options):
    loss = sum((x * weight).sum() for x, weight in zip(outputs, random_like(outputs), strict=True))
    if not loss.requires_grad:
        return [torch.zeros_like(each) for each in inputs]
    return torch.autograd.grad(loss, inputs, materialize_grads=True, **options)


def check(given, name, dtype=np.float64, *, second=False):
    """Values, then gradients under random cotangents, and if `second` those of the gradients."""
    inputs = given.leaves(getattr(torch, np.dtype(dtype).name))
    exact = [each.detach().double().requires_grad_() for each in inputs]
    actual = given.outputs(name, *inputs)
    expected = given.expected(name, *exact)
    for result, wanted in zip(actual, expected, strict=True):
        pair = result.detach().numpy(), wanted.detach().numpy()
        assert pair[0].dtype == dtype
        if result.ndim == 1:
            contract.assert_log_likelihood(*pair, given.lengths, dtype)
        else:
            contract.assert_posterior(*pair, dtype)
    for order in range(1 + second):
        more = order < second
        actual = _gradients(actual, inputs, create_graph=more)
        expected = _gradients(expected, exact, create_graph=more)
        assert_derivatives(actual, expected, dtype)
        for gradient, logs in zip(actual, inputs, strict=True):
            contract.assert_zeros_kept(gradient.detach().numpy(), logs.isneginf().numpy())
