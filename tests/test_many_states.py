"""Models with more states than a vector register holds."""

import numpy as np
import pytest

from tests import agreement, cases

LENGTHS = (9, 0, 1, 30, 2, 17)


@pytest.mark.parametrize("kind", cases.KINDS)
@pytest.mark.parametrize("n_states", [11, 20, 37, 70])
def test_counts(n_states, kind):
    case = cases.random_case(kind, n_states, lengths=LENGTHS)
    agreement.check_counts(case, weights=np.arange(1.0, 7))


@pytest.mark.parametrize("kind", cases.KINDS)
@pytest.mark.parametrize("n_states", [11, 37])
def test_counts_in_float32(n_states, kind):
    agreement.check_counts(cases.random_case(kind, n_states, lengths=LENGTHS), np.float32)


@pytest.mark.parametrize("kind", ["mixing", "zeros", "extreme"])
def test_every_call(kind):
    case = cases.random_case(kind, 37, lengths=LENGTHS)
    for check in agreement.CHECKS.values():
        check(case)
    agreement.check_torch_densities(cases.random_densities(kind, 37, lengths=LENGTHS))


@pytest.mark.parametrize("n_states", [11, 37])
def test_lost_state_revives(n_states):
    initial, transition, _ = cases.random_case("left_to_right", n_states, lengths=()).parameters
    emission = [(0.999, 0.001)] + [(0.001, 0.999)] * (n_states - 1)
    agreement.check_counts(cases.case((initial, transition, emission), "0 1", "1x120 0x300"))


def test_best_path_through_states_beyond_one_byte():
    n_states = 300
    step_up = np.roll(np.eye(n_states), 1, axis=1)
    parameters = (np.eye(n_states)[253], step_up, np.full((n_states, 2), 0.5))
    case = cases.case(parameters, "0x6")
    (states,) = agreement.model_of(case).viterbi(case.sequences).path
    np.testing.assert_array_equal(states, np.arange(253, 259))
