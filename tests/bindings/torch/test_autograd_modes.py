"""In every autograd mode a derivative is right or it raises: never silently zero or wrong."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, functional

from hmrnn_core.bindings import torch as hmm
from tests.support import agreement, cases, contract, oracles

INITIAL, TRANSITION, EMISSION = map(torch.tensor, cases.case(cases.SMALL).parameters)
OBSERVATIONS = torch.tensor([[0, 1, 1], [1, 0, 1]])
MASKS = torch.eye(2, dtype=torch.float64)[OBSERVATIONS]
POINT = torch.tensor([[0.3, 0.6], [0.8, 0.1]], dtype=torch.float64)
DIRECTION = torch.tensor([[1.0, -2.0], [0.5, 3.0]], dtype=torch.float64)

# The library's function of a (2, 2) tensor, and its twin in plain torch.
FUNCTIONS = {
    "symbols": (
        lambda x: hmm.log_likelihood(INITIAL.log(), x - 1, EMISSION.log(), OBSERVATIONS),
        lambda x: -oracles.literal_network(INITIAL, (x - 1).exp(), EMISSION, MASKS),
    ),
    "densities": (
        lambda x: hmm.log_likelihood(
            INITIAL.log(), TRANSITION.log(), log_density=(x - 1).T[OBSERVATIONS]
        ),
        lambda x: -oracles.literal_network(INITIAL, TRANSITION, (x - 1).exp(), MASKS),
    ),
    "masked_block": (
        lambda x: hmm.masked_block(x, x.T, MASKS[:, 0]),
        lambda x: oracles.literal_block(x, x.T, MASKS[:, 0]),
    ),
    "safe_log": (hmm.safe_log, torch.log),
}


def summed(function):
    return lambda x: function(x).sum()


def gradient_penalty(function):
    """The loss keeps a first-order term, so a detached gradient would raise no error."""
    x = POINT.clone().requires_grad_()
    total = function(x).sum()
    (gradient,) = torch.autograd.grad(total, x, create_graph=True)
    return torch.autograd.grad(total + gradient.square().sum(), x)[0]


def dual_numbers(function):
    with forward_ad.dual_level():
        value, tangent = forward_ad.unpack_dual(function(forward_ad.make_dual(POINT, DIRECTION)))
    return torch.zeros_like(value) if tangent is None else tangent


MODES = {
    "gradient_penalty": gradient_penalty,
    "hessian": lambda f: functional.hessian(summed(f), POINT),
    "hessian_of_a_square": lambda f: functional.hessian(lambda x: f(x).square().sum(), POINT),
    "jvp_by_double_backward": lambda f: functional.jvp(f, POINT, DIRECTION)[1],
    "batched_backward": lambda f: functional.jacobian(f, POINT, vectorize=True),
    "dual_numbers": dual_numbers,
    "func_grad": lambda f: torch.func.grad(summed(f))(POINT),
    "func_jvp": lambda f: torch.func.jvp(f, (POINT,), (DIRECTION,))[1],
    "func_jacrev": lambda f: torch.func.jacrev(f)(POINT),
    "func_hessian": lambda f: torch.func.hessian(summed(f))(POINT),
    "func_vmap": lambda f: torch.func.vmap(f)(torch.stack([POINT, POINT.T])),
}


def assert_right_or_raises(compute, expected):
    try:
        actual = compute()
    except RuntimeError:  # NotImplementedError is one.
        return
    contract.assert_counts(actual.detach(), expected)


# torch's forward mode loads its own rules through the deprecated torch.jit.script.
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivative(name, mode):
    function, twin = FUNCTIONS[name]
    expected = MODES[mode](twin).detach()
    assert expected.any()
    if mode == "batched_backward":
        assert_right_or_raises(lambda: MODES[mode](function), expected)
    else:
        contract.assert_counts(MODES[mode](function).detach(), expected)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_plain_backward_is_right_and_never_raises(name):
    contract.assert_counts(*(functional.jacobian(each, POINT) for each in FUNCTIONS[name]))


@pytest.mark.parametrize("which", ["log_transition", "observations", "lengths"])
def test_input_overwritten_between_forward_and_backward(which):
    case = cases.case(cases.SMALL, *OBSERVATIONS.numpy())
    logs = agreement.log_tensors(case.parameters)
    observations = OBSERVATIONS.clone()
    lengths = torch.tensor([3, 3])
    scores = hmm.log_likelihood(*logs, observations, lengths=lengths)
    with torch.no_grad():
        {"log_transition": logs[1], "observations": observations, "lengths": lengths}[which].zero_()
    weights = np.array([1.0, 2.0])
    assert_right_or_raises(
        lambda: torch.autograd.grad(scores, logs[1], torch.tensor(weights))[0],
        agreement.exact(case).counts(weights)[1],
    )
