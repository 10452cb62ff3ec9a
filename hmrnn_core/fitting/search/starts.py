"""Models to start from."""

import warnings

import numpy as np

from hmrnn_core.data.batch import check_fits
from hmrnn_core.data.values import check_count
from hmrnn_core.fitting.objective.data_summary import DataSummary
from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.fitting.search.perturbation import Perturber
from hmrnn_core.fitting.search.zero_pattern import ZeroPattern
from hmrnn_core.lazy import lazy_property
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import Array

# Each kind finds maxima that the others miss. The first two have states that last.
DRAWN = 0  # emissions from stretches of the data: regimes in a genome, stages of a disease
STICKY = 1  # random emissions
SPREAD = 2  # everything random
RESTLESS = 3  # states that tend to change, as vowels and consonants do
CYCLIC = 4  # states that follow each other in a ring for long, as the places in a codon do
KINDS = np.array([DRAWN, SPREAD, STICKY, CYCLIC, DRAWN, RESTLESS, SPREAD, STICKY, DRAWN, CYCLIC])
WIDEST_WINDOW = 4096
MOST_COMPARED = 64  # windows are compared on so many of the commonest symbols
GOLDEN_RATIO = 0.6180339887498949


def random_model(n_states: int, n_symbols: int, rng: np.random.Generator) -> HMM:
    """A start whose states differ and tend to persist, with no probability near 0."""
    k = check_count(n_states, "n_states", 1)
    c = check_count(n_symbols, "n_symbols", 1)
    check_fits(64 * k * (k + c), f"a model of {k} states and {c} symbols")
    transition = rng.dirichlet(np.full(k, 2.0), k) + np.eye(k)
    return HMM(np.ones(k), transition, rng.dirichlet(np.full(c, 2.0), k), normalize=True)


def warn_of_twins(initial: Array, transition: Array, emission: Array, stacklevel: int) -> None:
    """Warn of two states that can be swapped without changing the model: updates keep them so."""
    first_with: dict[bytes, int] = {}
    for j in range(initial.size):
        i = first_with.setdefault(emission[j].tobytes() + initial[j].tobytes(), j)
        if i == j:
            continue
        swap = np.arange(initial.size)
        swap[[i, j]] = j, i
        if np.array_equal(transition, transition[np.ix_(swap, swap)]):
            warnings.warn(
                f"states {i} and {j} of start are identical and cannot separate; make their "
                "emissions differ, or leave start out",
                stacklevel=stacklevel + 1,
            )
            return


class Starts:
    """Draws models of a space, with every entry that is not a structural zero well above 0."""

    def __init__(self, space: Space, data_summary: DataSummary, rng: np.random.Generator) -> None:
        self._space = space
        self._data_summary = data_summary
        self._rng = rng
        self._shares = data_summary.shares
        self._perturber: Perturber | None = None

    @lazy_property
    def pattern(self) -> ZeroPattern:
        return ZeroPattern(self._space)

    def _noise(self, *shape: int) -> Array:
        return self._rng.standard_exponential(shape) + 0.02

    def _dwells(self, n: int) -> Array:
        """Mean stays, spread evenly in their logs from 2 steps to what the data could show."""
        data_summary = self._data_summary
        longest = max(
            4, min(data_summary.longest, data_summary.n_steps / (4 * self._space.n_states))
        )
        places = (self._rng.random() + GOLDEN_RATIO * np.arange(n)) % 1
        return 2 * (longest / 2) ** places

    def _windows(self, dwells: Array, n_each: int) -> Array:
        """For each stay, the symbols' shares in `n_each` stretches of the data that are as long."""
        widths = np.minimum(dwells, WIDEST_WINDOW).astype(np.int64).repeat(n_each)
        centres = self._rng.integers(self._data_summary.n_steps, size=widths.size)
        counts = self._data_summary.count_windows(centres, widths).reshape(dwells.size, n_each, -1)
        blur = self._shares * self._rng.uniform(0.125, 0.375, counts.shape)
        counts += blur * (counts.sum(-1, keepdims=True) + 1)
        shares: Array = counts / counts.sum(-1, keepdims=True)
        return shares

    def _from_data(self, dwells: Array) -> Array:
        """Emissions from windows. Of two, a state takes that less like the states before it."""
        k = self._space.n_states
        shares = self._windows(dwells, 2 * k)
        chosen = shares[:, :k]
        others = shares[:, k:]
        roots = np.sqrt(shares[..., np.argsort(-self._shares, kind="stable")[:MOST_COMPARED]])
        likeness = np.tril(roots.reshape(-1, 2, k, roots.shape[-1]) @ roots[:, None, :k].mT, -1)
        nearest = likeness.max(-1)
        return np.where((nearest[:, 1] < nearest[:, 0])[..., None], others, chosen)

    def fresh(self, n: int) -> Array:
        """`n` models of the `KINDS` in turn."""
        k = self._space.n_states
        kinds = KINDS[np.arange(n) % KINDS.size]
        diagonal = np.arange(k)
        models = self._noise(n, self._space.size)
        initial, transition, emission = self._space.parts(models)
        initial[:] = 1
        emission *= self._shares
        dwells = self._dwells(n)
        drawn = kinds == DRAWN
        dwells[kinds == CYCLIC] *= 8  # a faint period shows only to a start that keeps in phase
        staying = np.where((kinds <= STICKY) | (kinds == CYCLIC), dwells, 0)[
            :, None
        ] * transition.sum(-1)
        transition[:, diagonal, diagonal] *= np.where(kinds == RESTLESS, 0.1, 1)[:, None]
        # A ring takes in all the states or, half the time, only some. The others are sticky.
        rings = np.where(self._rng.random(n) < 0.5, k, self._rng.integers(min(k, 2), k + 1, n))
        rings = np.where(kinds == CYCLIC, rings, 0)[:, None]
        following = np.where(diagonal < rings, (diagonal + 1) % np.maximum(rings, 1), diagonal)
        transition[np.arange(n)[:, None], diagonal, following] += staying
        emission[drawn] = self._from_data(dwells[drawn])
        return self._space.confine(models)

    def perturbed(self, base: Array, n: int) -> Array:
        """`n` variations on `base`. Calls in a row for the same base favour untried ones."""
        if self._perturber is None or self._perturber.base is not base:
            self._perturber = Perturber(
                base, self._space, self.pattern, self._data_summary, self._rng
            )
        return self._perturber.perturbed(n)
