"""The `HMRNN` module."""

import copy
import pickle

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import agreement, cases, contract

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
    optimum = hmrnn.fit(data, start=start, method="baum-welch", tol=1e-9).log_likelihood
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


LOWER = np.tri(3, k=-1, dtype=bool)
ZEROS = {"initial": [False, False, True], "transition": torch.tensor(LOWER)}
SYMBOLS = torch.tensor([[0, 1, -1, 2, 2], [2, 0, 1, 9, 9], [1, 9, 9, 9, 9]])
LENGTHS = [5, 3, 1]


def progressive(**options):
    return hmm.HMRNN(3, 3, zeros=ZEROS, seed=0, dtype=torch.float64, **options)


def random_logits(shape):
    return torch.tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)


def test_given_zeros_survive_training():
    net = progressive()
    train(net, torch.optim.AdamW(net.parameters(), lr=0.1), DATA, 5)
    model = net.to_hmm()
    np.testing.assert_array_equal(model.initial == 0, ZEROS["initial"])
    np.testing.assert_array_equal(model.transition == 0, LOWER)
    assert model.emission.all()


def test_from_hmm_adds_zeros_to_the_models_own_and_rescales():
    model = hmrnn.HMM([1, 0], cases.STICKY, [(0.5, 0.3, 0.2), (0, 0.5, 0.5)])
    zeros = {"emission": [(True, False, False), (False, False, True)]}
    returned = hmm.HMRNN.from_hmm(model, zeros=zeros).to_hmm()
    contract.assert_posterior(returned.emission, [(0, 0.6, 0.4), (0, 1, 0)])
    np.testing.assert_array_equal(returned.initial, [1, 0])
    with pytest.raises(ValueError, match="all of it 0"):
        hmm.HMRNN.from_hmm(model, zeros={"initial": [True, False]})


@pytest.mark.parametrize("frozen", ["emission", ("initial", "transition")])
def test_only_the_frozen_parts_stay_put(frozen):
    start = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64).to_hmm()
    net = hmm.HMRNN.from_hmm(start, frozen=frozen)
    before = net.to_hmm()
    train(net, torch.optim.AdamW(net.parameters(), lr=0.1), DATA, 3)
    for part in ("initial", "transition", "emission"):
        assert np.array_equal(getattr(net.to_hmm(), part), getattr(before, part)) == (
            part in frozen
        )
        assert (part in repr(net)) == (part in frozen)


@pytest.mark.parametrize("initial_shape", [(3,), (3, 3)])
@pytest.mark.parametrize("shape", [(3, 3), (1, 1, 3, 3), (3, 1, 3, 3), (1, 4, 3, 3), (3, 4, 3, 3)])
def test_supplied_logits_against_the_oracle(initial_shape, shape):
    net = progressive()
    initial = random_logits(initial_shape)
    moves = random_logits(shape)
    losses = net(SYMBOLS, LENGTHS, initial_logits=initial, transition_logits=moves)

    first = (initial.exp() * torch.tensor([1, 1, 0])).expand(3, 3)
    steps = moves.exp().triu().expand(3, 4, 3, 3)
    emission = net.emission_logits.softmax(-1)
    expected = []
    for n, length in enumerate(LENGTHS):
        alpha = first[n] / first[n].sum()
        for t, symbol in enumerate(SYMBOLS[n, :length]):
            if t:
                alpha = alpha @ (steps[n, t - 1] / steps[n, t - 1].sum(1, keepdim=True))
            alpha = alpha * emission[:, symbol] if symbol >= 0 else alpha
        expected.append(alpha.sum().log())
    expected = torch.stack(expected)

    contract.assert_log_likelihood(-losses.detach(), expected.tolist(), LENGTHS)
    inputs = (initial, moves, net.emission_logits)
    upstream = random_logits(3).detach()
    gradients = (torch.autograd.grad(each, inputs, upstream) for each in (-losses, expected))
    for actual, wanted in zip(*gradients, strict=True):
        contract.assert_counts(actual, wanted)
        contract.assert_zeros_kept(actual, (wanted == 0).numpy())


def test_supplied_logits_are_ignored_at_structural_zeros():
    net = progressive()
    moves = net.transition_logits.masked_fill(ZEROS["transition"], torch.nan)
    assert torch.equal(net(DATA, transition_logits=moves), net(DATA))


def test_supplied_half_precision_is_normalised_in_float32():
    net = hmm.HMRNN(3, 3, seed=0)
    logits = random_logits((4, 3)).bfloat16()
    halved, full = (net.log_parameters(initial_logits=x)[0] for x in (logits, logits.float()))
    assert halved.dtype == torch.float32
    assert torch.equal(halved, full)


@pytest.mark.parametrize("precision", [torch.float64, torch.float32])
def test_underflow_makes_no_structural_zero(precision):
    net = progressive().to(precision).requires_grad_(False)
    net.transition_logits[0, 1] = -2000
    np.testing.assert_array_equal(net.to_hmm().transition == 0, LOWER)


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net)), lambda net: net.to(torch.float32)],
    ids=["deepcopy", "pickle", "to"],
)
def test_copies_keep_zeros_and_frozen_parts(duplicate):
    net = duplicate(progressive(frozen="emission"))
    expected = progressive()
    assert [each.requires_grad for each in net.parameters()] == [True, True, False]
    expected.to(net.initial_logits.dtype)
    assert all(map(torch.equal, net.log_parameters(), expected.log_parameters()))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"zeros": LOWER}, TypeError, "zeros is a ndarray; give a dict"),
        ({"zeros": {"moves": LOWER}}, ValueError, "zeros has 'moves'"),
        ({"zeros": {"transition": LOWER * 1.0}}, TypeError, "give booleans"),
        ({"zeros": {"transition": LOWER[0]}}, ValueError, r"shape \(3,\); give \(3, 3\)"),
        ({"zeros": {"transition": ~LOWER}}, ValueError, "all of row 0"),
        ({"frozen": "emissions"}, ValueError, "frozen has 'emissions'"),
        ({"frozen": True}, TypeError, "frozen is True"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        hmm.HMRNN(3, 3, **options)


def test_from_hmm_needs_an_hmm():
    with pytest.raises(TypeError, match="model is a HMRNN; give an hmrnn_core"):
        hmm.HMRNN.from_hmm(progressive())


@pytest.mark.parametrize(
    ("name", "logits", "error", "message"),
    [
        ("initial_logits", [0.0, 0.0, 0.0], TypeError, "initial_logits is a list"),
        ("initial_logits", torch.zeros(3), ValueError, "initial_logits has dtype torch.float32"),
        ("initial_logits", random_logits((3, 1)), ValueError, r"give \(3,\) or \(N, 3\)"),
        ("initial_logits", random_logits((2, 3)), ValueError, "for 3 sequences"),
        ("transition_logits", random_logits((3, 3, 3)), ValueError, "transition_logits has shape"),
        ("transition_logits", random_logits((3, 5, 3, 3)), ValueError, "3 or 1, 4 or 1"),
    ],
)
def test_bad_supplied_logits(name, logits, error, message):
    with pytest.raises(error, match=message):
        progressive()(SYMBOLS, LENGTHS, **{name: logits})
