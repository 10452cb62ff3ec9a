"""Logs so large that rounding could swallow what matters beside them."""

import numpy as np
import pytest
import torch
from scipy.special import expit

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from tests.support import agreement, cases, contract, oracles


def sticky_chain(dtype):
    stay = np.where(np.eye(3), 0.999, 0.0005)
    return [torch.tensor(np.log(each).astype(dtype)) for each in (np.full(3, 1 / 3), stay)]


def check_low_step(calls, level, dtype, n_steps):
    """`calls` are the torch functions, on any device."""
    chain = sticky_chain(dtype)
    step = n_steps // 5
    density = torch.tensor(
        0.1 * np.random.default_rng(0).normal(size=(1, n_steps, 3)).astype(dtype)
    )
    density[0, step] = 0
    potentials = [each.numpy().copy() for each in (*chain, density[0])]
    expected = oracles.log_space(*potentials)
    density[0, step] = level
    total = expected.log_likelihood + density[0, step, 0].item()

    density.requires_grad_()
    score = calls.log_likelihood(*chain, log_density=density)
    contract.assert_log_likelihood(score.detach(), [total], n_steps, dtype)
    (gradient,) = torch.autograd.grad(score.sum(), density)
    contract.assert_posterior(gradient[0], expected.smoothed, dtype)
    with torch.no_grad():
        smoothed = calls.smooth(*chain, log_density=density)
        filtered = calls.filter(*chain, log_density=density).filtered
        path = calls.viterbi(*chain, log_density=density).path[0].numpy()
    contract.assert_posterior(smoothed[0], expected.smoothed, dtype)
    contract.assert_posterior(filtered[0], expected.filtered, dtype)
    along = oracles.score_paths(*potentials, path)
    contract.assert_log_likelihood(along, expected.best_log_probability, n_steps)


@pytest.mark.parametrize("level", [-1e9, -1e30, 1e30])
def test_a_step_that_is_low_in_every_state_changes_nothing_else(level, dtype):
    check_low_step(hmm, level, dtype, 5000)


def test_a_step_whose_transitions_are_all_low_leaves_the_best_path_alone():
    initial = torch.tensor([0.0, 0.0]).double()
    moves = torch.zeros(1, 2, 2, 2).double()
    moves[0, 1] = -1e30
    density = torch.tensor([[[-1.0, 0], [-1, 0], [0, -1]]]).double()
    assert hmm.viterbi(initial, moves, log_density=density).path.tolist() == [[1, 1, 0]]


def check_crossed_mask(calls, mask, dtype):
    """One path pays the mask and 3, the other 1 and the mask."""
    given = (0, 0, -np.inf), oracles.log(np.eye(3)), [[(mask, -1, mask), (-3, mask, mask)]]
    initial, moves, density = (torch.tensor(np.array(each, dtype)) for each in given)
    smoothed = calls.smooth(initial, moves, log_density=density)
    contract.assert_posterior(smoothed[0], [[expit(-2), expit(2), 0]] * 2, dtype)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("mask", [-1e4, -1e9, -3.3e12, -1e16, -9e16])
def test_paths_that_all_cross_a_mask_are_told_apart(mask, dtype):
    check_crossed_mask(hmm, mask, dtype)


def test_a_mask_too_deep_to_tell_paths_apart_raises():
    with pytest.raises(ValueError, match="every path"):
        check_crossed_mask(hmm, -1e18, np.float64)


def test_forward_mode_refuses_a_mask_that_is_too_deep():
    moves = torch.eye(2).log().double().expand(1, 2, 2, 2)
    density = torch.tensor([[-1e18, -1], [-3, -1e18], [0, 0]]).double().repeat(2, 1, 1)

    def score(density):
        return hmm.log_likelihood(torch.zeros(2).double(), moves, log_density=density)

    with pytest.raises(ValueError, match="every path"):
        torch.func.jvp(score, (density,), (torch.ones_like(density),))


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("source", ["symbols", "density"])
def test_the_lowest_float_as_a_mask_has_the_gradient_of_minus_infinity(source, dtype):
    """A temperature multiplies the mask's gradient by the mask, so even 1e-307 would show."""

    def by_temperature(mask):
        given = (0, mask), ((-0.1, -2.3), (mask, 0)), ((-0.2, -1, -3), (-2, mask, -0.1))
        temperature = torch.tensor(np.ones((), dtype), requires_grad=True)
        initial, moves, emission = (temperature * torch.tensor(np.array(x, dtype)) for x in given)
        symbols = torch.tensor([[0, 1, 2, 0, 1, 2, 2, 2, 0, 2]])
        if source == "symbols":
            score = hmm.log_likelihood(initial, moves, emission, symbols)
        else:
            score = hmm.log_likelihood(initial, moves, log_density=emission.T[symbols])
        return torch.autograd.grad(score.sum(), temperature)[0]

    contract.assert_counts(by_temperature(np.finfo(dtype).min), by_temperature(-100), dtype)


@pytest.mark.parametrize("call", [hmm.log_likelihood, hmm.viterbi])
def test_a_huge_bonus_on_an_unreachable_state_raises(call):
    initial, moves = (torch.tensor(oracles.log(p).astype(float)) for p in ((1, 0), np.eye(2)))
    density = torch.tensor([[[-0.3, 0], [-0.4, 1e4]]], dtype=torch.float64)
    found = call(initial, moves, log_density=density)
    contract.assert_log_likelihood(getattr(found, "log_probability", found), [-0.7], 2)
    density[0, 1, 1] = 1e30
    with pytest.raises(ValueError, match="positive"):
        call(initial, moves, log_density=density)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("n_steps", range(148, 190, 3))
def test_the_count_of_a_tiny_transition_keeps_its_digits(n_steps):
    """Two moves of 1e-300 lead to the state that fits. Their counts are nearly as small."""
    tiny = 1e-300
    transition = (1, tiny, 0), (0, 1, tiny), (0, 0, 1)
    emission = (0.99, 0.01), (0.99, 0.01), (0.01, 0.99)
    case = cases.case(((1, 0, 0), transition, emission), f"1x{n_steps + 2}")
    expected = agreement.exact(case).counts()[1]
    assert 1e-307 < expected[0, 1] < 1e-200
    found = hmrnn.HMM(*case.parameters).expected_counts(case.sequences).transition
    np.testing.assert_allclose(found, expected, rtol=1e-10)
