"""The weights of a `Sequences` in the modules' losses."""

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support.embedding import assert_derivatives

MODEL = hmrnn.HMM([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.9, 0.1, 0], [0.2, 0.8, 0]])
ROWS = np.array([[0, 1, 1], [0, 2, 1], [1, 0, -1]])  # the second is impossible
WEIGHTS = [3, 0, 2]
COVARIATES = torch.tensor([[0.5], [1.0], [-1.0]], dtype=torch.float64)
OUTCOMES = torch.tensor([[0, 1, 1], [1, 1, 0], [1, 0, -1]])


def plain(wrap=lambda net: net):
    net = hmm.HMRNN.from_hmm(MODEL)
    call = wrap(net)
    return net, lambda data, _, **options: call(data, **options)


def augmented(wrap=lambda net: net):
    net = hmm.AugmentedHMRNN.from_hmm(MODEL, 1)
    call = wrap(net)
    return (
        net,
        lambda data, at, **options: call(data, COVARIATES[at], OUTCOMES[at], **options).total,
    )


def compiled(net):
    torch.compiler.reset()
    return torch.compile(net, fullgraph=True, backend="aot_eager")


def with_gradients(net, losses):
    return losses.sum(), *torch.autograd.grad(losses.sum(), list(net.parameters()))


@pytest.mark.parametrize("wrap", [lambda net: net, compiled], ids=["eager", "compiled"])
@pytest.mark.parametrize("build", [plain, augmented])
def test_weights_are_repeats_and_0_leaves_out_an_impossible_sequence(build, wrap):
    net, losses_of = build(wrap)
    reference, reference_losses = build()
    for weights in (WEIGHTS, [1, 0, 4]):
        losses = losses_of(hmrnn.Sequences(ROWS, weights=weights), slice(None), weighted=True)
        repeats = np.repeat(np.arange(3), weights)
        repeated = reference_losses(hmrnn.Sequences(ROWS[repeats]), repeats)
        assert losses[1] == 0
        assert_derivatives(with_gradients(net, losses), with_gradients(reference, repeated))


@pytest.mark.parametrize("build", [plain, augmented])
def test_weighted_data_needs_a_choice(build):
    _, losses_of = build()
    data = hmrnn.Sequences(ROWS, weights=WEIGHTS)
    every = slice(None)
    with pytest.raises(ValueError, match=r"has weights; pass weighted=True .* weighted=False"):
        losses_of(data, every)
    with pytest.raises(TypeError, match="weighted is a Tensor"):
        losses_of(data, every, weighted=torch.ones(3))
    unweighted = losses_of(hmrnn.Sequences(ROWS), every)
    assert torch.equal(losses_of(data, every, weighted=False), unweighted)
    assert torch.equal(losses_of(hmrnn.Sequences(ROWS), every, weighted=True), unweighted)


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_compiled_module_needs_the_choice_too(fullgraph):
    torch.compiler.reset()
    net = torch.compile(hmm.HMRNN.from_hmm(MODEL), fullgraph=fullgraph, backend="aot_eager")
    net(hmrnn.Sequences(ROWS))
    with pytest.raises((ValueError, RuntimeError), match="weighted=True"):
        net(hmrnn.Sequences(ROWS, weights=WEIGHTS))


def test_weighted_training_reaches_the_weighted_frequency():
    data = hmrnn.Sequences([[0, 0], [1, 1]], weights=[1000, 1], labels=["b", "a"])
    start = hmrnn.HMM([1, 0], np.eye(2), np.full((2, 2), 0.5), labels=["a", "b"])
    net = hmm.HMRNN.from_hmm(start)
    optimiser = torch.optim.LBFGS(net.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        total = net(data, weighted=True).sum()
        total.backward()
        return total

    optimiser.step(loss)
    assert net.to_hmm().emission[0, 1] == pytest.approx(1000 / 1001, abs=1e-6)
