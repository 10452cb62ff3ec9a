"""Varying parameters, losses on posteriors and second derivatives, against the CPU's results."""

import numpy as np
import pytest
import torch

from hmrnn_core.bindings import torch as hmm
from hmrnn_core.engine.cpu import strategy as cpu_strategy
from tests.cuda.checks import on_device
from tests.cuda.strategies import LENGTHS, STRATEGIES, forced
from tests.support import contract

pytestmark = pytest.mark.device

N, T = len(LENGTHS), max(LENGTHS)
AXES = {"shared": (), "by_sequence": (N, 1), "by_step": (1, T - 1), "by_both": (N, T - 1)}


class _OnCpu:
    """The torch functions on expanded transitions, so that one kernel serves every chain and K."""

    def __getattr__(self, name):
        return lambda initial, moves, emission, **data: getattr(hmm, name)(
            initial, moves.expand(N, T - 1, -1, -1), emission, **data
        )


def _like(tensor):
    """Arbitrary numbers that either precision holds exactly."""
    values = np.random.default_rng(tensor.shape).normal(size=tensor.shape)
    return torch.tensor(values).float().to(tensor.dtype)


def _pull(outputs, inputs, **options):
    return torch.autograd.grad(outputs, inputs, [_like(each) for each in outputs], **options)


# Each of these returns log-likelihoods or None, then states, then derivatives.
def _gradient(functions, inputs, data):
    scores = functions.log_likelihood(*inputs, **data)
    return scores, [], _pull([scores], inputs)


def _hessian_vector_product(functions, inputs, data):
    scores = functions.log_likelihood(*inputs, **data)
    return scores, [], _pull(_pull([scores], inputs, create_graph=True), inputs)


def _filter_loss(functions, inputs, data):
    outputs = scores, *states = functions.filter(*inputs, **data)
    return scores, states, _pull(outputs, inputs)


def _filter_tangent(functions, inputs, data):
    (scores, *states), tangents = torch.func.jvp(
        lambda *given: tuple(functions.filter(*given, **data)), inputs, tuple(map(_like, inputs))
    )
    return scores, states, tangents


def _smooth_loss(functions, inputs, data):
    smoothed = functions.smooth(*inputs, **data)
    return None, [smoothed], _pull([smoothed], inputs)


def _best_path(functions, inputs, data):
    """No paths tie, for the transitions differ at every step."""
    path, scores = functions.viterbi(*inputs, **data)
    return scores, [path], []


def _problem(chain, k, dtype):
    """Symbol 2 costs all states but one so much that sequences with it are done again exactly."""
    rng = np.random.default_rng(k)
    own = (N,) if chain in ("by_sequence", "by_both") else ()
    shapes = (*own, k), (*AXES[chain], k, k), (*own, k, 3)
    initial, moves, emission = (rng.normal(-1, 1, shape).astype(np.float32) for shape in shapes)
    moves[..., 0, 1:] = -np.inf
    emission[..., 1:, 2] -= 800
    emission[..., 0, 1] -= 900
    symbols = rng.integers(-1, 3, (N, T))
    symbols[::2] = np.minimum(symbols[::2], 0)
    symbols[3, :4] = 2, 1, 1, 1
    inputs = [torch.tensor(x.astype(dtype), requires_grad=True) for x in (initial, moves, emission)]
    return tuple(inputs), {"observations": torch.tensor(symbols), "lengths": list(LENGTHS)}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("thread", np.float32),
        ("thread_in_windows_unshared", np.float64),
        ("warp_of_two_vectors", np.float64),
    ],
)
@pytest.mark.parametrize(
    ("chain", "compute"),
    [
        ("by_sequence", _gradient),
        ("by_step", _gradient),
        ("by_both", _gradient),
        ("shared", _hessian_vector_product),
        ("shared", _smooth_loss),
        ("by_step", _filter_loss),
        ("by_step", _filter_tangent),
        ("by_both", _best_path),
    ],
)
def test_agrees_with_the_cpu(chain, compute, name, dtype):
    k = STRATEGIES[name].n_states
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu_strategy, "FIRST_TRY", "extended")
        wanted_scores, *wanted = compute(_OnCpu(), *_problem(chain, k, np.float64))
    with forced(name) as record:
        scores, *found = compute(on_device, *_problem(chain, k, dtype))
    assert compute is _best_path or any(flags.any() for flags in record.doubted)
    assert all(flags.sum() < np.count_nonzero(LENGTHS) for flags in record.doubted)
    if scores is not None:
        contract.assert_log_likelihood(
            scores.numpy(force=True), wanted_scores.numpy(force=True), LENGTHS, dtype
        )
    checks = contract.assert_posterior, contract.assert_counts
    for check, actual, expected in zip(checks, found, wanted, strict=True):
        for one, other in zip(actual, expected, strict=True):
            check(one.numpy(force=True), other.numpy(force=True), dtype)
