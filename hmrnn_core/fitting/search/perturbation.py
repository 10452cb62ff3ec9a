"""Starts that vary a maximum, each by a leap that climbing cannot make."""

from collections.abc import Callable

import numpy as np

from hmrnn_core.fitting.objective.data_summary import Census
from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.fitting.search.zero_pattern import Pattern
from hmrnn_core.results import Array

TINY = 1e-12  # keeps odds and shares above 0
REPEAT = 0.25  # what is left of a choice's odds once it has been tried


class Breeder:
    """Draws variations on one `parent` of two or more states, within the structural zeros."""

    def __init__(
        self,
        parent: Array,
        space: Space,
        pattern: Pattern,
        census: Census,
        rng: np.random.Generator,
    ) -> None:
        self.parent = parent
        self._space = space
        self._pattern = pattern
        self._census = census
        self._rng = rng
        initial, transition, emission = space.parts(parent)
        # The share of the steps in each state, if sequences ended at random at their usual length.
        going_on = transition * (1 - 1 / census.usual_length)
        visits = np.linalg.solve(np.eye(space.n_states) - going_on.T, initial).clip(TINY)
        self._visits = visits / visits.sum()
        # The likelihood has most to gain where a state's symbols are least predictable.
        surprise = self._visits[:, None] * emission * -np.log(emission.clip(TINY, 1))
        self._split_odds = surprise.sum(1) + 0.1 * surprise.sum(1).mean() + TINY
        # Even a rare symbol matters: a block needs some state to emit it, and any one may do.
        steps = self._visits[:, None] * emission * census.n_steps
        self._hand_over_odds = (steps > 0.1) * steps**0.25 * np.sqrt(1 - emission.clip(0, 1)) + TINY
        self._next_taker = rng.integers(space.n_states, size=emission.shape)
        # It has least to lose by merging states that are rare or alike.
        unlike = (1 - np.sqrt(emission) @ np.sqrt(emission).T).clip(0)
        loss = unlike / np.add.outer(1 / self._visits, 1 / self._visits)
        self._merge_odds = np.tril(pattern.partners | pattern.partners.T) / (
            loss + loss.mean() + TINY
        )

    def _pick(self, odds: Array) -> int:
        """A flat index of `odds`."""
        totals = odds.cumsum()
        return int(totals.searchsorted(self._rng.random() * totals[-1], side="right"))

    def _pick_anew(self, odds: Array) -> tuple[int, int]:
        """A row and a column of `odds`, which are changed to favour the others next time."""
        row, column = divmod(self._pick(odds), odds.shape[1])
        odds[row, column] *= REPEAT
        odds /= odds.max()
        return row, column

    def _jolt(self, size: int) -> Array:
        """Random factors, which are near 1 for some calls and far from it for others."""
        factors: Array = np.exp(self._rng.normal(size=size) * self._rng.uniform(0.1, 1))
        return factors

    def _hand_over(self, child: Array) -> None:
        """Hand a symbol or two to other states: each way to share them out can be a maximum."""
        emission = self._space.parts(child)[2]
        moves = [self._pick_anew(self._hand_over_odds)]
        if self._rng.random() < 0.2:
            moves.append(divmod(self._pick(self._hand_over_odds), self._space.n_symbols))
        for giver, symbol in moves:
            takers = np.flatnonzero(self._pattern.partners[giver])
            taker = takers[self._next_taker[giver, symbol] % takers.size]
            emission[[giver, taker], symbol] = emission[[taker, giver], symbol]
        self._next_taker[moves[0]] += 1

    def _merge(self, child: Array, spare: int, kept: int) -> None:
        """Let the state `kept` do the job of `spare` as well."""
        initial, transition, emission = self._space.parts(child)
        share = self._visits[spare] / (self._visits[spare] + self._visits[kept])
        for rows in (transition, emission):
            rows[kept] += share * (rows[spare] - rows[kept])
        for columns in (initial, transition.T):
            columns[kept] += columns[spare]

    def _split(self, child: Array, state: int, spare: int) -> None:
        """Share the job of `state` between it and `spare`."""
        initial, transition, emission = self._space.parts(child)
        stays = transition[state, state]
        for columns in (initial, transition.T):
            columns[state] /= 2
            columns[spare] = columns[state]
        for rows in (transition, emission):
            rows[spare] = rows[state]
        for one, other in ((spare, state), (state, spare)):
            transition[one, one] = stays
            transition[one, other] = min(stays, 1 - stays) * self._rng.exponential() / 2
        jolt = self._jolt(self._space.n_symbols)
        emission[spare] *= jolt
        emission[state] /= jolt

    def _merge_and_split(self, child: Array) -> None:
        """Often two states do one job, and one does two."""
        spare, kept = self._rng.permutation(self._pick_anew(self._merge_odds))
        self._merge(child, spare, kept)
        odds = self._split_odds.copy()
        odds[spare] = 0
        odds[kept] *= 0.3
        state = self._pick(odds)
        self._split(child, state, spare)
        if self._pattern.orders_states:
            visits = self._visits.copy()
            visits[kept] += visits[spare]
            visits[[spare, state]] = visits[state] / 2
            self._rearrange(child, visits, state, spare)

    def _rearrange(self, child: Array, visits: Array, state: int, spare: int) -> None:
        """Number the states to suit the zeros, now that `spare` has moved to the side of `state`.

        A chain may have to shift along by a place, or two blocks to change places.
        """
        initial, transition, emission = self._space.parts(child)
        counts = (
            initial / self._census.usual_length,
            visits[:, None] * transition,
            visits[:, None] * emission,
        )
        unchanged = np.arange(visits.size)
        others = np.delete(unchanged, spare)
        shifted = np.insert(others, others.searchsorted(state), spare)
        order = self._pattern.best_order(counts, np.array([unchanged, shifted]), self._rng)
        child[:] = self._space.reorder(child, order)

    def _exchange(self, child: Array) -> None:
        """Two states whose places in the pattern differ take each other's emissions."""
        emission = self._space.parts(child)[2]
        one, other = divmod(self._pick(self._pattern.differ), len(emission))
        emission[[one, other]] = emission[[other, one]]

    def _copy_block(self, child: Array, source: Array, target: Array) -> None:
        """Make the child's block `target` like the parent's `source`, whatever their sizes."""
        odds = self._visits[source] / self._visits[source].sum()
        kept = self._rng.choice(source, min(source.size, target.size), replace=False, p=odds)
        doubled = self._rng.choice(source, target.size - kept.size, p=odds)
        states = np.sort(np.concatenate([kept, doubled]))
        for new, old in zip(self._space.parts(child), self._space.parts(self.parent), strict=True):
            new[target] = old[states]
        _, transition, emission = self._space.parts(child)
        moves = transition[np.ix_(target, states)]
        twins = (states[:, None] == states) & ~np.eye(states.size, dtype=bool)
        transition[np.ix_(target, target)] = np.where(twins, np.minimum(moves, 1 - moves), moves)
        for state in target:
            emission[state] *= self._jolt(self._space.n_symbols)

    def _two_blocks(self) -> tuple[Array, Array]:
        blocks = self._pattern.blocks
        one, other = self._rng.choice(len(blocks), 2, replace=False)
        return blocks[one], blocks[other]

    def _split_block(self, child: Array) -> None:
        """Give up one component of a mixture to split another."""
        source, target = self._two_blocks()
        self._copy_block(child, source, target)
        transition = self._space.parts(child)[1]
        for state in target:
            transition[state] *= self._jolt(self._space.n_states)

    def _swap_blocks(self, child: Array) -> None:
        """Each of two components may be explaining the sequences that the other's size suits."""
        one, other = self._two_blocks()
        self._copy_block(child, one, other)
        self._copy_block(child, other, one)

    def _leaps(self) -> list[Callable[[Array], None]]:
        """Those that suit the zeros, each as often as it should be tried."""
        leaps: list[Callable[[Array], None]] = [self._hand_over, self._merge_and_split]
        if self._pattern.orders_states:
            leaps = [*leaps, self._hand_over, *leaps, self._exchange]
        if len(self._pattern.blocks) > 1:
            leaps = [*leaps, self._split_block, *leaps, self._swap_blocks]
        return leaps

    def offspring(self, n: int) -> Array:
        """`n` variations, by each kind of leap in turn."""
        leaps = self._leaps()
        models = np.tile(self.parent, (n, 1))
        for turn, child in enumerate(models, int(self._rng.integers(len(leaps)))):
            leaps[turn % len(leaps)](child)
        k = self._space.n_states
        initial, transition, emission = self._space.parts(models)
        # Entries near 0 would take long to grow again.
        initial += 0.1 / k
        leaving = transition.sum(-1, keepdims=True) - transition.max(-1, keepdims=True)
        transition += (0.1 / k * leaving).clip(1e-9)
        emission += 0.03 * self._census.shares * emission.sum(-1, keepdims=True).clip(1e-3)
        return self._space.confine(models)
