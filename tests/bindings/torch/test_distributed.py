"""Two ranks against one process. One file, so that one pair of processes serves every case."""

import copy
import re
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import hmrnn_core as hmrnn
from hmrnn_core import HMM, Sequences
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.options import PARTS
from hmrnn_core.fitting.search.starts import Starts
from hmrnn_core.inference.calls import ImpossibleSequenceError
from tests.support import oracles
from tests.support.processes import ROOT

TRUTH = HMM([0.7, 0.3], [[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
START = HMM([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], [[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
SAMPLE = TRUTH.sample(np.random.default_rng(0).integers(0, 30, 60).tolist(), seed=1)
DATA = [np.where(np.arange(len(row)) % 7 == 5, -1, row) for row in SAMPLE.observations]
UNEVEN = DATA[:7], DATA[7:]
METHODS = ["baum-welch", "gradient", "auto"]
close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-9)


def fit_shard(data, options):
    return hmm.distributed.fit(data, **options)


def fit_with_errors(data, options):
    fit = fit_shard(data, options)
    fit.standard_errors()
    return fit


def check_fit(ranks, shards, whole, own=({}, {}), joint=None, run=fit_with_errors, **options):
    """The ranks, with their `own` options, get what one process does with the `joint` ones."""
    expected = hmrnn.fit(whole, **options, **joint or {})
    first, second = ranks.run(run, shards, [options | each for each in own])
    for part in PARTS:
        np.testing.assert_array_equal(getattr(first.model, part), getattr(second.model, part))
        close(getattr(first.model, part), getattr(expected.model, part))
    for fit in (first, second):
        close(fit.history, expected.history)
        close([fit.aic, fit.bic], [expected.aic, expected.bic])
        assert (fit.model.labels, fit.model.dtype) == (expected.model.labels, expected.model.dtype)
        assert (fit.converged, fit.n_best) == (expected.converged, expected.n_best)
        if run is fit_with_errors:
            assert fit.summary() == expected.summary()
            for part in PARTS:
                close(*(getattr(each.standard_errors(), part) for each in (fit, expected)))
    return first


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cut", [0, 7, 60])
def test_fit_from_a_start(ranks, method, cut):
    fit = check_fit(ranks, (DATA[:cut], DATA[cut:]), DATA, start=START, method=method)
    assert fit.converged
    assert (fit.standard_errors().emission > 0).all()


def test_updates_are_the_textbook_ones(ranks):
    expected = START.initial, START.transition, START.emission
    for _ in range(3):
        expected = oracles.baum_welch_update(expected, DATA)
    options = {"start": START, "method": "baum-welch", "max_iter": 3, "tol": 0}
    for fit in ranks.run(fit_shard, UNEVEN, [options] * 2):
        for part, values in zip(PARTS, expected, strict=True):
            close(getattr(fit.model, part), values)


@pytest.mark.parametrize("cut", [0, 7])
def test_default_fit_from_many_starts_takes_the_seed_of_rank_0(ranks, cut):
    seeds = {"seed": 3}, {"seed": 4}
    fit = check_fit(ranks, (DATA[:cut], DATA[cut:]), DATA, seeds, seeds[0], n_states=2)
    assert fit.restarts.size >= 8


def test_starts_perturbed_from_the_best_so_far(ranks):
    check_fit(ranks, UNEVEN, DATA, run=fit_shard, n_states=3, restarts=32, max_iter=8, seed=0)


def fit_rounding_otherwise(data, options):
    fresh = Starts.fresh

    def nudged(self, n):
        return np.nextafter(fresh(self, n), 1) if dist.get_rank() else fresh(self, n)

    with mock.patch.object(Starts, "fresh", nudged):
        return fit_shard(data, options)


def test_ranks_whose_processors_round_differently_stay_in_step(ranks):
    options = {"n_states": 2, "restarts": 1, "method": "gradient", "seed": 0}
    check_fit(ranks, UNEVEN, DATA, run=fit_rounding_otherwise, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"start": START, "frozen": "initial", "pseudocounts": 0.5},
        {"start": START, "zeros": {"transition": np.tri(2, k=-1, dtype=bool)}},
        {"start": HMM(START.initial, START.transition, START.emission, dtype=np.float32)},
    ],
    ids=["frozen-prior", "zeros", "float32"],
)
def test_options(ranks, options):
    check_fit(ranks, UNEVEN, DATA, **options)


FEW = {"n_states": 2, "restarts": 2, "seed": 0}


@pytest.mark.parametrize("weights", [np.zeros(7), np.arange(7.0), None])
def test_weights_on_one_rank(ranks, weights):
    whole = Sequences(DATA, weights=np.r_[np.ones(7) if weights is None else weights, np.ones(53)])
    check_fit(ranks, (Sequences(DATA[:7], weights=weights), DATA[7:]), whole, **FEW)


def test_an_empty_rank_does_not_set_the_scale_of_small_weights(ranks):
    whole = Sequences(DATA, weights=np.full(60, 2.0**-12))
    fit = check_fit(ranks, ([], whole), whole, start=START)
    assert (fit.standard_errors().emission > 0).all()


@pytest.mark.parametrize(
    "idle", [np.zeros((0, 4)), [[], []], [[-1, -1]], [[1]]], ids=["0x4", "no-steps", "missed", "1"]
)
def test_a_rank_with_next_to_nothing(ranks, idle):
    check_fit(ranks, (idle, DATA), [*idle, *DATA], **FEW)


def test_ranks_that_see_different_largest_symbols(ranks):
    low = [np.minimum(row, 1) for row in DATA[:7]]
    assert check_fit(ranks, (low, DATA[7:]), low + DATA[7:], **FEW).model.n_symbols == 3


def test_lengths_are_each_ranks_own(ranks):
    own = [{"lengths": list(map(len, shard))} for shard in UNEVEN]
    check_fit(ranks, [np.concatenate(shard) for shard in UNEVEN], DATA, own, **FEW)


def test_known_states_on_one_rank(ranks):
    unknown = [np.full(len(row), -1) for row in DATA[:7]]
    known = [np.where(np.arange(len(row)) % 4, -1, 1 - row) for row in SAMPLE.states[7:]]
    own = ({}, {"known_states": known})
    joint = {"known_states": unknown + known}
    fit = check_fit(ranks, UNEVEN, DATA, own, joint, **FEW)
    assert fit.model.emission.argmax(1).tolist() == [2, 0]  # not reordered


@pytest.mark.parametrize("cut", [0, 7])
def test_masks_whose_sets_differ_by_rank(ranks, cut):
    masks = np.eye(3)[TRUTH.sample(20, n_sequences=40, seed=2).observations]
    masks[:7, 3] = (1, 1, 0)
    masks[7:, 5] = (0, 1, 1)
    masks[:, 8] = 1
    shards = Sequences.from_masks(masks[:cut]), Sequences.from_masks(masks[cut:])
    check_fit(ranks, shards, Sequences.from_masks(masks), **FEW)


def table(rows, names):
    visits = [(n, t, names[x]) for n, row in enumerate(rows) for t, x in enumerate(row) if x >= 0]
    return pd.DataFrame(visits, columns=["id", "time", "value"])


def from_table(frame):
    return Sequences.from_frame(frame, id="id", time="time", value="value", step=1)


@pytest.mark.parametrize("cut", [0, 30, 60])
def test_tables_whose_labels_differ_or_that_are_empty(ranks, cut):
    rows = [np.where(row == 2, 2 + (n >= 30), row) for n, row in enumerate(DATA)]
    frame = table(rows, ["well", "mild", "severe", "acute"])
    shards = from_table(frame[frame.id < cut]), from_table(frame[frame.id >= cut])
    fit = check_fit(ranks, shards, from_table(frame), **FEW)
    assert fit.model.labels == ("acute", "mild", "severe", "well")


def test_a_rank_that_has_all_the_labels_gives_their_order(ranks):
    low = [np.minimum(row, 1) for row in DATA[:7]]
    labels = ["low", "mid", "high"]
    shards = Sequences(low, labels=labels[:2]), Sequences(DATA[7:], labels=labels)
    check_fit(ranks, shards, Sequences(low + DATA[7:], labels=labels), **FEW)


def fit_alone(data):
    group = dist.new_group([1])
    return hmm.distributed.fit(data, group=group, start=START)


def test_a_group_that_leaves_out_rank_0(ranks):
    outsider, fit = ranks.outcomes(fit_alone, UNEVEN)
    assert "not in group" in str(outsider)
    close(fit.history, hmrnn.fit(UNEVEN[1], start=START).history)


def test_a_copy_of_a_fit_says_why_it_has_no_errors(ranks):
    fit, _ = ranks.run(fit_shard, UNEVEN, [{"start": START}] * 2)
    assert "Log-likelihood" in fit.summary(standard_errors=False)
    with pytest.raises(RuntimeError, match="on every rank before copying"):
        fit.summary()


def test_without_a_process_group():
    with pytest.raises(RuntimeError, match="init_process_group"):
        hmm.distributed.fit(DATA, n_states=2)


def check_raises(ranks, kind, message, function, *by_rank):
    """Both ranks raise the same, and are then still in step."""
    first, second = ranks.outcomes(function, *by_rank)
    assert type(first) is type(second) is kind
    assert str(first) == str(second)
    assert re.match(message, str(first)), first
    fits = ranks.run(fit_shard, UNEVEN, [{"start": START, "max_iter": 0}] * 2)
    close([fit.log_likelihood for fit in fits], START.log_likelihood(DATA).sum())


def halves(**options):
    return HMM([0.5, 0.5], np.full((2, 2), 0.5), [[0.5, 0.5, 0], [0.25, 0.75, 0]], **options)


GOOD = [[0, 1, 1], [1, 0]]
HALVES = {"start": halves()}
NAMED = {"start": halves(labels=["a", "b", "c"])}
DIFFERS = ".*{}.* differs between ranks 0 and 1"
# The data and options of the rank at fault, the other's options, and the error.
BAD = {
    "symbol": ([[0], [1, 3]], HALVES, HALVES, ValueError, "@.*3 at sequence 1, step 1"),
    "fraction": ([[0.5]], FEW, FEW, ValueError, "@.*0.5 at sequence 0, step 0"),
    "complex": ([[1j]], FEW, FEW, TypeError, "@.*real numbers"),
    "impossible": ([[0], [1, 2]], HALVES, HALVES, ImpossibleSequenceError, "@.*sequence 1, step 1"),
    "known": (GOOD, FEW | {"known_states": [[0]]}, FEW, ValueError, "@known_states"),
    "misspelt": (GOOD, {"n_state": 2}, FEW, TypeError, "@.*'n_state'"),
    "no-method": (GOOD, FEW | {"method": "em"}, FEW, ValueError, "@method is 'em'"),
    "device": (GOOD, FEW | {"device": "gpu"}, FEW, ValueError, "@device is 'gpu'"),
    "no-start": (GOOD, {"n_states": 2, "n_symbols": 3}, HALVES, ValueError, "start differs"),
    "start": (GOOD, {"start": START}, HALVES, ValueError, "start differs"),
    "dtype": (GOOD, {"start": halves(dtype=np.float32)}, HALVES, ValueError, ".*dtype differs"),
    "labels": (GOOD, {"start": halves(labels=list("bac"))}, NAMED, ValueError, "start's labels"),
    "some-labels": (Sequences(GOOD, labels=["a", "b"]), FEW, FEW, ValueError, ".*plain numbers"),
    **{
        name: (GOOD, FEW | {name: value}, FEW, ValueError, DIFFERS.format(name))
        for name, value in {
            "n_states": 3,
            "n_symbols": 4,
            "method": "gradient",
            "restarts": 3,
            "pseudocounts": 1,
            "max_iter": 5,
            "tol": 0,
        }.items()
    },
}


@pytest.mark.parametrize("at_fault", [0, 1])
@pytest.mark.parametrize("case", BAD)
def test_bad_input_on_one_rank_raises_on_all(ranks, case, at_fault):
    data, options, usual, kind, message = BAD[case]
    shards = [GOOD, GOOD]
    given = [usual, usual]
    shards[at_fault] = data
    given[at_fault] = options
    message = message.replace("@", f"on rank {at_fault}, ")
    check_raises(ranks, kind, message, fit_shard, shards, given)


def test_all_ranks_empty(ranks):
    check_raises(ranks, ValueError, "there is nothing to fit", fit_shard, ([], [[]]), [FEW] * 2)


def fit_with_a_fault(data, target):
    with mock.patch.object(*target or (Starts, "perturbed"), side_effect=OSError("lost")):
        return fit_shard(data, FEW)


@pytest.mark.parametrize(
    ("at_fault", "target"),
    [(0, (Problem, "_evaluate_own")), (1, (Problem, "_evaluate_own")), (0, (Starts, "fresh"))],
)
def test_a_failure_during_the_search_raises_on_all(ranks, at_fault, target):
    targets = [target if rank == at_fault else None for rank in range(2)]
    message = rf"on rank {at_fault}, OSError\('lost'\)"
    check_raises(ranks, RuntimeError, message, fit_with_a_fault, UNEVEN, targets)


def bytes_sent(data, options):
    """The fit's passes, and the bytes that this rank put into each kind of collective."""
    sent = dict.fromkeys(("allreduce", "broadcast", "allgather"), 0)

    def counted(name):
        collective = getattr(dist.ProcessGroup, name)

        def call(group, *arguments):
            sent[name] += sum(tensor.nbytes for tensor in arguments[name == "allgather"])
            return collective(group, *arguments)

        return call

    with mock.patch.multiple(dist.ProcessGroup, **{name: counted(name) for name in sent}):
        return fit_shard(data, options).n_passes, sent


@pytest.mark.parametrize("method", METHODS)
def test_a_pass_sends_the_bytes_that_the_guide_gives(ranks, method):
    size = 2 * (1 + 2 + 3)
    few, more = (
        ranks.run(bytes_sent, UNEVEN, [{"start": START, "method": method, "max_iter": n}] * 2)
        for n in (2, 6)
    )
    for (passes, before), (later_passes, after) in zip(few, more, strict=True):
        n = later_passes - passes
        assert n >= 4
        assert after["allreduce"] - before["allreduce"] == n * 8 * (size + 2)
        # The result, which is sent once, has a longer history.
        assert after["broadcast"] - before["broadcast"] == n * 8 * (size + 1) + 4 * 8
        assert after["allgather"] == before["allgather"]


def test_the_bytes_do_not_grow_with_the_data(ranks):
    options = {"n_states": 2, "restarts": 4, "max_iter": 3, "method": "baum-welch", "seed": 0}
    large = [TRUTH.sample(50, n_sequences=1000, seed=seed).observations for seed in range(2)]
    for (_, little), (_, much) in zip(
        *(ranks.run(bytes_sent, shards, [options] * 2) for shards in (UNEVEN, large)), strict=True
    ):
        assert min(much.values()) > 0
        assert sum(much.values()) <= sum(little.values()) + 16 < 8000  # larger integers


def train(net, batch, shared=True):
    """The gradients of the summed loss in each of two steps, and the state at the end."""
    net = copy.deepcopy(net)  # a tensor that is sent to a process shares its memory
    module, scale = (DistributedDataParallel(net), dist.get_world_size()) if shared else (net, 1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    gradients = []
    for _ in range(2):  # a parameter without a gradient only shows in the next step
        optimizer.zero_grad()
        losses = module(*batch)
        (getattr(losses, "total", losses).sum() * scale).backward()
        optimizer.step()
        named = net.named_parameters()
        gradients.append({name: p.grad.numpy().copy() for name, p in named if p.requires_grad})
    return *gradients, {name: value.numpy() for name, value in net.state_dict().items()}


def check_training(ranks, nets, shards, whole):
    expected = train(nets[0], whole, shared=False)
    for found in ranks.run(train, nets, shards):
        for ours, theirs in zip(found, expected, strict=True):
            assert ours.keys() == theirs.keys()
            for name in theirs:
                assert not np.isnan(ours[name]).any()
                close(ours[name], theirs[name], err_msg=name)
    return expected[-1]


PADDED = TRUTH.sample(6, n_sequences=9, seed=5).observations
LENGTHS = np.array([6, 3, 0, 6, 1, 5, 2, 6, 4])
COVARIATES = np.random.default_rng(0).normal(size=(9, 2))
OUTCOMES = np.random.default_rng(1).integers(-1, 2, (9, 6))
ZEROS = {"transition": np.tri(2, k=-1, dtype=bool)}


def shard_of(rows, form):
    if form == "tensor":
        return torch.tensor(PADDED[rows]), torch.tensor(LENGTHS[rows])
    listed = [row[:length] for row, length in zip(PADDED[rows], LENGTHS[rows], strict=True)]
    return (listed if form == "list" else Sequences(listed)), None


def shards_at(cut, make):
    """The two ranks' batches, and the whole one."""
    return (make(slice(cut)), make(slice(cut, None))), make(slice(None))


@pytest.mark.parametrize("frozen", [(), ("initial", "emission")])
@pytest.mark.parametrize("form", ["tensor", "list", "sequences"])
@pytest.mark.parametrize("cut", [0, 2, 9])
def test_hmrnn_under_ddp(ranks, cut, form, frozen):
    # Rank 1 has another start, and gets its structural zeros from rank 0.
    nets = [
        hmm.HMRNN(2, 3, zeros=zeros, frozen=frozen, seed=seed, dtype=torch.float64)
        for seed, zeros in enumerate((ZEROS, None))
    ]
    state = check_training(ranks, nets, *shards_at(cut, partial(shard_of, form=form)))
    assert state["transition_zeros"].tolist() == [[0, 0], [-np.inf, 0]]


def train_weighted(net, batch, shared=True):
    net = copy.deepcopy(net)
    module, scale = (DistributedDataParallel(net), dist.get_world_size()) if shared else (net, 1)
    (module(batch, weighted=True).sum() * scale).backward()
    net.load_state_dict(net.state_dict())
    return net.emission_logits.grad.numpy()


def test_labels_and_weights_under_ddp(ranks):
    net = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64, labels=list("abc"), step="month")
    shards, whole = shards_at(
        2, lambda rows: Sequences(PADDED[rows], weights=LENGTHS[rows], labels=list("cab"))
    )
    for found in ranks.run(train_weighted, [net, net], shards):
        close(found, train_weighted(net, whole, shared=False))


def augmented(frozen=()):
    return [
        hmm.AugmentedHMRNN(2, 3, 2, zeros=ZEROS, frozen=frozen, seed=seed, dtype=torch.float64)
        for seed in range(2)
    ]


def augmented_shard(rows, form="tensor", outcomes=OUTCOMES):
    observations, lengths = shard_of(rows, form)
    width = 6 if form == "tensor" else LENGTHS[rows].max(initial=0)
    outcomes = None if outcomes is None else torch.tensor(outcomes[rows, :width])
    return observations, torch.tensor(COVARIATES[rows]), outcomes, lengths


@pytest.mark.parametrize("frozen", [(), "initial"])
@pytest.mark.parametrize("form", ["tensor", "list", "sequences"])
@pytest.mark.parametrize("cut", [0, 2, 9])
def test_augmented_hmrnn_under_ddp(ranks, cut, form, frozen):
    check_training(ranks, augmented(frozen), *shards_at(cut, partial(augmented_shard, form=form)))


def test_a_rank_without_outcomes_under_ddp(ranks):
    shards = augmented_shard(slice(4), outcomes=None), augmented_shard(slice(4, None))
    outcomes = np.where(np.arange(9)[:, None] < 4, -1, OUTCOMES)
    check_training(ranks, augmented(), shards, augmented_shard(slice(None), outcomes=outcomes))


def step_together(batch):
    module = DistributedDataParallel(hmm.HMRNN.from_hmm(START))
    with hmm.distributed.together():
        loss = module(batch).sum()
    loss.backward()


def test_a_bad_batch_under_ddp_raises_on_all(ranks):
    message = "on rank 1, observations has 7 at sequence 0, step 1"
    check_raises(ranks, ValueError, message, step_together, (GOOD, [[0, 7]]))


def run_example():
    from examples import distributed

    with mock.patch("builtins.print") as printed:
        distributed.main()
    return [call.args[0] for call in printed.call_args_list]


def test_example_reaches_the_same_optimum_both_ways(ranks):
    (summary, scores), silent = ranks.run(run_example)
    by_fit, by_adam = map(float, re.findall(r"-\d+\.\d+", scores))
    assert by_adam == pytest.approx(by_fit, abs=0.02)
    assert "n = 18000" in summary
    assert silent == []


def run_guide():
    text = (ROOT / "docs" / "distributed.md").read_text()
    names = {}
    # The pair is a group already, and must stay one.
    with mock.patch.multiple(
        dist, init_process_group=mock.DEFAULT, destroy_process_group=mock.DEFAULT
    ):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    return names["fit"].n_observations


def test_guide_runs(ranks):
    assert ranks.run(run_guide) == [6000, 6000]


def visits(apart):
    """One subject, whose visits are so far `apart`."""
    table = pd.DataFrame({"time": apart * np.arange(8), "grade": [0, 0, 1, 2, 2, 1, 0, 2]})
    return Sequences.from_frame(table, time="time", value="grade")


@pytest.mark.parametrize("other", [[], DATA[:7], visits(2)], ids=["none", "plain", "table"])
def test_the_step_of_any_rank_is_that_of_the_fit(ranks, other):
    for fit in ranks.run(fit_shard, (other, visits(2)), [FEW] * 2):
        assert fit.model.step == 2


def refusal(data, options):
    with pytest.raises(ValueError, match="step") as caught:
        fit_shard(data, options)
    return str(caught.value)


def test_ranks_must_agree_on_the_step(ranks):
    for message in ranks.run(refusal, (visits(1), visits(2)), [FEW] * 2):
        assert "the step is 1 on rank 0, but 2 on rank 1" in message


def test_transitions_on_one_rank_are_enough(ranks):
    single = [[0], [1], [2]]
    check_fit(ranks, (single, DATA), single + DATA, run=fit_shard, **FEW)
    for message in ranks.run(refusal, (single, []), [FEW] * 2):
        assert "no transitions" in message
