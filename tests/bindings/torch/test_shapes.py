"""Every shape of parameter, with every call and its derivatives, against autograd in log space."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.engine import plan
from tests.support import cases, contract, embedding, paths
from tests.support.embedding import SHAPES, check, problem

CALLS = ("log_likelihood", "filter", "smooth")
HARD = {**cases.HARD, **cases.HARD_DENSITIES}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("emissions", ["density", "table", "own_table"])
@pytest.mark.parametrize("shape", SHAPES)
def test_against_the_oracle(shape, emissions, name):
    for seed in range(2):
        check(problem(shape, emissions, seed=seed), name, second=name == "log_likelihood")


@pytest.mark.parametrize("name", CALLS)
def test_float32(name):
    given = problem("by_both", lengths=(300, 7, 0, 290))
    check(given, name, np.float32, second=name == "log_likelihood")


@pytest.mark.parametrize(
    ("shape", "name"),
    [*(("by_sequence", name) for name in CALLS), ("by_step", CALLS[0]), ("by_both", CALLS[0])],
)
def test_many_states(shape, name):
    check(problem(shape, k=11), name, second=shape == "by_sequence" and name == CALLS[0])


@pytest.mark.parametrize("shape", ["by_sequence", "by_both"])
@pytest.mark.parametrize("name", CALLS)
def test_more_steps_than_a_window(shape, name, monkeypatch):
    monkeypatch.setattr(plan, "WINDOW_STEPS", (5, 5))
    with paths.forced(), paths.launches() as ran:
        check(problem(shape, lengths=(23, 5, 11, 20, 21)), name, second=name == "log_likelihood")
    assert {launch.args.window for launch in ran} == {5}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("case", HARD)
def test_hard_cases(case, name):
    check(embedding.of_case(HARD[case]), name, second=name == "log_likelihood")


@pytest.mark.parametrize("sequences", [1, 14], ids=["by_step", "by_both"])
def test_a_state_is_lost_under_per_step_transitions(sequences):
    given = embedding.by_both(embedding.of_case(cases.HARD["lost_among_healthy"]))
    check(replace(given, transition=given.transition[:sequences]), "log_likelihood")


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("shape", SHAPES)
def test_gradcheck(shape, name):
    given = problem(shape, "own_table" if shape == "by_sequence" else "table", lengths=(4, 0, 2))

    def function(*inputs):
        return given.outputs(name, *inputs)

    assert torch.autograd.gradcheck(function, given.leaves(), check_forward_ad=True)
    if name == "log_likelihood":
        assert torch.autograd.gradgradcheck(function, given.leaves(), check_fwd_over_rev=True)


@pytest.mark.parametrize(("shape", "k"), [*((shape, 2) for shape in SHAPES), ("by_both", 11)])
def test_viterbi_finds_the_best_of_all_paths(shape, k):
    given = problem(shape, k=k, lengths=(3, 0, 1, 2) * 3)
    path, scores = given.call(hmm.viterbi, *given.leaves())
    initial = given.initial.expand(12, k)
    moves = given.transition.expand(12, 2, k, k)
    for n, length in enumerate(given.lengths):
        totals = (initial[n] + given.emitted[n, 0]) if length else torch.zeros(())
        for t in range(1, length):
            totals = totals[..., None] + moves[n, t - 1] + given.emitted[n, t]
        contract.assert_log_likelihood(scores[n].item(), totals.max().item(), length)
        assert totals[tuple(path[n, :length])] == totals.max()
        assert (path[n, length:] == -1).all()


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("shape", ["shared", "by_step", "by_both"])
def test_an_impossible_sequence_disturbs_no_other(shape, name):
    whole = problem(shape, lengths=(5, 4, 5))
    whole.emitted[1, 2] = -torch.inf
    results = []
    for given in (whole, replace(whole, lengths=(5, 0, 5))):
        inputs = given.leaves()
        outputs = given.outputs(name, *inputs)
        cotangents = embedding.random_like(outputs)
        for cotangent in cotangents:
            cotangent[1] = torch.inf if given is whole else 0
        results.append((outputs, torch.autograd.grad(outputs, inputs, cotangents)))
    for output, without in zip(results[0][0], results[1][0], strict=True):
        assert (output[1].isnan() if output.ndim > 1 else output[1].isneginf()).all()
        assert torch.equal(output[::2], without[::2])
    embedding.assert_derivatives(results[0][1], results[1][1])


def test_viterbi_of_an_impossible_sequence():
    given = problem("shared", lengths=(3, 3))
    given.emitted[0, 1] = -torch.inf
    path, scores = given.call(hmm.viterbi, *given.leaves())
    assert path[0].tolist() == [-1] * 3
    assert scores.isneginf().tolist() == [True, False]


@pytest.mark.parametrize("name", CALLS)
def test_padding_is_never_read(name):
    given = problem("by_both")
    for n, length in enumerate(given.lengths):
        given.emitted[n, length:] = given.transition[n, max(length - 1, 0) :] = torch.nan
    check(given, name, second=name == "log_likelihood")


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("lengths", [(1, 1, 0), (2, 2)], ids=["one_step", "two_steps"])
def test_too_short_for_transitions_to_vary(lengths, name):
    check(problem("by_both", lengths=lengths), name)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("size", [(0, 3), (3, 0)])
def test_nothing_to_sweep(size, name):
    given = embedding.Problem(
        torch.zeros(size[0], 2), torch.zeros(2, 2), torch.zeros(*size, 2), None
    )
    inputs = given.leaves()
    outputs = given.outputs(name, *inputs)
    assert len(outputs[0]) == size[0]
    gradients = torch.autograd.grad(sum(output.sum() for output in outputs), inputs)
    assert not any(each.any() for each in (*outputs, *gradients))


def test_results_match_the_numpy_interface_and_are_lists_for_a_list():
    case = cases.with_masks(cases.random_case("zeros"))
    model = hmrnn.HMM(*case.parameters)
    logs = [torch.tensor(p).log() for p in case.parameters]
    masks = hmrnn.Sequences.from_masks(cases.pad(case.sequences, False), case.lengths)
    contract.assert_posterior(hmm.smooth(*logs, masks), model.smooth(masks))
    listed = cases.random_case("zeros").sequences
    for ours, theirs in [
        (hmm.smooth(*logs, listed), model.smooth(listed)),
        (hmm.filter(*logs, listed).predicted, model.filter(listed).predicted),
    ]:
        assert isinstance(ours, list)
        contract.assert_posterior(torch.cat(ours), np.concatenate(theirs))


@pytest.mark.parametrize(
    ("shapes", "name"),
    [
        (((3, 2), (2, 2)), "log_initial"),
        (((2,), (4, 2, 2)), "ambiguous"),
        (((2,), (4, 5, 2, 2)), "log_transition"),
        (((2,), (2, 4, 2, 2)), "log_transition"),
    ],
)
def test_wrong_shapes_are_named(shapes, name):
    with pytest.raises(ValueError, match=name):
        hmm.smooth(*map(torch.zeros, shapes), log_density=torch.zeros(4, 5, 2))


def test_every_path_crossing_a_finite_mask():
    def gradient(mask):
        moves = torch.tensor([[0, mask], [mask, 0]], dtype=torch.float64, requires_grad=True)
        density = torch.zeros(1, 300, 2, dtype=torch.float64)
        density[0, :, 0] = 1
        density[0, 0, 1] = density[0, -1, 0] = -torch.inf
        scores = hmm.log_likelihood(moves.new_zeros(2), moves, log_density=density)
        return torch.autograd.grad(scores, moves)[0]

    contract.assert_counts(gradient(-1e16), gradient(-100.0))
    with pytest.raises(ValueError, match="mask with -inf"):
        gradient(-1e30)


def test_float32_offsets_that_cancel():
    density = torch.randn(1, 200, 2, generator=torch.Generator().manual_seed(0)) - 10_001.1
    density[0, 0] += 10_000
    given = embedding.Problem(torch.zeros(2), torch.full((2, 2), 10_000.0), density, (200,))
    check(given, "log_likelihood", np.float32)


def test_the_gradient_by_a_tiny_probability_is_not_that_of_a_floor():
    emission = torch.tensor([[1.0, 1e-200], [0.5, 0.5]], dtype=torch.float64, requires_grad=True)
    half = torch.full((2, 2), 0.5, dtype=torch.float64).log()
    hmm.log_likelihood(half[0], half, hmm.safe_log(emission), [[1]]).backward()
    contract.assert_counts(emission.grad, [[0, 2], [0, 2]])


@pytest.mark.parametrize("name", CALLS)
def test_an_overflowed_cotangent_reaches_the_gradient(name):
    given = problem("shared", lengths=(4, 3))
    inputs = given.leaves()
    output = given.outputs(name, *inputs)[-1]
    gradients = torch.autograd.grad(output, inputs, torch.full_like(output, torch.inf))
    assert not any(each.isfinite().all() for each in gradients)
