"""`log_likelihood` for torch: values, first derivatives, accepted forms and bad input."""

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import agreement, cases, contract, oracles

CASE = cases.random_case(lengths=[5, 0, 1, 3], missing=0.2)
LENGTHS = torch.tensor(CASE.lengths)
PADDED = torch.tensor(cases.pad(CASE.sequences, 999))
NAMES = ("log_initial", "log_transition", "log_emission")


@pytest.fixture
def inputs():
    return agreement.log_tensors(CASE.parameters)


def random_density(n_steps=5):
    return torch.tensor(np.random.default_rng(0).normal(size=(4, n_steps, 2)), requires_grad=True)


def assert_matches_case(scores, inputs):
    expected = agreement.exact(CASE)
    contract.assert_log_likelihood(scores.detach(), expected.log_likelihood, CASE.lengths)
    gradients = torch.autograd.grad(scores.sum(), inputs, retain_graph=True)
    for gradient, counts in zip(gradients, expected.counts(), strict=True):
        contract.assert_counts(gradient, counts)


def test_gradcheck_with_symbols(inputs):
    assert torch.autograd.gradcheck(
        lambda *logs: hmm.log_likelihood(*logs, PADDED, lengths=LENGTHS), inputs
    )


def test_gradcheck_with_masks(inputs):
    data = agreement.data_of(cases.with_masks(CASE))
    assert torch.autograd.gradcheck(lambda *logs: hmm.log_likelihood(*logs, data), inputs)


def test_gradcheck_with_densities(inputs):
    def score(log_initial, log_transition, density):
        return hmm.log_likelihood(log_initial, log_transition, log_density=density, lengths=LENGTHS)

    assert torch.autograd.gradcheck(score, [*inputs[:2], random_density()])


def test_agrees_with_the_literal_network(inputs):
    observations = torch.tensor(np.random.default_rng(0).integers(0, 3, (9, 5)))
    masks = torch.eye(3, dtype=torch.float64)[observations]
    actual = hmm.log_likelihood(*inputs, observations)
    expected = -oracles.literal_network(*map(torch.exp, inputs), masks)
    contract.assert_log_likelihood(actual.detach(), expected.detach().numpy(), 5)
    upstream = torch.linspace(-1, 2, 9, dtype=torch.float64)
    gradients = (torch.autograd.grad(each, inputs, upstream) for each in (actual, expected))
    for gradient, wanted in zip(*gradients, strict=True):
        contract.assert_counts(gradient, wanted)


@pytest.mark.parametrize("n_steps", [2, 500])
def test_one_graph_node_whatever_the_length(inputs, n_steps):
    for scores in (
        hmm.log_likelihood(*inputs, torch.zeros(4, n_steps, dtype=torch.long)),
        hmm.log_likelihood(*inputs[:2], log_density=random_density(n_steps)),
    ):
        parents = [node.name() for node, _ in scores.grad_fn.next_functions if node is not None]
        assert parents == ["torch::autograd::AccumulateGrad"] * 3


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize("spread", [1, 30, 200])
def test_unnormalised_potentials(spread, precision):
    rng = np.random.default_rng(spread)
    potentials = [np.exp(rng.normal(0, spread, each.shape)) for each in CASE.parameters]
    agreement.check_torch(cases.case(potentials, *cases.random_case().sequences), precision)
    densities = cases.random_densities().log_densities
    agreement.check_torch_densities(cases.DensityCase(*potentials[:2], densities), precision)


@pytest.mark.parametrize("shift", [-1e4, 1e4])
@pytest.mark.parametrize("which", range(3), ids=NAMES)
def test_potentials_beyond_the_range_of_exp(inputs, which, shift):
    shifted = [each + shift * (n == which) for n, each in enumerate(inputs)]
    expected = oracles.Batch(*agreement.to_numpy(shifted), CASE.sequences)
    scores = hmm.log_likelihood(*shifted, PADDED, lengths=LENGTHS)
    contract.assert_log_likelihood(scores.detach(), expected.log_likelihood, CASE.lengths)
    gradients = torch.autograd.grad(scores.sum(), inputs)
    for gradient, counts in zip(gradients, expected.counts(), strict=True):
        contract.assert_counts(gradient, counts)


@pytest.mark.parametrize(
    "potentials",
    [
        (cases.EVEN, (cases.EVEN, (0, 0)), cases.STICKY),
        (cases.EVEN, ((0, 0), (0, 0)), cases.STICKY),
        ((0, 0), cases.STICKY, cases.STICKY),
        (cases.EVEN, cases.STICKY, (cases.EVEN, (0, 0))),
    ],
    ids=["dead_end", "no_transitions", "no_start", "silent_state"],
)
def test_whole_rows_of_minus_infinity(potentials):
    agreement.check_torch(cases.case(potentials, "0 1 -1 1", "1", ""))


def test_minus_infinity_among_the_densities():
    case = cases.random_densities()
    for row in case.log_densities:
        row[::3, 0] = row[1::6, 1] = -np.inf
    agreement.check_torch_densities(case)


def test_impossible_sequence_has_zero_gradient_under_an_infinite_upstream_gradient():
    case, _ = cases.IMPOSSIBLE["symbol_never_emitted"]
    inputs = agreement.log_tensors(case.parameters)
    scores = hmm.log_likelihood(*inputs, agreement.data_of(case))
    gradients = torch.autograd.grad(scores, inputs, scores.new_tensor([2, -np.inf, 3]))
    for gradient, counts in zip(gradients, agreement.exact(case).counts([2, 0, 3]), strict=True):
        contract.assert_counts(gradient, counts)


FORMS = {
    "int64": (PADDED, LENGTHS),
    "int16_and_list": (PADDED.short(), CASE.lengths),
    "int32_lengths": (PADDED.int(), LENGTHS.int()),
    "column_major": (PADDED.T.contiguous().T, LENGTHS),
    "nan_for_missing": (torch.where((PADDED < 0) | (PADDED > 2), torch.nan, PADDED), LENGTHS),
    "sequences": (agreement.data_of(CASE), None),
    "weights_are_not_applied": (agreement.data_of(CASE, weights=[3, 1, 0, 2]), None),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_observations(inputs, form):
    observations, lengths = FORMS[form]
    assert_matches_case(hmm.log_likelihood(*inputs, observations, lengths=lengths), inputs)


def test_column_of_a_tensor_is_one_step_sequences(inputs):
    scores = hmm.log_likelihood(*inputs, torch.tensor([[0], [2]]))
    expected = np.log(CASE.initial @ CASE.emission[:, [0, 2]])
    contract.assert_log_likelihood(scores.detach(), expected, 1)


@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
def test_nothing_to_score(inputs, shape):
    density = torch.zeros(*shape, 2, dtype=torch.float64)
    for scores in (
        hmm.log_likelihood(*inputs, torch.zeros(shape, dtype=torch.long)),
        hmm.log_likelihood(*inputs[:2], log_density=density),
    ):
        assert scores.tolist() == [0] * shape[0]
        assert not any(each.any() for each in torch.autograd.grad(scores.sum(), inputs[:2]))


def test_strided_parameters(inputs):
    strided = [torch.stack([each, each + 1], -1)[..., 0] for each in inputs]
    assert_matches_case(hmm.log_likelihood(*strided, PADDED, lengths=LENGTHS), inputs)


def test_strided_densities(inputs):
    def score(density):
        return hmm.log_likelihood(*inputs[:2], log_density=density)

    density = random_density()
    time_major = density.detach().transpose(0, 1).contiguous().transpose(0, 1).requires_grad_()
    assert torch.equal(score(time_major), score(density))
    gradients = (torch.autograd.grad(score(each).sum(), each)[0] for each in (time_major, density))
    assert torch.equal(*gradients)


@pytest.mark.parametrize("which", range(3), ids=NAMES)
def test_gradient_of_one_input_alone(inputs, which):
    for n, each in enumerate(inputs):
        each.requires_grad_(n == which)
    hmm.log_likelihood(*inputs, PADDED, lengths=LENGTHS).sum().backward()
    contract.assert_counts(inputs[which].grad, agreement.exact(CASE).counts()[which])


def test_backward_twice_with_another_call_between(inputs):
    scores = hmm.log_likelihood(*inputs, PADDED, lengths=LENGTHS)
    assert_matches_case(scores, inputs)
    hmm.log_likelihood(*inputs, torch.ones_like(PADDED)).sum().backward()
    assert_matches_case(scores, inputs)


def test_accumulating_gradients_in_place_does_not_corrupt_a_retained_graph(inputs):
    total = hmm.log_likelihood(*inputs, PADDED, lengths=LENGTHS).sum()
    for _ in range(3):
        total.backward(retain_graph=True)
    for each, counts in zip(inputs, agreement.exact(CASE).counts(), strict=True):
        contract.assert_counts(each.grad, 3 * counts)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_autograd(inputs, mode):
    with mode():
        scores = hmm.log_likelihood(*inputs, PADDED, lengths=LENGTHS)
    assert not scores.requires_grad
    contract.assert_log_likelihood(scores, agreement.exact(CASE).log_likelihood, CASE.lengths)


def test_inputs_are_not_modified(inputs):
    density = random_density()
    upstream = torch.arange(4.0, dtype=torch.float64)
    given = [*inputs, density, upstream, PADDED, LENGTHS]
    saved = [each.detach().clone() for each in given]
    hmm.log_likelihood(*inputs, PADDED, lengths=LENGTHS).backward(upstream)
    hmm.log_likelihood(*inputs[:2], log_density=density, lengths=LENGTHS).backward(upstream)
    assert all(map(torch.equal, given, saved))


def zeros(*shape, **options):
    return torch.zeros(shape, dtype=torch.float64, **options)


BY_DENSITY = {"log_emission": None, "observations": None}
BAD_ARGUMENTS = {
    "initial_size": ({"log_initial": zeros(3)}, "log_initial"),
    "transition_not_square": ({"log_transition": zeros(2, 3)}, "log_transition"),
    "transition_with_three_axes": ({"log_transition": zeros(4, 2, 2)}, "log_transition"),
    "emission_transposed": ({"log_emission": zeros(3, 2)}, "log_emission"),
    "mixed_devices": ({"log_transition": zeros(2, 2, device="meta")}, "device"),
    "symbol_too_large": ({"lengths": [5, 0, 2, 3]}, r"sequence 2, step 1\b"),
    "symbol_negative": ({"observations": torch.full((4, 5), -2)}, r"sequence 0, step 0\b"),
    "symbol_fractional": ({"observations": zeros(4, 5) + 0.5}, r"sequence 0, step 0\b"),
    "packed_symbol_too_large": (
        {"observations": hmrnn.Sequences([[0], [1, 3]]), "lengths": None},
        r"sequence 1, step 1\b",
    ),
    "lengths_too_long": ({"lengths": [6, 0, 1, 3]}, "lengths"),
    "lengths_too_few": ({"lengths": [5]}, "lengths"),
    "density_states": (BY_DENSITY | {"log_density": zeros(4, 5, 3)}, "log_density"),
    "density_axes": (BY_DENSITY | {"log_density": zeros(5, 2)}, "log_density"),
    "density_too_short": (BY_DENSITY | {"log_density": zeros(4, 4, 2)}, "lengths"),
}
BAD_COMBINATIONS = {
    "no_observations": ({"observations": None}, "observations"),
    "no_emission": ({"log_emission": None}, "log_emission"),
    "neither": (BY_DENSITY, "log_density"),
    "both": ({"log_density": zeros(4, 5, 2)}, "log_density"),
    "integer_parameters": ({"log_initial": torch.zeros(2, dtype=torch.long)}, "log_initial"),
    "not_a_tensor": ({"log_initial": [0.0, 0.0]}, "log_initial"),
}


def call_with(inputs, changes):
    arguments = dict(zip(NAMES, inputs, strict=True), observations=PADDED, lengths=LENGTHS)
    return hmm.log_likelihood(**arguments | changes)


@pytest.mark.parametrize("name", BAD_ARGUMENTS)
def test_bad_arguments(inputs, name):
    changes, message = BAD_ARGUMENTS[name]
    with pytest.raises(ValueError, match=message):
        call_with(inputs, changes)


@pytest.mark.parametrize("name", BAD_COMBINATIONS)
def test_bad_types_and_combinations(inputs, name):
    changes, message = BAD_COMBINATIONS[name]
    with pytest.raises((TypeError, ValueError), match=message):
        call_with(inputs, changes)


def test_lengths_is_keyword_only(inputs):
    with pytest.raises(TypeError):
        hmm.log_likelihood(*inputs, PADDED, LENGTHS)
