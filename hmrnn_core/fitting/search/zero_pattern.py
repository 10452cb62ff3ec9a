"""What the structural zeros say of the states: which go together, and which fits where."""

import numpy as np

from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.results import Array

RANDOM_ORDERS = 6  # that a search for the best order starts from, besides those it is given
MOST_SWAPS = 16

Parts = tuple[Array, Array, Array]  # initial, transition and emission


def find_blocks(allowed: Array) -> Array:
    """A label for each state, shared by those that `allowed` moves link: a mixture's component.

    An absorbing state that several components may end in, as death, does not make them one.
    """
    moves = allowed & ~np.eye(len(allowed), dtype=bool)
    absorbing = ~moves.any(1)
    blocks = _connect(moves & ~absorbing)
    for state in np.flatnonzero(absorbing):
        sources = np.unique(blocks[moves[:, state]])
        if sources.size == 1:
            blocks[state] = sources[0]
    return blocks


def _connect(moves: Array) -> Array:
    """For each state, the first that it is connected to, by moves in either direction."""
    linked = moves | moves.T | np.eye(len(moves), dtype=bool)
    firsts = np.arange(len(moves))
    while True:
        lower = np.where(linked, firsts, len(moves)).min(1)
        if np.array_equal(lower, firsts):
            return firsts
        firsts = lower[lower]


def _swapped(matrices: Array) -> Array:
    """For each r and s, what a matrix's trace gains when columns r and s are swapped."""
    diagonals = np.diagonal(matrices, axis1=-2, axis2=-1)
    change: Array = matrices + matrices.mT - diagonals[..., :, None] - diagonals[..., None, :]
    return change


class _Loss:
    """The expected counts that fall on structural zeros, as it depends on the states' order."""

    def __init__(self, zeros: Parts, counts: Parts) -> None:
        self._forbidden = zeros[1]
        self._transition = counts[1]
        # By place and state: what the initial distribution and the emissions lose.
        self._alone = np.outer(zeros[0], counts[0]) + zeros[2] @ counts[2].T

    def _under(self, orders: Array) -> tuple[Array, Array]:
        """`_alone` and `_transition` with the states in each of `orders`."""
        transition = self._transition[orders[:, :, None], orders[:, None, :]]
        return self._alone.T[orders].mT, transition

    def total(self, orders: Array) -> Array:
        alone, transition = self._under(orders)
        loss: Array = np.trace(alone, axis1=1, axis2=2) + (self._forbidden * transition).sum((1, 2))
        return loss

    def change_by_swap(self, orders: Array) -> Array:
        """For each order and pair of places, what swapping their states adds to the `total`."""
        alone, transition = self._under(orders)
        by_place = alone + self._forbidden.T @ transition + self._forbidden @ transition.mT
        # That has the moves within the pair wrong, which the second term puts right.
        change: Array = _swapped(by_place) + _swapped(self._forbidden) * _swapped(transition)
        return change


class ZeroPattern:
    """The structural zeros of a space."""

    def __init__(self, space: Space) -> None:
        self._zeros = space.parts(1.0 * space.zeros)
        labels = find_blocks(self._zeros[1] == 0)
        self.blocks = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        others = ~np.eye(space.n_states, dtype=bool)
        same_block = others & (labels[:, None] == labels)
        # The states that each can share its work with: those of its block, or all if it is alone.
        self.partners: Array = np.where(same_block.any(1, keepdims=True), same_block, others)
        # Whether two states' zeros differ. Those of a symbol that never occurs make no difference.
        unchanged = np.arange(space.n_states)[None]
        self.differ: Array = _Loss(self._zeros, self._zeros).change_by_swap(unchanged)[0] != 0
        self.orders_states = bool(self.differ.any())

    def best_order(self, counts: Parts, likely: Array, rng: np.random.Generator) -> Array:
        """An order of the states under which few of their expected `counts` fall on zeros.

        That is a quadratic assignment problem. From each of the `likely` orders and some random
        ones, the best swap of two states is made until none helps. A tie goes to the first.
        """
        k = likely.shape[1]
        orders = np.vstack([likely, rng.random((RANDOM_ORDERS, k)).argsort()])
        loss = _Loss(self._zeros, counts)
        rounding = 1e-9 * counts[1].sum()
        for _ in range(MOST_SWAPS):
            changes = loss.change_by_swap(orders).reshape(len(orders), -1)
            helped = np.flatnonzero(changes.min(1) < -rounding)
            if not helped.size:
                break
            r, s = np.divmod(changes[helped].argmin(1), k)
            orders[helped, r], orders[helped, s] = orders[helped, s], orders[helped, r]
        totals = loss.total(orders)
        best: Array = orders[np.argmax(totals <= totals.min() + rounding)]
        return best
