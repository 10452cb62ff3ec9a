"""`masked_block`, the paper's equations 3 and 4 for one step, and `safe_log`."""

import numpy as np
import pytest
import torch

from hmrnn_core.bindings import torch as hmm
from tests.support import agreement, cases, contract, oracles

MASK = torch.tensor([[1, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 1, 1]], dtype=torch.float64)


@pytest.fixture
def inputs():
    rng = np.random.default_rng(0)
    arrays = rng.dirichlet(np.ones(2), len(MASK)), rng.dirichlet(np.ones(3), 2)
    return [torch.tensor(each, requires_grad=True) for each in arrays]


@pytest.mark.parametrize("precision", [torch.float64, torch.float32])
def test_agrees_with_the_literal_block(inputs, precision):
    actual = hmm.masked_block(*(each.to(precision) for each in (*inputs, MASK)))
    expected = oracles.literal_block(*inputs, MASK)
    assert actual.dtype == precision
    dtype = actual.detach().numpy().dtype
    contract.assert_posterior(actual.detach(), expected.detach(), dtype)
    upstream = torch.tensor(np.random.default_rng(1).normal(size=(5, 2)))
    gradients = (
        torch.autograd.grad(each.double(), inputs, upstream) for each in (actual, expected)
    )
    for gradient, wanted in zip(*gradients, strict=True):
        contract.assert_counts(gradient, wanted, dtype)


def test_gradcheck(inputs):
    mask = torch.cat([MASK[1:], torch.ones(1, 3)])
    assert torch.autograd.gradcheck(lambda *each: hmm.masked_block(*each, mask), inputs)


def test_all_ones_passes_the_state_through(inputs):
    h3 = hmm.masked_block(*inputs, torch.ones_like(MASK))
    contract.assert_posterior(h3.detach(), inputs[0].detach())


@pytest.mark.parametrize("scale", [1e-200, 1e6])
def test_values_that_the_printed_relu_loses_or_leaks(inputs, scale):
    h1, emission = (each.detach() for each in inputs)
    actual = hmm.masked_block(scale * h1, emission, MASK)
    contract.assert_counts(actual, scale * oracles.literal_block(h1, emission, MASK))


def test_gradient_at_a_zero_state_is_not_cut_by_the_relu(inputs):
    h1 = torch.zeros_like(inputs[0], requires_grad=True)
    emission = inputs[1].detach()
    hmm.masked_block(h1, emission, MASK).sum().backward()
    contract.assert_counts(h1.grad, MASK @ emission.T)


@pytest.mark.parametrize("code", [torch.bool, torch.int64, torch.float32])
def test_types_of_mask(inputs, code):
    assert torch.equal(hmm.masked_block(*inputs, MASK.to(code)), hmm.masked_block(*inputs, MASK))


def test_strided_inputs(inputs):
    strided = [each.T.contiguous().T for each in (*inputs, MASK)]
    assert torch.equal(hmm.masked_block(*strided), hmm.masked_block(*inputs, MASK))


def test_looping_the_block_gives_the_likelihood_where_the_literal_network_fails():
    case = cases.random_case(lengths=[200] * 3)
    initial, transition, emission = map(torch.tensor, case.parameters)
    masks = torch.tensor(np.array([oracles.as_masks(each, 3) for each in case.sequences]))
    h1 = initial.expand(3, -1)
    for mask in masks.double().unbind(1):
        h3 = hmm.masked_block(h1, emission, mask)
        h1 = h3 @ transition
    contract.assert_log_likelihood(h3.sum(1).log(), agreement.exact(case).log_likelihood, 200)


@pytest.mark.parametrize(
    ("name", "shape"), [("h1", (5, 3)), ("emission", (3, 3)), ("mask", (5, 2)), ("mask", (4, 3))]
)
def test_wrong_shapes(inputs, name, shape):
    arguments = {"h1": inputs[0], "emission": inputs[1], "mask": MASK}
    with pytest.raises(ValueError, match=name):
        hmm.masked_block(**arguments | {name: torch.ones(shape, dtype=torch.float64)})


def test_fractional_mask(inputs):
    with pytest.raises(ValueError, match="mask"):
        hmm.masked_block(*inputs, MASK / 2)


@pytest.mark.parametrize("precision", [torch.float64, torch.float32])
def test_safe_log_is_log_but_for_its_gradient_at_zero(precision):
    p = torch.tensor([0, torch.finfo(precision).tiny, 0.25, 1, 3], dtype=precision)
    result = hmm.safe_log(p.requires_grad_())
    torch.testing.assert_close(result, p.log())
    result.backward(torch.ones_like(p))
    assert p.grad[0] == 0
    torch.testing.assert_close(p.grad[1:], 1 / p[1:])


def test_safe_log_does_not_hide_a_bad_probability():
    assert hmm.safe_log(torch.tensor([-0.5, torch.nan])).isnan().all()


def test_safe_log_gives_finite_gradients_through_structural_zeros():
    case = cases.HARD["lost_state_revives_early"]
    leaves = [torch.tensor(each, requires_grad=True) for each in case.parameters]
    hmm.log_likelihood(*map(hmm.safe_log, leaves), agreement.data_of(case)).sum().backward()
    for leaf, p, counts in zip(
        leaves, case.parameters, agreement.exact(case).counts(), strict=True
    ):
        contract.assert_counts(leaf.grad, counts / np.where(p > 0, p, 1))
