"""What only a real GPU can show."""

import gc

import numpy as np
import pytest
import torch

from hmrnn_core.bindings import torch as hmm
from hmrnn_core.engine import cache
from tests.cuda.checks import on_device
from tests.cuda.steps import FORMS, Step
from tests.cuda.strategies import STRATEGIES, forced
from tests.support import agreement, cases, contract

pytestmark = pytest.mark.gpu("streams, graphs, true concurrency and large inputs are not simulated")

# K, C, N and T that fill a GPU by each of the strategies as they are tuned.
LARGE = [
    (8, 16, 4096, 100),
    (5, 5, 200_000, 8),
    (4, 4, 1, 1_000_000),
    (64, 256, 300, 150),
    (256, 1024, 300, 20),
]


def _capture(step):
    """A graph of the step and its outputs, after the run on a side stream that torch asks for."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        outputs = step()
    return graph, outputs


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_work_is_queued_on_the_current_stream(name, form):
    """On any other stream, a kernel would read the parameters before they are put right."""
    with forced(name):
        step = Step(STRATEGIES[name].n_states, form)
        step()
        right = [x.detach().clone() for x in step.inputs]
        step.draw_parameters("sticky")
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            for target, source in zip(step.inputs, right, strict=True):
                target.detach().copy_(source)
            outputs = step()
        torch.cuda.synchronize()
    step.check(outputs)


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_replayed_step_follows_the_parameters(name, form):
    """With few states, extreme parameters need the exact sweep, which the warm-up did not."""
    with forced(name):
        step = Step(STRATEGIES[name].n_states, form)
        graph, outputs = _capture(step)
        for kind in ("mixing", "extreme", "sticky"):
            step.draw_parameters(kind)
            graph.replay()
            step.check(outputs)


@pytest.mark.parametrize(("name", "form"), [each for each in FORMS if each[1] != "tensor"])
def test_replayed_step_outlives_its_data_and_the_caches(name, form):
    """Any small block that has been freed is likely to be among those that are overwritten."""
    with forced(name):
        step = Step(STRATEGIES[name].n_states, form)
        graph, outputs = _capture(step)
        del step.data
        cache.plans.clear()
        gc.collect()
        torch.cuda.empty_cache()
        filling = [torch.zeros(128, device="cuda") for _ in range(10_000)]
        graph.replay()
        step.check(outputs)
        assert not torch.stack(filling).any()


def test_replayed_step_gives_nan_for_a_bad_symbol():
    with forced("thread"):
        step = Step(3, "tensor")
        graph, outputs = _capture(step)
        step.data["observations"][3, 2] = 3
        graph.replay()
        step.check_spoiled(outputs[0], 3)


@pytest.mark.parametrize(("name", "form"), [each for each in FORMS if each[1] != "tensor"])
def test_step_on_prepared_sequences_does_not_wait(name, form):
    with forced(name):
        step = Step(STRATEGIES[name].n_states, form)
        step()
        torch.cuda.set_sync_debug_mode("error")
        try:
            outputs = step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    step.check(outputs)


@pytest.mark.parametrize("place", range(4))
def test_mixed_devices_raise(place):
    given = [*agreement.log_tensors(cases.SMALL), torch.tensor([[0, 1]])]
    with pytest.raises(ValueError, match="is on device"):
        hmm.log_likelihood(*(x if i == place else x.cuda() for i, x in enumerate(given)))


@pytest.mark.parametrize(("k", "c", "n", "t"), LARGE)
def test_large_inputs_agree_with_the_cpu_and_give_the_same_bits_twice(k, c, n, t):
    rng = np.random.default_rng(0)
    logs = agreement.log_tensors(cases.random_parameters("mixing", k, c, rng), np.float32)
    observations = torch.tensor(rng.integers(-1, c, (n, t)))
    upstream = torch.tensor(rng.uniform(0.5, 2, n)).float()

    def compute(functions, dtype):
        inputs = [x.detach().to(dtype).requires_grad_() for x in logs]
        scores = functions.log_likelihood(*inputs, observations)
        return agreement.to_numpy(
            [scores, *torch.autograd.grad(scores, inputs, upstream.to(dtype))]
        )

    actual, expected = compute(on_device, torch.float32), compute(hmm, torch.float64)
    contract.assert_log_likelihood(actual[0], expected[0], np.full(n, t), np.float32)
    for one, other in zip(actual[1:], expected[1:], strict=True):
        contract.assert_counts(one, other, np.float32)
    for one, other in zip(actual, compute(on_device, torch.float32), strict=True):
        assert one.tobytes() == other.tobytes()
