"""Models with more states than a vector register holds."""

import numpy as np
import pytest

from tests.support import agreement, cases, paths

LENGTHS = (9, 0, 1, 30, 2, 17)


@pytest.fixture(autouse=True)
def ran():
    """Each test fails unless its fast sweeps are across states."""
    with paths.launches() as ran:
        yield ran
    paths.assert_taken("across_states", ran)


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


def banded(n_states, below, above, lengths):
    rng = np.random.default_rng([below, above])
    initial, transition, emission = cases.random_parameters("mixing", n_states, 3, rng)
    transition = np.triu(np.tril(transition, above), -below)
    parameters = initial, transition / transition.sum(1, keepdims=True), emission
    return cases.Case(*parameters, [cases.possible_sequence(parameters, n, rng) for n in lengths])


@pytest.mark.parametrize("band", [(0, 0), (0, 1), (1, 0), (3, 17), (16, 2), (0, 36), (33, 8)])
def test_products_leave_out_only_the_zeros_beyond_a_band(band):
    agreement.check_counts(banded(37, *band, LENGTHS))
    agreement.check_viterbi(banded(37, *band, LENGTHS))
    agreement.check_counts(banded(70, *band, (5,) * 35 + LENGTHS))


def shapes_of(ran):
    return {launch.config.shape for launch in ran if launch.config.semiring == "scaled"}


@pytest.mark.parametrize("n_states", [14, 19, 23, 26])
def test_short_rows_of_many_sequences(n_states, ran):
    for band in ((n_states, n_states), (2, 9)):
        agreement.check_counts(banded(n_states, *band, (5,) * 35 + LENGTHS))
    assert shapes_of(ran) == {paths.shape_for(n_states, "float64", np.inf)}


def test_every_shape_at_its_fewest_and_most_states(dtype, ran):
    for shape, (per_thread, states) in paths.shapes_across_states(dtype.__name__).items():
        ran.clear()
        with paths.forced(MOST_STATES_IN_LANES=0, choose_shape=paths.at_crowding(per_thread)):
            for k in (states[0], states[:32][-1]):
                for band in ((k, k), (2, 9)):
                    agreement.check_counts(banded(k, *band, (2,) * 17 + (9, 0, 1)), dtype)
        assert shapes_of(ran) == {shape}


def test_results_are_written_from_whole_partial_and_empty_vectors():
    agreement.CHECKS["smooth"](banded(26, 26, 26, (5,) * 35 + LENGTHS))


@pytest.mark.parametrize("n_states", [23, 37, 48])
def test_one_sequence_alone(n_states, ran):
    agreement.check_counts(cases.random_case("zeros", n_states, lengths=[40]))
    (shape,) = shapes_of(ran)
    assert shape == paths.shape_for(n_states, "float64", 1)
    assert shape.block_rows == 1


def test_a_crowd_of_sequences_takes_the_lanes_until_the_states_are_too_many(ran):
    most = max(
        k for k in range(1, 20) if paths.shape_for(k, "float64", 500).layout == "across_sequences"
    )
    agreement.check_counts(cases.random_case("zeros", most, lengths=(1, 2, 2) * 200))
    paths.assert_taken("across_sequences", ran)
    ran.clear()
    agreement.check_counts(cases.random_case("zeros", most + 1, lengths=(1, 2, 2) * 200))


@pytest.mark.parametrize("call", ["log_likelihood", "filter"])
@pytest.mark.parametrize("steps", [0, 30, 60, 400])
def test_a_chain_with_many_ways_into_each_state_can_still_lose_some(call, steps):
    """The first 20 states cannot be come back to, and trail until the data turns."""
    transition = np.kron([[0.9, 0.1], [0, 1]], np.full((20, 20), 0.05))
    emission = np.repeat([(0.999, 0.001), (0.001, 0.999)], 20, axis=0)
    case = cases.case((np.full(40, 1 / 40), transition, emission), f"1x{steps} 0x900", "0 1")
    agreement.CHECKS[call](case)
