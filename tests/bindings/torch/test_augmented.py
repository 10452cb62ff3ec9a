"""The `AugmentedHMRNN` module."""

import copy
import pickle

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import contract, oracles

NAN = torch.nan
LENGTHS = [4, 2, 0, 1]
SYMBOLS = torch.tensor([[0, -1, 1, 2], [2, 1, 9, 9], [9, 9, 9, 9], [1, 9, 9, 9]])
OUTCOMES = torch.tensor([[0, 1, NAN, 1], [-1, 0, 1, 7], [NAN, 1, 7, 0], [1, 0, 0, 0]])
COVARIATES = torch.tensor(np.random.default_rng(0).normal(size=(4, 2)))
INPUTS = {
    "observations": SYMBOLS,
    "covariates": COVARIATES,
    "outcomes": OUTCOMES,
    "lengths": LENGTHS,
}


def network(head_state=-1, seed=0, **options):
    options.setdefault("zeros", {"transition": np.tri(3, k=-1, dtype=bool)})
    net = hmm.AugmentedHMRNN(3, 3, 2, head_state, seed=seed, dtype=torch.float64, **options)
    with torch.no_grad():
        net.covariate_weight.normal_(generator=torch.Generator().manual_seed(seed))
        net.head_intercept.fill_(-1)
        net.head_slope.fill_(2.5)
    return net


def gradients(net, loss):
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, net.parameters())])


@pytest.mark.parametrize("head_state", [-1, 0, 1])
@torch.no_grad()
def test_terms_and_predictions_against_the_oracle(head_state):
    net = network(head_state)
    initial = (net.chain.initial_logits + COVARIATES @ net.covariate_weight.T).log_softmax(-1)
    model = net.chain.to_hmm()
    scores = np.zeros(4)
    head = np.zeros(4)
    chances = np.zeros((4, 4))
    for n, length in enumerate(LENGTHS):
        density = oracles.symbol_log_density(
            oracles.log(model.emission), SYMBOLS[n, :length].numpy()
        )
        exact = oracles.log_space(initial[n].numpy(), oracles.log(model.transition), density)
        chance = 1 / (1 + np.exp(1 - 2.5 * exact.predicted[:, head_state]))
        seen = OUTCOMES[n, :length].numpy()
        head[n] = np.log(chance[seen == 1]).sum() + np.log1p(-chance[seen == 0]).sum()
        scores[n] = exact.log_likelihood
        chances[n, :length] = chance
    losses = net(**INPUTS)
    for actual, expected in zip(
        [*losses, losses.total], [scores, head, scores + head], strict=True
    ):
        contract.assert_log_likelihood(-actual, expected, LENGTHS)
    contract.assert_posterior(net.predict(SYMBOLS, COVARIATES, LENGTHS), chances)


def test_gradcheck_by_parameters_and_covariates():
    net = network()
    names, values = zip(*net.named_parameters(), strict=True)

    def losses(covariates, *parameters):
        state = dict(zip(names, parameters, strict=True))
        given = INPUTS | {"covariates": covariates}
        return tuple(torch.func.functional_call(net, state, (), given))

    assert torch.autograd.gradcheck(losses, (COVARIATES.clone().requires_grad_(), *values))


def test_lists_and_sequences_read_like_a_padded_tensor():
    net = network()
    listed = [row[:length].tolist() for row, length in zip(SYMBOLS, LENGTHS, strict=True)]
    for data in (listed, hmrnn.Sequences(listed), hmrnn.Sequences(SYMBOLS.numpy(), LENGTHS)):
        assert all(map(torch.equal, net(data, COVARIATES, OUTCOMES), net(**INPUTS)))


@torch.no_grad()
def test_from_hmm_without_outcomes_is_the_plain_model():
    model = network().chain.to_hmm()
    losses = hmm.AugmentedHMRNN.from_hmm(model, 2)(SYMBOLS, COVARIATES, lengths=LENGTHS)
    expected = model.log_likelihood(SYMBOLS.numpy(), lengths=LENGTHS)
    contract.assert_log_likelihood(-losses.observation, expected, LENGTHS)
    assert losses.head.tolist() == [0, 0, 0, 0]


def test_impossible_sequence_disturbs_no_other():
    net = network(zeros={"emission": [[True, False, False]] * 3})  # sequence 0 has symbol 0
    losses = net(**INPUTS)
    others = net(**{name: value[1:] for name, value in INPUTS.items()})
    assert (losses.observation[0].item(), losses.head[0].item()) == (torch.inf, 0)
    contract.assert_counts(gradients(net, losses.total.sum()), gradients(net, others.total.sum()))
    unknown = net.predict(SYMBOLS, COVARIATES, LENGTHS).isnan()
    assert unknown[0].all()
    assert not unknown[1:].any()


def test_freezing_the_initial_part_freezes_the_covariates_too():
    frozen = [n for n, p in network(frozen="initial").named_parameters() if not p.requires_grad]
    assert sorted(frozen) == ["chain.initial_logits", "covariate_weight"]


def test_state_dict_deepcopy_pickle_and_to():
    net = network()
    loaded = network(seed=1, zeros=None)
    loaded.load_state_dict(net.state_dict())
    for other in (loaded, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert torch.equal(other(**INPUTS).total, net(**INPUTS).total)
    logs = net.to(torch.float32).log_parameters(COVARIATES.float())
    assert [each.dtype for each in logs] == [torch.float32] * 3


@pytest.mark.parametrize("mode", ["compile", "vmap"])
def test_traced_calls_agree_and_give_nan_for_a_bad_outcome(mode):
    net = network()

    def total(outcomes):
        return net(SYMBOLS, COVARIATES, outcomes, torch.tensor(LENGTHS)).total

    bad = OUTCOMES.clone()
    bad[0, 0] = 2
    if mode == "vmap":
        good, spoiled = torch.func.vmap(total)(torch.stack([OUTCOMES, bad]))
    else:
        good, spoiled = map(
            torch.compile(total, fullgraph=True, backend="aot_eager"), (OUTCOMES, bad)
        )
    contract.assert_log_likelihood(good.detach(), total(OUTCOMES).tolist(), LENGTHS)
    assert spoiled.isnan().tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((2, 3), ValueError, "head_state is 3"),
        ((2, -4), ValueError, "head_state is -4"),
        ((2, 1.0), TypeError, "head_state is 1.0"),
        ((-1,), ValueError, "n_covariates is -1"),
    ],
)
def test_bad_sizes(arguments, error, message):
    with pytest.raises(error, match=message):
        hmm.AugmentedHMRNN(3, 3, *arguments)


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("covariates", COVARIATES.numpy(), TypeError, "covariates is a ndarray"),
        ("covariates", COVARIATES.float(), ValueError, "covariates has dtype torch.float32"),
        ("covariates", COVARIATES[:, :1], ValueError, r"give \(N, 2\)"),
        ("covariates", COVARIATES[:3], ValueError, "for 4 sequences"),
        ("covariates", COVARIATES * NAN, ValueError, r"covariates\[0, 0\] is nan"),
        ("outcomes", OUTCOMES.tolist(), TypeError, "outcomes is a list"),
        ("outcomes", OUTCOMES[:, :1], ValueError, r"one for each step, \(4, 4\)"),
        ("outcomes", OUTCOMES * 2, ValueError, r"outcomes\[0, 1\] is 2.0"),
        ("outcomes", OUTCOMES.to("meta"), ValueError, "outcomes is on device meta"),
    ],
)
def test_bad_input(name, value, error, message):
    with pytest.raises(error, match=message):
        network()(**INPUTS | {name: value})
