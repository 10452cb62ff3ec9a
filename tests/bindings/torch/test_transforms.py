"""The torch interface under torch's compiler, function transforms and other modes."""

import weakref
from dataclasses import replace

import pytest
import torch
from torch import func
from torch.fx.experimental.proxy_tensor import make_fx

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.bindings.torch import block, operator, symbols
from hmrnn_core.engine.cpu.engine import Plan
from tests.support import embedding
from tests.support.embedding import assert_derivatives, problem, random_like

CALLS = ("log_likelihood", "filter", "smooth")
SHAPES = ("shared", "by_sequence", "by_step", "by_both")
ALL = (0, 1, 2)


def losses(given, name):
    """A scalar function of the three parameters, as we and as the oracle compute it."""

    def loss_of(outputs_of):
        return lambda *inputs: sum((x * x).sum() for x in outputs_of(name, *inputs))

    return loss_of(given.outputs), loss_of(given.expected)


def flat(nested):
    return torch.utils._pytree.tree_leaves(nested)


def small(shape, emissions="table"):
    given = problem(shape, emissions, lengths=(4, 2, 3), zeros=0)
    return given, (given.initial, given.transition, given.emitted)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("transform", [func.grad, func.jacfwd])
def test_first_derivatives(transform, shape, name):
    given, inputs = small(shape)
    assert_derivatives(*(transform(loss, ALL)(*inputs) for loss in losses(given, name)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
def test_hessians(outer, inner, shape):
    given, inputs = small(shape)
    ours, oracle = losses(given, "log_likelihood")
    expected = flat(func.hessian(oracle, ALL)(*inputs))
    if shape == "by_step" and inner is func.jacfwd:
        with pytest.raises(NotImplementedError):
            outer(inner(ours, ALL), ALL)(*inputs)
    else:
        assert_derivatives(flat(outer(inner(ours, ALL), ALL)(*inputs)), expected)


def test_autograd_hessian():
    given, inputs = small("shared")
    ours, oracle = losses(given, "log_likelihood")
    actual = torch.autograd.functional.hessian(ours, inputs)
    assert_derivatives(flat(actual), flat(func.hessian(oracle, ALL)(*inputs)))
    with pytest.raises(NotImplementedError, match=r"torch\.func\.hessian"):
        torch.autograd.functional.hessian(ours, inputs, vectorize=True)


@pytest.mark.parametrize("name", ["filter", "smooth"])
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
def test_second_derivatives_of_states_raise(outer, inner, name):
    given, inputs = small("shared")
    with pytest.raises(NotImplementedError, match="second"):
        outer(inner(losses(given, name)[0]))(*inputs)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_best_paths_score_has_its_derivatives(shape):
    given = problem(shape, lengths=(4, 0, 1, 3))
    assert torch.autograd.gradcheck(
        lambda *x: given.call(hmm.viterbi, *x).log_probability,
        given.leaves(),
        check_forward_ad=True,
    )


@pytest.mark.parametrize("name", [*CALLS, "viterbi"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mapped", ALL)
def test_vmap_over_a_parameter(mapped, shape, name):
    given, inputs = small(shape)
    stack = torch.stack(
        [inputs[mapped] + random_like(inputs, seed)[mapped] for seed in range(3)], -1
    )

    def function(one):
        return flat(given.call(getattr(hmm, name), *inputs[:mapped], one, *inputs[mapped + 1 :]))

    expected = map(torch.stack, zip(*map(function, stack.unbind(-1)), strict=True))
    assert_derivatives(func.vmap(function, -1)(stack), list(expected))


def test_gradients_for_each_sequence():
    given, inputs = small("shared")

    def score(inputs, row, length):
        return hmm.log_likelihood(*inputs, row[None], lengths=length[None])[0]

    actual = func.vmap(func.grad(score), (None, 0, 0))(
        inputs, given.observations, torch.tensor(given.lengths)
    )
    assert_derivatives(
        actual, func.jacrev(lambda *x: given.expected("log_likelihood", *x)[0], ALL)(*inputs)
    )


def packed(given):
    return replace(
        given, observations=hmrnn.Sequences(given.observations, given.lengths), lengths=None
    )


def test_a_transform_leaves_nothing_in_a_sequences():
    given, inputs = small("shared")
    ours = losses(packed(given), "log_likelihood")[0]
    oracle = losses(given, "log_likelihood")[1]
    for _ in range(2):
        assert_derivatives(func.grad(ours, ALL)(*inputs), func.grad(oracle, ALL)(*inputs))


@pytest.mark.parametrize(
    ("shape", "emissions", "name", "prepare", "backend"),
    [
        pytest.param(
            "shared", "table", "log_likelihood", packed, "inductor", marks=pytest.mark.slow
        ),
        ("shared", "table", "log_likelihood", replace, "aot_eager"),
        ("by_both", "density", "filter", replace, "aot_eager"),
        ("by_sequence", "own_table", "smooth", replace, "aot_eager"),
    ],
)
def test_compiles_as_one_graph(shape, emissions, name, prepare, backend):
    torch.compiler.reset()

    @torch.compile(fullgraph=True, backend=backend)
    def loss(given, *inputs):
        return sum((x * x).sum() for x in given.outputs(name, *inputs))

    for seed, lengths in enumerate([(4, 2, 3), (4, 4, 1), (2, 5, 0, 5)]):
        given = problem(shape, emissions, lengths=lengths, seed=seed)
        inputs = given.leaves()
        results = loss(prepare(given), *inputs), losses(given, name)[1](*inputs)
        assert_derivatives(*((value, *torch.autograd.grad(value, inputs)) for value in results))


def test_a_module_compiles_on_masks_and_lists():
    torch.compiler.reset()
    net = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64)
    compiled = torch.compile(net, fullgraph=True, backend="aot_eager")
    masks = hmrnn.Sequences.from_masks([[[1, 0, 0], [0, 1, 1]], [[1, 1, 1], [0, 0, 1]]])
    for data in (masks, hmrnn.Sequences([[0, 1, 2], [1]]), torch.tensor([[0, 2, -1]])):
        assert_derivatives([compiled(data)], [net(data)])


def test_forward_mode_through_the_compiler_is_not_zero():
    torch.compiler.reset()
    given, inputs = small("shared")
    ours, oracle = losses(given, "log_likelihood")
    tangents = tuple(random_like(inputs))
    compiled = torch.compile(lambda *x: func.jvp(ours, x, tangents), backend="aot_eager")
    assert_derivatives(compiled(*inputs), func.jvp(oracle, inputs, tangents))


@pytest.mark.parametrize("kind", ["value", "filter", "smooth", "viterbi", "gradient"])
@pytest.mark.parametrize("shape", ["shared", "by_both"])
def test_opcheck(kind, shape):
    given, _ = small(shape, "density")
    initial = given.initial
    transition = given.transition
    density = given.emitted
    inputs = [
        initial.view(-1, 2),
        transition if shape == "by_both" else transition[None, None],
        density,
    ]
    inputs += [density.new_ones(3)] * (kind == "gradient")
    inputs = [each.clone().requires_grad_(kind != "viterbi") for each in inputs]
    results = torch.library.opcheck(operator.operator, (kind, torch.tensor(given.lengths), inputs))
    assert set(results.values()) == {"SUCCESS"}


def test_opcheck_of_the_other_operators():
    h1, emission = (torch.rand(2, 2, dtype=torch.float64, requires_grad=True) for _ in range(2))
    for op, arguments in [
        (block.operator, (h1, emission, torch.eye(2, dtype=torch.float64))),
        (symbols.codes_operator, (torch.tensor([[0, -1], [1, 9]]), torch.tensor([2, 1]), 2)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_half_precision_is_computed_in_float32(half):
    given, _ = small("shared", "density")
    initial, transition, _ = given.leaves(torch.float32)
    density = given.leaves(half)[2]
    with torch.autocast("cpu", half):
        scores = given.call(hmm.log_likelihood, initial, transition, density)
    assert torch.equal(scores, given.call(hmm.log_likelihood, initial, transition, density.float()))
    assert torch.autograd.grad(scores.sum(), density)[0].dtype == half


@pytest.mark.parametrize("name", CALLS)
def test_training_after_inference_mode(name):
    given, inputs = small("shared")
    prepared = packed(given)
    with torch.inference_mode():
        assert_derivatives(prepared.outputs(name, *inputs), given.expected(name, *inputs))
    leaves = given.leaves()
    results = losses(prepared, name)[0](*leaves), losses(given, name)[1](*leaves)
    assert_derivatives(*(torch.autograd.grad(value, leaves) for value in results))


@pytest.mark.parametrize("name", CALLS)
def test_strided_and_expanded_inputs(name):
    given, _ = small("shared", "density")
    initial, transition, density = leaves = given.leaves()
    awkward = (
        initial.expand(3, 2),
        transition.T.contiguous().T.expand(3, 3, 2, 2),
        density.permute(2, 0, 1).contiguous().permute(1, 2, 0),
    )
    ours, oracle = losses(given, name)
    assert_derivatives(
        *(torch.autograd.grad(value, leaves) for value in (ours(*awkward), oracle(*leaves)))
    )


@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
def test_masked_block_under_transforms(outer, inner):
    mask = torch.tensor([[1.0, 0, 0], [0, 1, 1], [1, 1, 1]], dtype=torch.float64)
    inputs = random_like([mask[:, :2], mask[:2]])

    def literal(h1, emission, mask):
        return h1 * (mask @ emission.T).where(~mask.bool().all(1, keepdim=True), 1)

    def hessian(function):
        return flat(
            outer(inner(lambda *x: function(*x, mask).pow(3).sum(), (0, 1)), (0, 1))(*inputs)
        )

    assert_derivatives(hessian(hmm.masked_block), hessian(literal))


def test_forward_mode_through_a_backward_pass():
    given, inputs = small("shared")
    leaves = given.leaves()
    weights, tangent = random_like([inputs[0].new_empty(3)] * 2)
    scores = given.call(hmm.log_likelihood, *leaves)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(weights, tangent)
        gradients = torch.autograd.grad(scores, leaves, dual, retain_graph=True)
        actual = [torch.autograd.forward_ad.unpack_dual(each).tangent for each in gradients]
    embedding.assert_derivatives(actual, torch.autograd.grad(scores, leaves, tangent))


def test_viterbi_and_raw_lists_compile():
    torch.compiler.reset()
    net = hmm.HMRNN(2, 2, seed=0, dtype=torch.float64)
    rows = [[0, 1, 1], [1]]

    def decode(observations):
        return hmm.viterbi(*net.log_parameters(), observations).log_probability

    assert_derivatives([torch.compile(decode, backend="aot_eager")(rows)], [decode(rows)])


def test_a_traced_graph_runs_the_kernels_on_new_data():
    given, inputs = small("shared")
    ours = losses(given, "log_likelihood")[0]
    graph = make_fx(lambda a, b, c: ours(a, b, c))(*inputs)
    other = random_like(inputs)
    assert_derivatives([graph(*other)], [ours(*other)])


def test_prepared_minibatches_keep_their_plans(monkeypatch):
    _, inputs = small("shared")
    minibatches = [hmrnn.Sequences([[0] * n, [1, 0]]) for n in range(1, 20)]
    for data in minibatches:
        hmm.smooth(*inputs, data)
    monkeypatch.setattr(Plan, "__init__", None)
    assert [len(hmm.smooth(*inputs, data)[0]) for data in minibatches] == list(range(1, 20))


def test_backward_frees_the_densities():
    given, _ = small("shared", "density")
    initial, transition, leaf = given.leaves()
    density = leaf * 2
    storage = weakref.ref(density.untyped_storage())
    loss = given.call(hmm.log_likelihood, initial, transition, density).sum()
    del density
    loss.backward()
    assert storage() is None


@pytest.mark.parametrize("padding", [torch.nan, -torch.inf])
def test_padding_in_supplied_logits_has_gradient_zero(padding):
    given, _ = small("by_both")
    logits = given.transition.clone()
    logits[1, 1:] = padding
    net = hmm.HMRNN(2, 3, seed=0, dtype=torch.float64)
    loss = net(given.observations, given.lengths, transition_logits=logits.requires_grad_()).sum()
    (gradient,) = torch.autograd.grad(loss, logits)
    assert gradient.isfinite().all()
    assert not gradient[1, 1:].any()


@pytest.mark.parametrize("dtypes", [(torch.float64, torch.float32), (torch.float32, torch.float64)])
def test_a_tangent_of_another_dtype_is_converted(dtypes):
    generator = torch.Generator().manual_seed(0)
    initial, transition, density, tangent = (
        torch.randn(shape, generator=generator).to(dtypes[0])
        for shape in ((2,), (2, 2), (3, 5, 2), (3, 5, 2))
    )

    def slope(along):
        def smoothed(logs):
            return hmm.smooth(initial, transition, log_density=logs)

        return torch.func.jvp(smoothed, (density,), (along,))[1]

    assert slope(tangent).abs().max() > 0.01
    assert torch.equal(slope(tangent.to(dtypes[1])).to(dtypes[0]), slope(tangent))
