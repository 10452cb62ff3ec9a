"""Work that the engine leaves out or puts off changes no answer, and nothing piles up."""

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.engine import cache
from hmrnn_core.engine.cpu import launch, mixing, strategy
from tests.support import agreement, cases, contract, oracles, paths


def draw(n_states, n_symbols, seed=0):
    rng = np.random.default_rng(seed)
    rows = ((n_states, None), (n_states, n_states), (n_symbols, n_states))
    return [rng.dirichlet(np.ones(size), n) for size, n in rows]


def test_a_large_alphabet_of_which_little_is_seen():
    parameters = draw(3, 5000)
    rng = np.random.default_rng(1)
    model = hmrnn.HMM(*parameters)
    for lengths in ([40, 0, 7], [90, 3, 3]):
        rows = [np.where(rng.random(n) < 0.2, -1, rng.integers(5000, size=n)) for n in lengths]
        data = hmrnn.Sequences(rows, weights=[2, 1, 0.5])
        with paths.launches() as ran:
            counts = model.expected_counts(data)
        assert cache.derived_from(data.codes)["vocabulary"].used.size < 100
        assert max(each.args.n_codes for each in ran) < 200
        expected = oracles.baum_welch_update(parameters, rows, data.weights)
        for found, wanted in zip(counts[1:], expected, strict=True):
            contract.assert_posterior(found / found.sum(-1, keepdims=True), wanted)


def test_gradients_have_the_same_bits_whatever_weights_came_before():
    logs = [torch.tensor(each).log().requires_grad_() for each in draw(3, 4)]
    data = hmrnn.Sequences(np.random.default_rng(1).integers(4, size=(20, 9)))
    even = torch.full((20,), 0.3).double()
    uneven = torch.linspace(-1, 2, 20).double()
    found = {}
    for weights in (even, even, uneven, uneven, even, even):
        scores = hmm.log_likelihood(*logs, data)
        results = scores.detach(), *torch.autograd.grad(scores, logs, weights)
        assert all(map(torch.equal, results, found.setdefault(id(weights), results)))


@pytest.mark.parametrize("fall", [1e16, 1e30])
def test_a_very_unlikely_step_leaves_the_rest_of_the_best_path_alone(fall):
    moves = torch.tensor([[0.1, 0.2, 0.7], [0.1, 0.1, 0.8], [0.3, 0.6, 0.1]]).double().log()
    initial = torch.tensor([1.0, 0, 0]).double().log()
    density = torch.zeros(1, 4, 3).double()
    density[0, 0, 0] = -fall
    assert hmm.viterbi(initial, moves, log_density=density).path.tolist() == [[0, 2, 1, 2]]


def test_data_keeps_few_copies_however_its_models_forget(monkeypatch):
    data = hmrnn.Sequences(np.random.default_rng(0).integers(2, size=400_000))
    memories = set()
    memory = mixing.memory
    monkeypatch.setattr(mixing, "memory", lambda x: memories.add(memory(x)) or memory(x))
    for gap in 0.4 / 1.4 ** np.arange(7):
        emission = [[0.5 + gap, 0.5 - gap], [0.5 - gap, 0.5 + gap]]
        model = hmrnn.HMM([0.5, 0.5], [[0.9999, 0.0001], [0.0001, 0.9999]], emission)
        model.expected_counts(data)
    assert len(memories) > 4
    copies = [kept for kept in cache.derived_from(data.codes).values() if isinstance(kept, tuple)]
    assert 0 < len(copies) <= launch.CHUNKINGS_KEPT


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_a_large_alphabet_through_torch(dtype):
    parameters = draw(3, 5000)
    rows = np.random.default_rng(1).integers(5000, size=(4, 30))
    logs = [torch.tensor(each, dtype=dtype).log().requires_grad_() for each in parameters]
    found = torch.autograd.grad(hmm.log_likelihood(*logs, torch.tensor(rows)).sum(), logs)
    for counts, wanted in zip(found, oracles.baum_welch_update(parameters, rows), strict=True):
        shares = (counts / counts.sum(-1, keepdim=True)).numpy()
        contract.assert_posterior(shares, wanted, shares.dtype)
    with torch.no_grad():
        logs[2][1, rows[2, 0]] = torch.nan
        spoiled = hmm.log_likelihood(*logs, torch.tensor(rows)).isnan()
    assert spoiled.tolist() == (rows == rows[2, 0]).any(1).tolist()


@pytest.mark.parametrize("call", ["log_likelihood", "filter"])
@pytest.mark.parametrize("stay", [0, 0.999])
def test_a_dense_chain_in_float32_takes_one_forward_sweep(call, stay):
    initial, transition, emission = draw(37, 16)
    parameters = initial, stay * np.eye(37) + (1 - stay) * transition, emission
    rows = hmrnn.HMM(*parameters).sample([90, 0, 1, 300, 2, 170], seed=0).observations
    case = cases.Case(*parameters, rows)
    agreement.CHECKS[call](case, np.float32)
    model = agreement.model_of(case, np.float32)
    data = hmrnn.Sequences(rows)
    with paths.launches() as ran:
        getattr(model, call)(data)
    assert [each.config.call for each in ran] == ["filter" if call == "filter" else "score"]


@pytest.mark.parametrize("kind", ["mixing", "extreme"])
def test_many_emission_counts_are_added_up_by_all_threads(kind, dtype):
    n_symbols = strategy.MANY_EMISSIONS // 2 + 5
    parameters = cases.random_case(kind, n_symbols=n_symbols, lengths=()).parameters
    symbols = np.random.default_rng(0).integers(-1, n_symbols, (500, 60))
    case = cases.Case(*parameters, list(symbols))
    agreement.check_counts(case, dtype, weights=np.arange(500.0))
