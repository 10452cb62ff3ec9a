"""A NaN or +inf log makes its sequence's results and derivatives NaN, and no other's."""

import pytest
import torch
from torch import func

from hmrnn_core.bindings import torch as hmm
from tests.support import overflows
from tests.support.embedding import assert_derivatives, problem, random_like
from tests.support.overflows import BAD, PLACES

CALLS = ("log_likelihood", "filter", "smooth", "viterbi")
VALUES = (torch.nan, torch.inf)
ALL = (0, 1, 2)

# torch's forward mode loads its own rules through the deprecated torch.jit.script.
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", CALLS)
def test_one_sequence_is_spoiled(name, place, value):
    overflows.check(hmm, name, place, value)


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("place", ["density", "shared_table"])
@pytest.mark.parametrize("path", ["across_sequences", "across_states", "chunks"], indirect=True)
def test_on_each_path(place, value, path):
    overflows.check(hmm, "log_likelihood", place, value)


@pytest.mark.parametrize("value", VALUES)
def test_a_sequence_that_is_redone_exactly_keeps_its_counts_beside_a_spoiled_one(value):
    density = torch.tensor([[0, -2000], [-2001, 0], [0, 0]], dtype=torch.float64).repeat(2, 1, 1)
    density[0, 2, 0] = value
    moves = torch.eye(2, dtype=torch.float64).log().requires_grad_()
    scores = hmm.log_likelihood(moves.new_zeros(2), moves, log_density=density)
    expected = 2 * moves.new_tensor([-1, 0]).softmax(0).diag()
    assert scores[0].isnan()
    assert_derivatives(torch.autograd.grad(scores[1], moves), [expected])


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("place", ALL)
@pytest.mark.parametrize("name", CALLS)
def test_a_shared_parameter_spoils_every_sequence_that_has_steps(name, place, value):
    given = problem("shared", "table", lengths=(4, 0, 3))
    given.observations[:, 0] = 0
    inputs = given.leaves()
    inputs[place].detach()[(0,) * inputs[place].ndim] = value
    result = given.call(getattr(hmm, name), *inputs)
    output = result[-1] if isinstance(result, tuple) else result
    assert output[::2].isnan().all()
    assert not output[1].any()
    assert all(each.isnan().any() for each in torch.autograd.grad(output.sum(), inputs))


@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("place", [0, 1])
def test_a_shared_chain_on_each_path(place, value, path):
    given = problem("shared", "table", lengths=(9, 4))
    inputs = given.leaves()
    inputs[place].detach().view(-1)[1] = value
    scores = given.call(hmm.log_likelihood, *inputs)
    assert scores.isnan().all()
    assert all(each.isnan().all() for each in torch.autograd.grad(scores.sum(), inputs))


def summed(given, rows=slice(None)):
    return lambda *inputs: given.call(hmm.log_likelihood, *inputs)[rows].sum()


def by_backward(function, given, **options):
    inputs = given.leaves()
    return torch.autograd.grad(function(*inputs), inputs, **options)


def second_order(function, given):
    inputs = tuple(given.leaves())
    return torch.autograd.functional.hvp(function, inputs, tuple(random_like(inputs)))[1]


def forward_over_reverse(function, given):
    inputs = tuple(given.leaves())
    return func.jvp(func.grad(function, ALL), inputs, tuple(random_like(inputs)))[1]


def compiled(function, given):
    torch.compiler.reset()
    return by_backward(torch.compile(function, fullgraph=True, backend="aot_eager"), given)


MODES = {
    "backward": by_backward,
    "recorded": lambda function, given: by_backward(function, given, create_graph=True),
    "func_grad": lambda function, given: func.grad(function, ALL)(*given.leaves()),
    "compiled": compiled,
    "hvp": second_order,
    "forward_over_reverse": forward_over_reverse,
}


@pytest.mark.parametrize("place", ["density", "shared_table", "density_by_step", "one_step"])
@pytest.mark.parametrize("mode", MODES)
def test_in_each_mode(mode, place):
    given, emptied = overflows.problems(place, torch.inf)
    differentiate = MODES[mode]
    without = differentiate(summed(emptied), emptied)
    overflows.assert_spoiled_alone(differentiate(summed(given), given), without)
    assert_derivatives(differentiate(summed(given, slice(None, None, 2)), given), without)


@pytest.mark.parametrize("place", ["density", "density_by_step", "own_initial", "one_step"])
@pytest.mark.parametrize("name", CALLS)
def test_tangents(name, place):
    def tangents(given):
        def function(*inputs):
            result = given.call(getattr(hmm, name), *inputs)
            return result[-1] if isinstance(result, tuple) else result

        inputs = tuple(given.leaves())
        return func.jvp(function, inputs, tuple(random_like(inputs)))[1]

    actual, without = map(tangents, overflows.problems(place, torch.nan))
    assert actual[BAD].isnan().all()
    assert_derivatives([actual[::2]], [without[::2]])


def test_without_gradients_the_score_is_nan_and_there_is_no_path():
    given, _ = overflows.problems("density", torch.inf)
    inputs = given.initial, given.transition, given.emitted
    assert given.call(hmm.log_likelihood, *inputs).isnan().tolist() == [False, True, False]
    assert (given.call(hmm.viterbi, *inputs).path[BAD] == -1).all()


def test_a_fall_that_is_too_deep_still_raises_beside_a_spoiled_sequence_and_nan_padding():
    density = torch.zeros(2, 4, 2, dtype=torch.float64)
    density[0, 0, 0] = density[1, 3] = torch.nan
    density[1, 0, 1] = density[1, 2, 0] = -torch.inf
    moves = torch.tensor([[0, -1e30], [-1e30, 0]], dtype=torch.float64)
    with pytest.raises(ValueError, match="sequence 1"):
        hmm.smooth(moves.new_zeros(2), moves, log_density=density, lengths=[4, 3])


SYMBOLS = torch.tensor([[0, 1, 1], [1, 0, -1]])
EVERY_PART = ("initial", "transition", "emission")


def by_density(net, outputs):
    log_initial, log_transition, _ = net.log_parameters()
    density = outputs[:, None].expand(2, 3, 2)
    return -hmm.log_likelihood(log_initial, log_transition, log_density=density)


def by_initial(net, outputs):
    return net(SYMBOLS, initial_logits=outputs)


def by_transition(net, outputs):
    return net(SYMBOLS, transition_logits=outputs[:, None, None].expand(2, 1, 2, 2))


def by_covariates(net, outputs):
    augmented = hmm.AugmentedHMRNN.from_hmm(net.to_hmm(), 2).requires_grad_(False)
    augmented.covariate_weight.copy_(torch.eye(2))
    return augmented(SYMBOLS, outputs, torch.ones(2, 3)).head


@pytest.mark.parametrize("losses_of", [by_density, by_initial, by_transition, by_covariates])
def test_a_grad_scaler_skips_the_step_that_overflows(losses_of):
    """Only the layer is trained, so the NaN has to reach its gradient."""
    net = hmm.HMRNN(2, 2, seed=0, frozen=EVERY_PART, dtype=torch.float64)
    weight = torch.nn.Parameter(torch.tensor([[2.0, 1.0]]))
    optimiser = torch.optim.SGD([weight], lr=0.1)
    scaler = torch.amp.GradScaler("cpu", init_scale=4.0)

    def step(inputs):
        before = weight.detach().clone()
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.float16):
            outputs = torch.tensor(inputs) @ weight
        losses = losses_of(net, outputs.double())
        scaler.scale(losses.sum()).backward()
        scaler.step(optimiser)
        scaler.update()
        return losses.isnan().tolist(), torch.equal(weight, before), scaler.get_scale()

    assert step([[1.0], [6e4]]) == ([False, True], True, 2.0)
    assert step([[1.0], [0.5]]) == ([False, False], False, 2.0)
