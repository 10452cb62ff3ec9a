"""The forms that observations and upstream gradients come in, and bad ones."""

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.cuda import checks
from tests.cuda.checks import on_device
from tests.cuda.strategies import DEVICE, LENGTHS, STRATEGIES, forced
from tests.support import agreement, cases, overflows

pytestmark = pytest.mark.device

CASE = cases.random_case("zeros", 3, lengths=LENGTHS)


@pytest.mark.parametrize("name", ["thread", "chunks_by_thread"])
@pytest.mark.parametrize("form", ["expanded", "uniform", "zero", "huge"])
def test_upstream_gradients(form, name):
    n, (inputs, expected) = len(LENGTHS), checks.prepare(CASE, np.float32)
    upstream = {
        "expanded": torch.tensor(-2.5, device=DEVICE).expand(n),
        "uniform": torch.full((n,), -2.5, device=DEVICE),
        "zero": torch.zeros(n, device=DEVICE),
        "huge": torch.linspace(-1e30, 2e30, n, device=DEVICE),
    }[form]
    with forced(name):
        scores = hmm.log_likelihood(*(x.to(DEVICE) for x in inputs), agreement.data_of(CASE))
        gradients = torch.autograd.grad(scores, inputs, upstream)
    wanted = expected.counts(upstream.double().numpy(force=True))
    checks.assert_gradients(gradients, wanted, CASE, np.float32)


@pytest.mark.parametrize("name", ["thread", "warp", "four_rows", "chunks_by_thread"])
def test_tensor_with_lengths(name, dtype):
    case = cases.random_case("zeros", STRATEGIES[name].n_states, lengths=LENGTHS)
    inputs, expected = checks.prepare(case, dtype)
    observations, lengths = torch.tensor(cases.pad(case.sequences, 999)), torch.tensor(LENGTHS)
    with forced(name):
        scores = on_device.log_likelihood(*inputs, observations, lengths=lengths)
        gradients = torch.autograd.grad(scores.sum(), inputs)
        smoothed = on_device.smooth(*inputs, observations, lengths=lengths)
    checks.assert_scores(scores, expected.log_likelihood, case, dtype)
    checks.assert_gradients(gradients, expected.counts(), case, dtype)
    agreement._check_rows(smoothed.numpy(force=True), expected.each("smoothed"), dtype, "smoothed")


@pytest.mark.parametrize("call", checks.CHECKS)
def test_masks(call):
    with forced("thread"):
        checks.CHECKS[call](cases.with_masks(CASE), np.float32)


def test_strided_inputs_are_read_and_left_alone():
    inputs, expected = checks.prepare(CASE, np.float32)
    wide = [x.detach().to(DEVICE)[..., None].repeat_interleave(2, -1) for x in inputs]
    with forced("thread"):
        scores = hmm.log_likelihood(*(x[..., 0] for x in wide), agreement.data_of(CASE))
    checks.assert_scores(scores, expected.log_likelihood, CASE, np.float32)
    assert all(torch.equal(x[..., 0].cpu(), y) for x, y in zip(wide, inputs, strict=True))


def test_no_sequences():
    inputs = agreement.log_tensors(CASE.parameters)
    with forced("thread", sweeps=False):
        scores = on_device.log_likelihood(*inputs, torch.zeros((0, 4), dtype=torch.int64))
        gradients = torch.autograd.grad(scores.sum(), inputs)
    assert scores.shape == (0,)
    assert not any(gradient.any() for gradient in gradients)


def test_bad_symbol_raises():
    inputs = agreement.log_tensors(CASE.parameters)
    with forced("thread", sweeps=False), pytest.raises(ValueError, match="3 at sequence 1, step 0"):
        on_device.log_likelihood(*inputs, torch.tensor([[0, 1], [3, 0]]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", ["density", "shared_table"])
@pytest.mark.parametrize("name", ["thread", "warp", "chunks_by_thread"])
def test_bad_value_spoils_its_sequence_alone(name, place, bad):
    with forced(name):
        overflows.check(on_device, "log_likelihood", place, bad)


@pytest.mark.parametrize("place", ["density_by_step", "own_initial", "one_step"])
@pytest.mark.parametrize("call", ["log_likelihood", "filter", "smooth", "viterbi"])
def test_bad_value_in_each_call(call, place):
    with forced("thread", sweeps=False):
        overflows.check(on_device, call, place, np.inf)


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("name", ["thread", "warp", "chunks_by_thread"])
def test_nan_parameter_gives_nan(name, place):
    inputs = agreement.log_tensors(cases.SMALL)
    inputs[place].detach().view(-1)[1] = torch.nan
    data = hmrnn.Sequences([[0, 1, 1, 0, 1], [1, 0]])
    with forced(name):
        scores = hmm.log_likelihood(*(each.to(DEVICE) for each in inputs), data)
        gradients = torch.autograd.grad(scores.sum(), inputs)
        result = on_device.viterbi(*inputs, data)
    assert all(each.isnan().all() for each in (scores, *gradients))
    assert result.log_probability.isnan().all()
    assert all((path == -1).all() for path in result.path)
