"""A module's labels and step: in its `state_dict`, and to and from an `HMM`."""

import copy
import datetime as dt
import io

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict
from torch.optim import swa_utils

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import contract
from tests.support.processes import ROOT

PARAMETERS = [0.6, 0.4], [[0.7, 0.3], [0, 1]], [[0.9, 0.1], [0.2, 0.8]]
MODEL = hmrnn.HMM(*PARAMETERS, labels=["low", "high"], step=1)
DATA = hmrnn.Sequences([[0, 1, 1], [1, 1]], labels=["high", "low"])
OLD = ROOT / "tests" / "stored"  # written by version 0.1.0, from MODEL without its step


def blank(**options):
    return hmm.HMRNN(2, 2, seed=0, dtype=torch.float64, **options)


def parent(**options):
    augmented = hmm.AugmentedHMRNN(2, 2, 1, seed=0, dtype=torch.float64, **options)
    return nn.ModuleDict({"plain": blank(**options), "augmented": augmented})


def saved():
    return hmm.HMRNN.from_hmm(MODEL).state_dict()


def assert_is_the_model(net):
    assert net.labels == MODEL.labels
    contract.assert_log_likelihood(-net(DATA).detach(), MODEL.log_likelihood(DATA), DATA.lengths)


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("options", [{}, {"labels": MODEL.labels, "step": 1.0}], ids=str)
def test_a_module_takes_the_labels_and_step_that_it_lacks(options, assign):
    net = blank(**options)
    net.load_state_dict(through_a_file(saved()), assign=assign)
    assert_is_the_model(net)
    assert net.step == 1


@pytest.mark.parametrize(
    ("labels", "step"),
    [
        (['a."b', "é\n"], dt.timedelta(weeks=1)),
        ([True, 2.5], None),
        (None, "month"),
        ([7, "7"], 0.1),
    ],
)
def test_labels_and_steps_of_every_kind_come_back(labels, step):
    source = parent(labels=labels, step=step)
    target = parent()
    target.load_state_dict(through_a_file(source.state_dict()))
    expected = hmrnn.HMM(*PARAMETERS, labels=labels, step=step)
    for net in (target.plain, target.augmented.chain):
        assert repr((net.labels, net.step)) == repr((expected.labels, expected.step))


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["high", "low"]}, "'low' for symbol 0, but the module has 'high'; make the"),
        ({"labels": ["low", "mid"]}, "'high' for symbol 1, but the module has 'mid'; make the"),
        ({"step": 5}, "step of 1, but the module's is 5; make the module without"),
    ],
)
def test_other_labels_or_another_step_are_refused_and_change_nothing(options, message, strict):
    net = blank(**options)
    with pytest.raises(RuntimeError, match=message):
        net.load_state_dict(saved(), strict)
    torch.testing.assert_close(net.state_dict(), blank(**options).state_dict(), rtol=0, atol=0)


def test_a_refusal_names_the_nested_module():
    with pytest.raises(RuntimeError, match=r"augmented\.chain\._labels_and_step has the label"):
        parent(labels=["a", "b"]).load_state_dict(parent(labels=["b", "a"]).state_dict())


def test_the_chain_alone_loads_into_a_module_of_other_labels():
    net = hmm.HMRNN(2, 3, dtype=torch.float64, labels=["a", "b", "c"])
    net.load_state_dict({k: v for k, v in saved().items() if "emission" not in k}, strict=False)
    assert (net.labels, net.step) == (("a", "b", "c"), 1)
    contract.assert_posterior(net.to_hmm().transition, MODEL.transition)


def test_loading_leaves_the_callers_dict_alone():
    state = parent(labels=MODEL.labels).state_dict()
    before = copy.deepcopy(state)
    parent().load_state_dict(state)
    torch.testing.assert_close(state, before, rtol=0, atol=0)


def test_dicts_of_version_0_1_0_load_strictly():
    old = torch.load(OLD / "state-dicts-0.1.0.pt", weights_only=True)
    net = blank(labels=MODEL.labels)
    nested = parent(labels=MODEL.labels)
    net.load_state_dict(old["alone"], strict=True)
    nested.load_state_dict(old["nested"], strict=True)
    for each in (net, nested.plain, nested.augmented.chain):
        assert_is_the_model(each)
    assert list(parent().state_dict()) == list(old["nested"])


def test_a_whole_module_saved_by_version_0_1_0_loads():
    old = torch.load(OLD / "module-0.1.0.pt", weights_only=False)
    net = blank()
    net.load_state_dict(old.state_dict())
    assert_is_the_model(old)
    assert_is_the_model(net)
    assert old.step is None


def test_a_moving_average_of_every_value_loads():
    average = copy.deepcopy(saved())
    for _ in range(200):
        for name, value in saved().items():
            average[name].mul_(0.999).add_(value, alpha=0.001)
    net = blank()
    net.load_state_dict(average)
    assert_is_the_model(net)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_a_dict_in_half_precision_keeps_the_labels(half):
    net = blank()
    net.load_state_dict({name: value.to(half) for name, value in saved().items()})
    assert (net.labels, net.step) == (MODEL.labels, 1)


def test_a_damaged_entry_is_refused():
    with pytest.raises(RuntimeError, match="_labels_and_step does not hold the labels"):
        blank().load_state_dict({name: value / 2 for name, value in saved().items()})


def test_torchs_own_users_of_a_dict():
    net = hmm.HMRNN.from_hmm(MODEL)
    assert torch.equal(torch.func.functional_call(net, saved(), (DATA,)), net(DATA))
    averaged = swa_utils.AveragedModel(net)
    averaged.update_parameters(net)
    averaged.load_state_dict(through_a_file(averaged.state_dict()))
    assert_is_the_model(averaged.module)


def table(**options):
    frame = pd.DataFrame({"id": 0, "year": [0, 5], "grade": ["low", "high"]})
    return hmrnn.Sequences.from_frame(frame, id="id", time="year", value="grade", **options)


def test_modules_keep_the_step_and_read_tables_as_the_model_does():
    net = hmm.HMRNN.from_hmm(MODEL)
    augmented = hmm.AugmentedHMRNN.from_hmm(MODEL, 1)
    assert net.to_hmm().step == augmented.chain.to_hmm().step == 1
    covariates = torch.zeros(1, 1, dtype=torch.float64)
    expected = MODEL.log_likelihood([["low", None, None, None, None, "high"]])
    for losses_of in (net, lambda data: augmented(data, covariates).total):
        with pytest.raises(ValueError, match=r"step of 5.*step=1"):
            losses_of(table())
        contract.assert_log_likelihood(-losses_of(table(step=1)).detach(), expected, [6])


@pytest.mark.parametrize("step", [1, "month", dt.timedelta(days=7)], ids=str)
def test_a_module_with_a_step_compiles_as_one_graph(step):
    torch.compiler.reset()
    times = [0, 1] if step == 1 else np.array(["2021-02-01", "2021-03-01"], "datetime64[s]")
    frame = pd.DataFrame({"id": 0, "time": times, "grade": [0, 1]})
    data = hmrnn.Sequences.from_frame(frame, id="id", time="time", value="grade", step=step)
    net = blank(step=step)
    compiled = torch.compile(net, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(data), net(data))


def test_a_module_compiles_as_one_graph_on_data_that_it_has_recoded():
    torch.compiler.reset()
    net = blank(labels=MODEL.labels)
    compiled = torch.compile(net, fullgraph=True, backend="aot_eager")
    for symbols in ([[0, 1]], [[1, 1]]):
        data = hmrnn.Sequences(symbols, labels=MODEL.labels[::-1])
        expected = net(data)
        torch.testing.assert_close(compiled(data), expected)


def test_a_subclass_keeps_its_own_extra_state():
    class Counting(hmm.HMRNN):
        epoch = 0

        def get_extra_state(self):
            return {"epoch": self.epoch}

        def set_extra_state(self, state):
            self.epoch = state["epoch"]

    saved = Counting(2, 2, labels=["a", "b"])
    loaded = Counting(2, 2)
    saved.epoch = 3
    loaded.load_state_dict(saved.state_dict())
    assert (loaded.epoch, loaded.labels) == (3, ("a", "b"))


def test_the_dict_passes_through_distributed_checkpoints():
    saved = hmm.HMRNN(2, 2, labels=["a", "b"])
    loaded = hmm.HMRNN(2, 2, labels=["a", "b"])
    set_model_state_dict(loaded, get_model_state_dict(saved))
    assert torch.equal(loaded.emission_logits, saved.emission_logits)
