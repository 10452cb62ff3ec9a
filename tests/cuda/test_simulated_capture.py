"""What a graph's capture forbids is not done once a step has run: waiting, uploading, compiling."""

import gc
import weakref
from contextlib import contextmanager

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.engine import cache
from hmrnn_core.engine.cuda import gpu
from hmrnn_core.engine.devices import engine_on
from hmrnn_core.engine.inputs import EmissionTable, Inputs, SharedChain, Symbols
from hmrnn_core.kernels.cuda import device
from tests.cuda.steps import FORMS, Step
from tests.cuda.strategies import STRATEGIES, forced
from tests.support import overflows

pytestmark = pytest.mark.simulator

WAITING = {"_local_scalar_dense", "is_nonzero", "nonzero", "masked_select", "equal"}


class _WithoutWaiting(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        assert function.overloadpacket.__name__ not in WAITING, f"{function} during capture"
        return function(*arguments, **options or {})


@contextmanager
def capturing():
    """Yields what is kept for the graph."""
    kept = {}

    def forbid(owner, name, when=lambda *_, **__: True):
        original = getattr(owner, name)

        def guarded(*arguments, **options):
            assert not when(*arguments, **options), f"{name} during capture"
            return original(*arguments, **options)

        patch.setattr(owner, name, guarded)

    with pytest.MonkeyPatch.context() as patch, _WithoutWaiting():
        patch.setattr(gpu, "is_capturing", lambda: True)
        patch.setattr(gpu, "_CAPTURED", kept)
        forbid(device, "compile_kernel")
        forbid(gpu, "upload")
        for name in ("item", "__bool__", "cpu", "tolist"):
            forbid(torch.Tensor, name)
        # Lengths, the only vector of integers that is read, stay on the host.
        forbid(torch.Tensor, "numpy", lambda x, **_: x.ndim != 1 or x.dtype != torch.int64)
        for name in ("tensor", "as_tensor"):
            forbid(torch, name, lambda *_, **options: "device" in options)
        yield kept


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_training_step(name, form):
    with forced(name) as record:
        step = Step(STRATEGIES[name].n_states, form)
        step()
        step.draw_parameters("extreme")
        with capturing():
            outputs = step()
    step.check(outputs)
    assert form == "masks" or record.doubted[-1].any()


@pytest.mark.parametrize(("name", "form"), [each for each in FORMS if each[1] != "tensor"])
def test_prepared_sequences_stay_warm_when_their_plans_leave_the_cache(name, form):
    with forced(name):
        step = Step(STRATEGIES[name].n_states, form)
        step()
        cache.plans.clear()
        with capturing():
            outputs = step()
    step.check(outputs)


class _Reads(TorchDispatchMode):
    """Notes which of the memory that exists already is then read, by torch or by a kernel."""

    def __init__(self):
        super().__init__()
        tensors = (each for each in gc.get_objects() if type(each) is torch.Tensor)
        self._existing = weakref.WeakSet(tensor.untyped_storage() for tensor in tensors)
        self.older = []

    def note(self, given):
        if isinstance(given, torch.Tensor) and given.untyped_storage() in self._existing:
            self.older.append(weakref.ref(given.untyped_storage()))

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        for given in tree_leaves((arguments, options)):
            self.note(given)
        return function(*arguments, **options or {})

    @contextmanager
    def with_kernels(self):
        pointer = gpu.pointer

        def noting(tensor):
            self.note(tensor)
            return pointer(tensor)

        with pytest.MonkeyPatch.context() as patch, self:
            patch.setattr(gpu, "pointer", noting)
            yield


@pytest.mark.parametrize("call", ["log_likelihood", "smooth"])
@pytest.mark.parametrize(("name", "form"), FORMS)
def test_what_a_graph_reads_outlives_the_data_and_the_caches(name, form, call):
    with forced(name):
        step = Step(STRATEGIES[name].n_states, form)
        getattr(hmm, call)(*step.inputs, **step.data)
        reads = _Reads()
        with capturing() as kept, reads.with_kernels():
            getattr(hmm, call)(*step.inputs, **step.data)
    if form != "tensor":  # which is the caller's to keep, as the parameters are
        del step.data
    gc.collect()
    assert reads.older
    assert all(storage() is not None for storage in reads.older)
    kept.clear()
    gc.collect()
    assert any(storage() is None for storage in reads.older)


def test_a_graph_makes_its_own_tables():
    engine = engine_on("cuda")
    chain = SharedChain(torch.full((2,), 0.5), torch.full((2, 2), 0.5), logs=False)
    table = EmissionTable(torch.full((2, 2), 0.5), logs=False)
    data = hmrnn.Sequences([[0, 1, 1], [1, 0]])
    inputs = Inputs(chain, Symbols(table, data.codes), "float32")
    with forced("thread"):
        expected = engine.run("score", inputs, data.batch).scores
        for earlier in (*chain.derived.values(), *table.derived.values()):
            earlier.fill_(torch.nan)
        with capturing():
            scores = engine.run("score", inputs, data.batch).scores
    assert torch.equal(scores, expected)


@pytest.mark.parametrize("form", ["sequences", "tensor"])
@pytest.mark.parametrize("call", ["filter", "smooth", "viterbi"])
def test_inference(call, form):
    with forced("thread"):
        step = Step(3, form)
        expected = getattr(hmm, call)(*step.inputs, **step.data)
        with capturing():
            actual = getattr(hmm, call)(*step.inputs, **step.data)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("symbol", [3, -2])
def test_bad_symbol_gives_nan(symbol):
    with forced("thread"):
        step = Step(3, "tensor")
        step()
        hmm.filter(*step.inputs, **step.data)
        step.data["observations"][3, 2] = symbol
        with capturing():
            scores, filtered = step()[0], hmm.filter(*step.inputs, **step.data)
    step.check_spoiled(scores, 3)
    step.check_spoiled(filtered.log_likelihood, 3)


@pytest.mark.parametrize("call", ["log_likelihood", "filter", "smooth", "viterbi"])
def test_an_overflow_reaches_the_gradient(call):
    given, _ = overflows.problems("density", torch.inf)
    inputs = given.leaves()

    def step():
        result = given.call(getattr(hmm, call), *inputs)
        output = result[-1] if isinstance(result, tuple) else result
        return torch.autograd.grad(output.sum(), inputs)

    with forced("thread"):
        step()
        with capturing():
            *chain, by_density = step()
    assert all(each.isnan().all() for each in chain)
    assert by_density.isnan().flatten(1).any(1).tolist() == [False, True, False]


def test_weighted_module():
    net = hmm.HMRNN(2, 2, seed=0)
    data = hmrnn.Sequences([[0, 1, 1], [1, 0]], weights=[2, 3])
    with forced("thread"):
        net(data, weighted=True)
        expected = net(data, weighted=False) * torch.tensor([2, 3])
        with capturing():
            losses = net(data, weighted=True)
    torch.testing.assert_close(losses, expected)


def test_bad_mask_gives_nan():
    halves, mask = torch.full((2, 2), 0.5), torch.tensor([[1, 0], [0, 0]])
    with forced("thread", sweeps=False):
        hmm.masked_block(halves, halves, torch.eye(2))
        with capturing():
            h3 = hmm.masked_block(halves, halves, mask)
    assert h3[0].tolist() == [0.25, 0.25]
    assert h3[1].isnan().all()
