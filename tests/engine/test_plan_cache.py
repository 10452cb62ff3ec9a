"""The engine's plans are shared, bounded, and hold on to nobody's data."""

import gc
import weakref

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.data.batch import Batch
from hmrnn_core.engine import cache
from tests.support import agreement, cases, paths


@pytest.fixture(autouse=True)
def _empty():
    cache.plans.clear()
    yield
    cache.plans.clear()


def launch_of(data):
    with paths.launches() as ran:
        hmrnn.HMM(*cases.SMALL).expected_counts(data)
    (launch,) = ran
    return launch


@pytest.mark.parametrize("lengths", [(6, 6, 6), (9, 0, 4, 17)], ids=["even", "ragged"])
def test_minibatches_of_equal_lengths_share_a_plan_and_keep_their_own_answers(lengths):
    with paths.launches() as ran:
        for seed in range(3):
            agreement.check_counts(cases.random_case(lengths=lengths, seed=seed))
    assert len(ran) == 3
    assert len(set(ran)) == 1


def test_other_lengths_get_another_plan():
    assert launch_of([[0, 1, 1], [1]]) is not launch_of([[1], [0, 1, 1]])


def test_old_plans_are_freed_and_those_in_use_stay(monkeypatch):
    room = 8
    monkeypatch.setattr(cache, "MOST_WEIGHT", room * cache.LEAST_WEIGHT)
    favourite = launch_of([[1], [0]])
    others = []
    for n in range(1, 60):
        others.append(weakref.ref(launch_of([[0] * n])))
        assert launch_of([[0], [1]]) is favourite
    gc.collect()
    assert 0 < sum(each() is not None for each in others) < room


def test_large_batches_count_for_more_and_the_last_few_stay():
    plans = cache.PlanCache()
    huge = [Batch([cache.MOST_WEIGHT * cache.STEPS_PER_WEIGHT + n], None) for n in range(6)]
    for batch in huge:
        plans.of(batch)["seen"] = True
    assert all("seen" in plans.of(batch) for batch in huge[-cache.ALWAYS_KEPT :])
    assert len(plans._entries) == cache.ALWAYS_KEPT


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("call", agreement.NUMPY_CALLS)
def test_plans_keep_no_data_parameters_or_result_alive(call):
    case = cases.random_case()
    data = hmrnn.Sequences(case.sequences, weights=np.ones(len(case.sequences)))
    model = agreement.model_of(case)
    result = getattr(model, call)(data)
    array = result
    while not isinstance(array, np.ndarray) or array.base is not None:
        array = array.base if isinstance(array, np.ndarray) else next(iter(array))
    held = data, data.codes, data.codes.flat, model.prepared.chain.transition, array
    references = list(map(weakref.ref, held))
    del data, model, result, array, held
    gc.collect()
    assert cache.plans._entries
    assert [each() for each in references] == [None] * len(references)


def test_plans_keep_no_tensor_alive():
    shapes = (3,), (4, 5, 3, 3), (4, 6, 3)
    initial, transition, density = (torch.zeros(shape, requires_grad=True) for shape in shapes)
    hmm.log_likelihood(initial, transition, log_density=density).sum().backward()
    storages = [weakref.ref(each.untyped_storage()) for each in (transition, density, density.grad)]
    del initial, transition, density
    gc.collect()
    assert cache.plans._entries
    assert all(each() is None for each in storages)
