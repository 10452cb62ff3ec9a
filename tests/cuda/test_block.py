"""The fused block for one step."""

import numpy as np
import pytest
import torch

from tests.cuda.checks import on_device
from tests.cuda.strategies import forced
from tests.support import contract, oracles

pytestmark = pytest.mark.device


@pytest.mark.parametrize("n_states", [3, 37])
def test_block_is_the_literal_one(n_states, dtype):
    rng = np.random.default_rng(0)
    given = rng.dirichlet(np.ones(n_states), 4), rng.dirichlet(np.ones(3), n_states)
    mask = torch.tensor([[1, 0, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1]])
    upstream = torch.tensor(rng.normal(size=(4, n_states)).astype(dtype))
    inputs = [torch.tensor(x.astype(dtype), requires_grad=True) for x in given]
    with forced("thread", sweeps=False):
        h3 = on_device.masked_block(*inputs, mask)
        actual = h3, *torch.autograd.grad(h3, inputs, upstream)
    h1, emission = (x.double() for x in inputs)
    literal = torch.cat([oracles.literal_block(h1[:3], emission, mask[:3].double()), h1[3:]])
    expected = literal, *torch.autograd.grad(literal, inputs, upstream.double())
    for one, other in zip(actual, expected, strict=True):
        contract.assert_counts(one.numpy(force=True), other.numpy(force=True), dtype)


@pytest.mark.parametrize("row", [(0, 0), (0.5, 1)])
def test_bad_mask_raises(row):
    halves = torch.full((2, 2), 0.5)
    with forced("thread", sweeps=False), pytest.raises(ValueError, match="at sequence 1"):
        on_device.masked_block(halves, halves, torch.tensor([(1, 0), row]))
