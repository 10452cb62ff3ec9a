"""Starts that vary a maximum, each by a jump that an optimiser would not make."""

from collections.abc import Callable

import numpy as np

from hmrnn_core.fitting.objective.data_summary import DataSummary
from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.fitting.search.zero_pattern import ZeroPattern
from hmrnn_core.results import Array

TINY = 1e-12  # keeps odds and shares above 0
REPEAT = 0.25  # what is left of a choice's odds once it has been tried


class Perturber:
    """Draws variations on one `base` model of two or more states, within the structural zeros."""

    def __init__(
        self,
        base: Array,
        space: Space,
        pattern: ZeroPattern,
        data_summary: DataSummary,
        rng: np.random.Generator,
    ) -> None:
        self.base = base
        self._space = space
        self._pattern = pattern
        self._data_summary = data_summary
        self._rng = rng
        initial, transition, emission = space.parts(base)
        # The share of the steps in each state, if sequences ended at random at their usual length.
        going_on = transition * (1 - 1 / data_summary.usual_length)
        visits = np.linalg.solve(np.eye(space.n_states) - going_on.T, initial).clip(TINY)
        self._visits = visits / visits.sum()
        # The likelihood has most to gain where a state's symbols are least predictable.
        surprise = self._visits[:, None] * emission * -np.log(emission.clip(TINY, 1))
        self._split_odds = surprise.sum(1) + 0.1 * surprise.sum(1).mean() + TINY
        # Even a rare symbol matters: a block needs some state to emit it, and any one may do.
        steps = self._visits[:, None] * emission * data_summary.n_steps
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

    def _random_factors(self, size: int) -> Array:
        """Random factors, which are near 1 for some calls and far from it for others."""
        factors: Array = np.exp(self._rng.normal(size=size) * self._rng.uniform(0.1, 1))
        return factors

    def _hand_over(self, start: Array) -> None:
        """Hand a symbol or two to other states: each way to share them out can be a maximum."""
        emission = self._space.parts(start)[2]
        gifts = [self._pick_anew(self._hand_over_odds)]
        if self._rng.random() < 0.2:
            gifts.append(divmod(self._pick(self._hand_over_odds), self._space.n_symbols))
        for giver, symbol in gifts:
            takers = np.flatnonzero(self._pattern.partners[giver])
            taker = takers[self._next_taker[giver, symbol] % takers.size]
            emission[[giver, taker], symbol] = emission[[taker, giver], symbol]
        self._next_taker[gifts[0]] += 1

    def _merge(self, start: Array, spare: int, kept: int) -> None:
        """Let the state `kept` do the job of `spare` as well."""
        initial, transition, emission = self._space.parts(start)
        share = self._visits[spare] / (self._visits[spare] + self._visits[kept])
        for rows in (transition, emission):
            rows[kept] += share * (rows[spare] - rows[kept])
        for columns in (initial, transition.T):
            columns[kept] += columns[spare]

    def _split(self, start: Array, state: int, spare: int) -> None:
        """Share the job of `state` between it and `spare`."""
        initial, transition, emission = self._space.parts(start)
        stays = transition[state, state]
        for columns in (initial, transition.T):
            columns[state] /= 2
            columns[spare] = columns[state]
        for rows in (transition, emission):
            rows[spare] = rows[state]
        for one, other in ((spare, state), (state, spare)):
            transition[one, one] = stays
            transition[one, other] = min(stays, 1 - stays) * self._rng.exponential() / 2
        factors = self._random_factors(self._space.n_symbols)
        emission[spare] *= factors
        emission[state] /= factors

    def _merge_and_split(self, start: Array) -> None:
        """Often two states do one job, and one does two."""
        spare, kept = self._rng.permutation(self._pick_anew(self._merge_odds))
        self._merge(start, spare, kept)
        odds = self._split_odds.copy()
        odds[spare] = 0
        odds[kept] *= 0.3
        state = self._pick(odds)
        self._split(start, state, spare)
        if self._pattern.orders_states:
            visits = self._visits.copy()
            visits[kept] += visits[spare]
            visits[[spare, state]] = visits[state] / 2
            self._rearrange(start, visits, state, spare)

    def _rearrange(self, start: Array, visits: Array, state: int, spare: int) -> None:
        """Number the states to suit the zeros, now that `spare` has moved to the side of `state`.

        A chain may have to shift along by a place, or two blocks to change places.
        """
        initial, transition, emission = self._space.parts(start)
        counts = (
            initial / self._data_summary.usual_length,
            visits[:, None] * transition,
            visits[:, None] * emission,
        )
        unchanged = np.arange(visits.size)
        others = np.delete(unchanged, spare)
        shifted = np.insert(others, others.searchsorted(state), spare)
        order = self._pattern.best_order(counts, np.array([unchanged, shifted]), self._rng)
        start[:] = self._space.reorder(start, order)

    def _exchange(self, start: Array) -> None:
        """Two states whose places in the pattern differ take each other's emissions."""
        emission = self._space.parts(start)[2]
        one, other = divmod(self._pick(self._pattern.differ), len(emission))
        emission[[one, other]] = emission[[other, one]]

    def _copy_block(self, start: Array, source: Array, target: Array) -> None:
        """Make the block `target` of `start` like the base's `source`, whatever their sizes."""
        odds = self._visits[source] / self._visits[source].sum()
        kept = self._rng.choice(source, min(source.size, target.size), replace=False, p=odds)
        doubled = self._rng.choice(source, target.size - kept.size, p=odds)
        states = np.sort(np.concatenate([kept, doubled]))
        for new, old in zip(self._space.parts(start), self._space.parts(self.base), strict=True):
            new[target] = old[states]
        _, transition, emission = self._space.parts(start)
        within = transition[np.ix_(target, states)]
        twins = (states[:, None] == states) & ~np.eye(states.size, dtype=bool)
        transition[np.ix_(target, target)] = np.where(twins, np.minimum(within, 1 - within), within)
        for state in target:
            emission[state] *= self._random_factors(self._space.n_symbols)

    def _two_blocks(self) -> tuple[Array, Array]:
        blocks = self._pattern.blocks
        one, other = self._rng.choice(len(blocks), 2, replace=False)
        return blocks[one], blocks[other]

    def _split_block(self, start: Array) -> None:
        """Give up one component of a mixture to split another."""
        source, target = self._two_blocks()
        self._copy_block(start, source, target)
        transition = self._space.parts(start)[1]
        for state in target:
            transition[state] *= self._random_factors(self._space.n_states)

    def _swap_blocks(self, start: Array) -> None:
        """Each of two components may be explaining the sequences that the other's size suits."""
        one, other = self._two_blocks()
        self._copy_block(start, one, other)
        self._copy_block(start, other, one)

    def _kinds(self) -> list[Callable[[Array], None]]:
        """Those that suit the zeros, each as often as it should be tried."""
        kinds: list[Callable[[Array], None]] = [self._hand_over, self._merge_and_split]
        if self._pattern.orders_states:
            kinds = [*kinds, self._hand_over, *kinds, self._exchange]
        if len(self._pattern.blocks) > 1:
            kinds = [*kinds, self._split_block, *kinds, self._swap_blocks]
        return kinds

    def perturbed(self, n: int) -> Array:
        """`n` variations, by each kind of perturbation in turn."""
        kinds = self._kinds()
        models = np.tile(self.base, (n, 1))
        for turn, start in enumerate(models, int(self._rng.integers(len(kinds)))):
            kinds[turn % len(kinds)](start)
        k = self._space.n_states
        initial, transition, emission = self._space.parts(models)
        # Entries near 0 would take long to grow again.
        initial += 0.1 / k
        leaving = transition.sum(-1, keepdims=True) - transition.max(-1, keepdims=True)
        transition += (0.1 / k * leaving).clip(1e-9)
        emission += 0.03 * self._data_summary.shares * emission.sum(-1, keepdims=True).clip(1e-3)
        return self._space.confine(models)
