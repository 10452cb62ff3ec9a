"""The models that a fit may choose from, each as one flat vector: initial, transition, emission."""

from collections.abc import Iterable, Sequence

import numpy as np

from hmrnn_core.fitting.options import (
    PARTS,
    Pseudocounts,
    Zeros,
    counts_by_symbol,
    read_pseudocounts,
    read_zeros,
)
from hmrnn_core.kernels.optimize.runs import FREE, PRIOR
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array


def flatten(parts: Iterable[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float64)


class Space:
    """Their sizes, structural zeros and frozen parts, and the prior on them.

    `start` is the three parts of a model, or None.
    """

    def __init__(
        self,
        k: int,
        n_symbols: int,
        start: Sequence[Array] | None,
        zeros: Zeros,
        frozen: list[str],
        pseudocounts: Pseudocounts,
    ) -> None:
        self.n_states = k
        self.n_symbols = n_symbols
        self.size = k * (1 + k + n_symbols)
        self.row_sizes = np.array([k] * (1 + k) + [n_symbols] * k)
        self.row_starts = self.row_sizes.cumsum() - self.row_sizes
        self.start = None if start is None else flatten(start)
        self.zeros = np.zeros(self.size, bool) if self.start is None else self.start == 0
        read_zeros(zeros, self.named(self.zeros))
        self.terms = np.zeros((2, self.size))  # see kernels/optimize/runs.py
        self.prior = self.terms[PRIOR]
        self.free = self.terms[FREE]
        self.free[:] = ~self.zeros
        self.frozen = frozen
        if self.frozen:
            self._freeze()
        if pseudocounts is not None:
            read_pseudocounts(pseudocounts, self.named(self.prior))
            self.prior *= self.free
        self._prior_is_by_symbol = counts_by_symbol(pseudocounts)

    def _freeze(self) -> None:
        if self.start is None:
            raise ValueError("frozen parts keep the values that they start with; give start")
        for part in self.frozen:
            self.named(self.free)[part][...] = 0
            if self.named(self.start * self.zeros)[part].any():
                raise ValueError(f"{part} is frozen, but zeros would change it; put them in start")
        self._fixed = self.free == 0
        self._fixed_values = (self.start * ~self.zeros)[self._fixed]

    def rule_out(self, unseen: Array) -> None:
        """Make structural zeros of symbols that are only gaps in the data's numbering.

        A pseudo-count of its own makes a symbol more than a gap; one number for all does not.
        """
        zeros, free, prior = (self.parts(flat)[2] for flat in (self.zeros, self.free, self.prior))
        gaps = unseen & ((prior == 0) | (not self._prior_is_by_symbol))
        gaps &= ~(gaps | zeros).all(1, keepdims=True)
        zeros[gaps] = True
        free[gaps] = prior[gaps] = 0

    def parts(self, flat: Array) -> tuple[Array, Array, Array]:
        """Views of the three parts, along the last axis."""
        k = self.n_states
        lead = flat.shape[:-1]
        transition = flat[..., k : k + k * k].reshape(*lead, k, k)
        emission = flat[..., k + k * k :].reshape(*lead, k, self.n_symbols)
        return flat[..., :k], transition, emission

    def named(self, flat: Array) -> dict[str, Array]:
        return dict(zip(PARTS, self.parts(flat), strict=True))

    def row_sums(self, flat: Array) -> Array:
        """For each entry, the sum of its distribution."""
        return np.add.reduceat(flat, self.row_starts, axis=-1).repeat(self.row_sizes, axis=-1)

    def confine(self, weights: Array) -> Array:
        """The models in proportion to `weights`, apart from structural zeros and frozen parts.

        A row that sums to 1 but for rounding is left as it is.
        """
        models = weights * ~self.zeros
        for part in self.parts(models):
            sums = part.sum(-1, keepdims=True)
            part /= np.where(abs(sums - 1) < 1e-14, 1, sums)
        if self.frozen:
            models[..., self._fixed] = self._fixed_values
        return models

    @lazy_property
    def first(self) -> Array:
        """The start, confined."""
        assert self.start is not None
        return self.confine(self.start)

    def count_work(self, n_steps: int) -> int:
        """That of a pass and its update, in the units of engine/cpu/strategy.py."""
        return n_steps * (self.n_states + 2) ** 2 + 100 * self.size

    def count_free(self) -> int:
        """Parameters that the fit estimates: in each row that it may change, all but one."""
        return int(np.maximum(np.add.reduceat(self.free, self.row_starts) - 1, 0).sum())

    def estimates_transitions(self) -> bool:
        """Whether any state has a choice of moves that the fit may change."""
        return bool((self.parts(self.free)[1].sum(1) > 1).any())

    def is_symmetric(self) -> bool:
        """Whether nothing tells one state from another, so that their order is arbitrary."""
        if self.start is not None:
            return False
        if not (self.zeros.any() or self.prior.any()):
            return True
        k = self.n_states
        # These two make every order.
        swap = np.r_[1, 0, 2:k][:k] % k
        turn = np.roll(np.arange(k), 1)
        return all(
            np.array_equal(self.reorder(term, order), term)
            for term in self.terms
            for order in (swap, turn)
        )

    def reorder(self, flat: Array, order: Array) -> Array:
        initial, transition, emission = self.parts(flat)
        return flatten((initial[order], transition[order][:, order], emission[order]))
