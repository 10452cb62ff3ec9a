"""The `HMRNN` module."""

import copy

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests import agreement, cases, contract

CASE = cases.random_case("left_to_right", lengths=[40, 0, 1, 200, 7])
DATA = agreement.data_of(CASE)


def train(net, optimiser, data, n_steps):
    def loss():
        optimiser.zero_grad()
        total = net(data).sum()
        total.backward()
        return total

    for _ in range(n_steps):
        optimiser.step(loss)
    return net(data).sum().item()


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_from_hmm_gives_negative_log_likelihoods_in_the_same_dtype(precision):
    net = hmm.HMRNN.from_hmm(agreement.model_of(CASE, precision))
    expected = agreement.exact(CASE, precision).log_likelihood
    padded = torch.tensor(cases.pad(CASE.sequences, 999))
    for losses in agreement.to_numpy([net(DATA), net(padded, lengths=CASE.lengths)]):
        assert losses.dtype == precision
        contract.assert_log_likelihood(-losses, expected, CASE.lengths, precision)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize("kind", cases.KINDS)
def test_round_trip(kind, precision):
    model = agreement.model_of(cases.random_case(kind, 3, lengths=()), precision)
    returned = hmm.HMRNN.from_hmm(model).to_hmm()
    assert returned.dtype == precision
    for actual, given in zip(*map(agreement.parameters_of, (returned, model)), strict=True):
        contract.assert_posterior(actual, given, precision)
        np.testing.assert_array_equal(actual == 0, given == 0)


def test_new_network_is_a_valid_model_with_distinct_states():
    net = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64)
    model = net.to_hmm()
    assert isinstance(net, torch.nn.Module)
    assert (model.n_states, model.n_symbols) == (2, 3)
    assert (model.emission[0] != model.emission[1]).any()
    contract.assert_log_likelihood(-net(DATA).detach(), model.log_likelihood(DATA), CASE.lengths)


def test_dtype_follows_torch():
    net = hmm.HMRNN(2, 3, seed=0)
    assert net(DATA).dtype == torch.get_default_dtype()
    assert net.double()(DATA).dtype == torch.float64


def test_seed_decides_the_start():
    first, again, other = (hmm.HMRNN(2, 3, seed=seed)(DATA) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_gradcheck_through_the_parameters():
    net = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64)
    names, values = zip(*net.named_parameters(), strict=True)

    def losses(*parameters):
        return torch.func.functional_call(net, dict(zip(names, parameters, strict=True)), (DATA,))

    assert torch.autograd.gradcheck(losses, values)


@pytest.mark.parametrize("weight_decay", [0, 0.01])
def test_training_keeps_structural_zeros_and_finite_gradients(weight_decay):
    net = hmm.HMRNN.from_hmm(agreement.model_of(CASE))
    before = net(DATA).sum().item()
    optimiser = torch.optim.Adam(net.parameters(), lr=0.05, weight_decay=weight_decay)
    assert train(net, optimiser, DATA, 20) < before
    assert all(each.grad.isfinite().all() for each in net.parameters())
    for actual, given in zip(agreement.parameters_of(net.to_hmm()), CASE.parameters, strict=True):
        np.testing.assert_array_equal(actual == 0, given == 0)


def test_gradient_training_reaches_the_baum_welch_optimum():
    start = hmrnn.HMM(cases.EVEN, cases.STICKY, [(0.7, 0.2, 0.1), (0.1, 0.2, 0.7)])
    data = hmrnn.Sequences(start.sample(200, n_sequences=40, seed=0).observations)
    net = hmm.HMRNN.from_hmm(start)
    optimiser = torch.optim.LBFGS(net.parameters(), max_iter=200, line_search_fn="strong_wolfe")
    optimum = hmrnn.fit(data, start=start, tol=1e-9).log_likelihood
    assert -train(net, optimiser, data, 1) == pytest.approx(optimum, abs=1e-3)


def test_exported_model_does_not_follow_later_training():
    net = hmm.HMRNN(2, 3, seed=0)
    model = net.to_hmm()
    saved = copy.deepcopy(agreement.parameters_of(model))
    train(net, torch.optim.SGD(net.parameters(), lr=0.01), DATA, 1)
    np.testing.assert_equal(agreement.parameters_of(model), saved)
    assert (net.to_hmm().emission != model.emission).any()


def test_state_dict_and_deepcopy_carry_structural_zeros():
    source = hmm.HMRNN.from_hmm(agreement.model_of(CASE))
    loaded = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64)
    loaded.load_state_dict(source.state_dict())
    for net in (loaded, copy.deepcopy(source)):
        assert torch.equal(net(DATA), source(DATA))
        assert net.to_hmm().transition[1, 0] == 0


@pytest.mark.parametrize(("sizes", "name"), [((0, 3), "n_states"), ((2, 0), "n_symbols")])
def test_bad_sizes(sizes, name):
    with pytest.raises(ValueError, match=name):
        hmm.HMRNN(*sizes)
