"""What a search makes of structural zeros, and the starts that it perturbs within them."""

from itertools import permutations

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.fitting.fit import with_defaults
from hmrnn_core.fitting.objective.communicator import SINGLE_PROCESS
from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.fitting.search.zero_pattern import ZeroPattern
from hmrnn_core.fitting.task import Task
from tests.support import fits


def task_for(**options):
    return Task(fits.sample()[0], SINGLE_PROCESS, with_defaults(options))


def pattern_of(allowed):
    """`allowed` has a word for each state, with 1 at the states that it may move to."""
    forbidden = np.array([[digit == "0" for digit in row] for row in allowed.split()])
    return ZeroPattern(Space(len(forbidden), 3, None, {"transition": forbidden}, [], None))


@pytest.mark.parametrize(
    ("allowed", "blocks"),
    [
        ("111 111 111", [[0, 1, 2]]),
        ("110 011 001", [[0, 1, 2]]),
        ("100 010 001", [[0], [1], [2]]),
        ("1010 0101 1010 0101", [[0, 2], [1, 3]]),
        ("1100 0100 0011 0001", [[0, 1], [2, 3]]),
        ("11001 01001 00111 00011 00001", [[0, 1], [2, 3], [4]]),
    ],
)
def test_blocks(allowed, blocks):
    assert sorted(block.tolist() for block in pattern_of(allowed).blocks) == blocks


def test_states_differ_only_where_swapping_them_moves_a_zero():
    assert not pattern_of("011 101 110").orders_states
    assert pattern_of("110 110 001").differ.tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_no_swap_betters_the_order_found_and_few_orders_do(seed):
    rng = np.random.default_rng(seed)
    shapes = {"initial": (5,), "transition": (5, 5), "emission": (5, 3)}
    zeros = {part: rng.random(shape) < 0.5 for part, shape in shapes.items()}
    for mask in zeros.values():
        mask[..., 0] = False
    space = Space(5, 3, None, zeros, [], None)
    counts = rng.exponential(size=space.size)
    found = ZeroPattern(space).best_order(space.parts(counts), np.arange(5)[None], rng)
    orders = np.array(list(permutations(range(5))))
    losses = np.array([space.reorder(counts, order) @ space.zeros for order in orders])
    better = losses < space.reorder(counts, found) @ space.zeros - 1e-9
    assert ((orders[better] != found).sum(1) > 2).all()
    assert better.sum() <= 3


@pytest.mark.parametrize("density", [0, 0.3, 0.9])
@pytest.mark.parametrize("n_states", [2, 3, 6, 20])
@pytest.mark.parametrize("settled", [False, True])
def test_perturbed_starts_are_models_with_the_zeros_and_no_others(settled, n_states, density):
    rng = np.random.default_rng(n_states)
    shapes = {"initial": (n_states,), "transition": (n_states, n_states), "emission": (n_states, 3)}
    draws = {part: rng.random(shape) for part, shape in shapes.items()}
    zeros = {part: (x < density) & (x < x.max(-1, keepdims=True)) for part, x in draws.items()}
    task = task_for(n_states=n_states, zeros=zeros, seed=0)
    space = task.space
    (base,) = task.starts.fresh(1)
    if settled:  # on a corner, with states that are never reached
        corner = [part == part.max(-1, keepdims=True) for part in space.parts(base)]
        base = space.confine(1.0 * fits.flat(corner))
    perturbed = task.starts.perturbed(base, 64)
    assert ((perturbed > 0) == ~space.zeros).all()
    np.testing.assert_allclose(space.row_sums(perturbed), 1)


def test_perturbed_starts_keep_frozen_parts():
    start = hmrnn.HMM([1, 0], [[0.9, 0.1], [0, 1]], fits.TRUTH.emission)
    task = task_for(start=start, frozen="emission", seed=0)
    perturbed = task.starts.perturbed(task.space.first, 32)
    assert (task.space.parts(perturbed)[2] == start.emission).all()
