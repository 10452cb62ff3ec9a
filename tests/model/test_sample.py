"""`HMM.sample`: shapes, seeds and the distribution drawn from."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.support import cases


@pytest.fixture
def model():
    return hmrnn.HMM(*cases.SMALL)


@pytest.mark.parametrize(("n_steps", "n_sequences"), [(5, 1), (5, 3), (1, 2), (0, 2)])
def test_one_length_gives_integer_arrays(model, n_steps, n_sequences):
    sample = model.sample(n_steps, n_sequences=n_sequences, seed=0)
    for array in (sample.observations, sample.states):
        assert array.shape == (n_sequences, n_steps)
        assert np.issubdtype(array.dtype, np.integer)


def test_a_list_of_lengths_gives_lists(model):
    sample = model.sample([3, 0, 1, 7], seed=0)
    for rows in (sample.observations, sample.states):
        assert isinstance(rows, list)
        assert [len(row) for row in rows] == [3, 0, 1, 7]


def test_seed_decides_the_sample(model):
    first, again, other = (model.sample(200, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.observations, again.observations)
    np.testing.assert_array_equal(first.states, again.states)
    assert (first.observations != other.observations).any()
    assert (model.sample(200).states != model.sample(200).states).any()


@pytest.mark.parametrize("kind", ["mixing", "zeros", "left_to_right"])
def test_frequencies_match_the_parameters(kind):
    """Within five standard errors, which leaves no room at all where a probability is 0 or 1."""
    case = cases.random_case(kind, 3, 4, lengths=())
    sample = hmrnn.HMM(*case.parameters).sample(10, n_sequences=20_000, seed=0)
    states = sample.states
    events = [(states[:, 0],), (states[:, :-1], states[:, 1:]), (states, sample.observations)]
    for probabilities, index in zip(case.parameters, events, strict=True):
        counts = np.zeros(probabilities.shape)
        np.add.at(counts, index, 1)
        expected = counts.sum(-1, keepdims=True) * probabilities
        assert (np.abs(counts - expected) <= 5 * np.sqrt(expected * (1 - probabilities))).all()


def test_rows_just_short_of_one_never_give_a_forbidden_draw():
    row = (0.5, 0.5 - 9e-7, 0)
    sample = hmrnn.HMM(row, [row] * 3, [row] * 3).sample(5_000_000, seed=0)
    assert sample.states.max() == sample.observations.max() == 1


@pytest.mark.parametrize(
    ("name", "value"), [("n_steps", -1), ("n_steps", [2, -1]), ("n_sequences", -1)]
)
def test_negative_sizes(model, name, value):
    with pytest.raises(ValueError, match=name):
        model.sample(**{"n_steps": 3} | {name: value})
