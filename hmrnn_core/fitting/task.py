"""A fit's arguments, checked and made ready. `fit.py` says what they mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hmrnn_core.alphabet import Alphabet
from hmrnn_core.batch import check_fits
from hmrnn_core.columns import _sorted
from hmrnn_core.distributions import without_underflow
from hmrnn_core.fitting.census import Census
from hmrnn_core.fitting.options import check_tolerance
from hmrnn_core.fitting.preparation import with_known_states
from hmrnn_core.fitting.problem import Problem
from hmrnn_core.fitting.race import SAME_VALUE, Race, count_vectors
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.space import Space, flatten
from hmrnn_core.fitting.starts import Starts
from hmrnn_core.fitting.team import Team
from hmrnn_core.kernels.fitting.runs import RULES
from hmrnn_core.model import HMM
from hmrnn_core.observations import Labels, check_count
from hmrnn_core.results import Array
from hmrnn_core.sequences import as_sequences

# Baum-Welch's updates before the first quasi-Newton step. Far from a maximum they gain more.
PLAIN_UPDATES = {"auto": 2, "gradient": 0, "baum-welch": 0}
DEFAULT_TOL = 1e-6
MEMORY_BYTES = 2**29  # what a wave of runs aims to stay within


def _read_sizes(n_states: Any, n_symbols: Any, start: Any) -> tuple[int, int | None]:
    if start is None:
        if n_states is None:
            raise ValueError("give n_states, or a model as start")
        asked = None if n_symbols is None else check_count(n_symbols, "n_symbols", 1)
        return check_count(n_states, "n_states", 1), asked
    if not isinstance(start, HMM):
        raise TypeError(f"start is a {type(start).__name__}; give an HMM")
    for name, asked in (("n_states", n_states), ("n_symbols", n_symbols)):
        if asked not in (None, getattr(start, name)):
            raise ValueError(
                f"{name} is {asked}, but start has {getattr(start, name)}; leave it out"
            )
    return start.n_states, start.n_symbols


def _unite(shares: Sequence[Labels | None], sizes: Sequence[int], n_symbols: Any) -> Labels | None:
    """The labels of all of a team's shares of the data, which have `sizes` symbols."""
    named = [labels for labels in shares if labels]
    if not named:
        return None
    for rank, (labels, size) in enumerate(zip(shares, sizes, strict=True)):
        if size and not labels:
            raise ValueError(
                f"the data has labels on rank {shares.index(named[0])}, but plain numbers on rank "
                f"{rank}; give the values one type on all ranks"
            )
    united, everything = max(named, key=len), set().union(*named)
    if len(everything) > len(united):
        united = tuple(_sorted(everything))
    if n_symbols not in (None, len(united)):
        raise ValueError(
            f"n_symbols is {n_symbols}, but the data has {len(united)} labels; leave it out, and "
            "make a symbol that was never seen one of the column's categories"
        )
    return united


class Task:
    def __init__(
        self,
        data: Any,
        team: Team,
        *,
        n_states: Any = None,
        n_symbols: Any = None,
        start: Any = None,
        restarts: Any = None,
        zeros: Any = None,
        frozen: Any = (),
        pseudocounts: Any = None,
        known_states: Any = None,
        max_iter: Any = 10_000,
        tol: Any = None,
        relative_tol: Any = None,
        parameter_tol: Any = None,
        seed: Any = None,
        lengths: Any = None,
        device: Any = "cpu",
    ) -> None:
        with team.together():
            k, n_symbols = _read_sizes(n_states, n_symbols, start)
            self.restarts = None if restarts is None else check_count(restarts, "restarts", 1)
            self._max_iter = min(check_count(max_iter, "max_iter", 0), 2**62)
            given = {"tol": tol, "relative_tol": relative_tol, "parameter_tol": parameter_tol}
            self._tols = [check_tolerance(value, name) for name, value in given.items()]
            data = as_sequences(data, lengths) if start is None else start._read(data, lengths)
            rng = np.random.default_rng(seed)
        self.start: HMM | None = start
        labels, sizes, known = zip(
            *team.gather((data.labels, data.n_symbols, known_states is not None)), strict=True
        )
        self._reorders = not any(known)
        with team.together():
            self._labels = start.labels if start else _unite(labels, sizes, n_symbols)
            n_symbols = n_symbols or (len(self._labels) if self._labels else max(1, *sizes))
            if self._labels and not start:
                data = Alphabet(self._labels, n_symbols).read(data, None)
            size = k * (1 + k + n_symbols)
            check_fits(256 * size, f"a fit of {k} states and {n_symbols} symbols")
            data._check_symbols(n_symbols)
            self.space = Space(k, n_symbols, start, zeros, frozen, pseudocounts)
            swept = data
            if known_states is not None:
                swept = with_known_states(data, known_states, k, n_symbols)
            self.problem = Problem(self.space, swept, device, team)
        team.agree(self._settings() | {"a tolerance": [x is None for x in given.values()]})
        self.census = Census(data, n_symbols, team)
        informed = start is not None or any(known)
        if not (self.census.n_observations or (informed and self.census.n_steps)):
            raise ValueError(
                "there is nothing to fit: every sequence is empty, missing or of weight 0"
            )
        if tol is None and relative_tol is None and parameter_tol is None:
            self._tols[0] = DEFAULT_TOL * self.census.unit
        self.starts = Starts(self.space, self.census, rng)

    def _settings(self) -> dict[str, Any]:
        """What the members of a team must have in common."""
        space = self.space
        return {
            "n_states or n_symbols": (space.n_states, space.n_symbols),
            "start": space.start,
            "start's labels or dtype": (self._labels, self.start and self.start.dtype),
            "zeros, frozen or pseudocounts": space.terms,
            "restarts": self.restarts,
            "max_iter or a tolerance": (self._max_iter, *self._tols),
        }

    def race(self, method: str) -> Race:
        if method not in PLAIN_UPDATES:
            raise ValueError(f"method is {method!r}; use one of {tuple(PLAIN_UPDATES)}")
        space = self.space
        sizes = space.n_states, space.n_symbols, PLAIN_UPDATES[method], self._max_iter
        return Race(
            self.problem, method, np.array([(*sizes, *self._tols, space.prior.any())], RULES)
        )

    def warm_up(self, method: str, starts: Array, n_vectors: int) -> None:
        """Compile and plan what a race from `starts` will use, as they thin out to one."""
        for some in (starts, starts[:1]):
            race = self.race(method)
            race.rules["max_iter"] = 0
            race.run(some, n_vectors, lambda _: None)

    def room(self, method: str, n_runs: int) -> tuple[int, int]:
        """How many of `n_runs` fit in one wave, and how many vectors each of them then keeps."""
        size = self.space.size
        n_vectors = MEMORY_BYTES // (8 * size)
        n_runs = max(min(n_runs, n_vectors // (4 + count_vectors(method, size, 0))), 1)
        return n_runs, count_vectors(method, size, n_vectors // n_runs)

    def first_starts(self, n: int) -> Array:
        """`n` models, of which the first is the start if one was given."""
        if self.space.start is None:
            return self.starts.fresh(n)
        given = self.space.confine(self.space.start)[None]
        return np.vstack([given, self.starts.fresh(n - 1)]) if n > 1 else given

    def _in_order(self, model: Array) -> Array:
        """The states by their mean symbol, then its spread, then how long they last."""
        _, transition, emission = self.space.parts(model)
        symbols = np.arange(self.space.n_symbols)
        keys = np.array([transition.diagonal(), emission @ symbols**2, emission @ symbols])
        return self.space.reorder(model, np.lexsort(keys.round(3)))

    def conclude(self, race: Race) -> Fit | None:
        """The best fit that the race has found so far."""
        if (best := race.best()) is None:
            return None
        space, found, dtype = self.space, best.model, self.start.dtype if self.start else np.float64
        if self._reorders and space.is_symmetric():
            found = self._in_order(found)
        if space.start is not None:  # a row that never changed is not even normalised
            changed = space.row_sums(1.0 * (found != space.confine(space.start)))
            found = np.where(
                changed + space.row_sums(space.start * space.zeros), found, space.start
            )
        if dtype != np.float64:
            found = without_underflow(found, dtype)
        model = HMM(*space.parts(found), dtype=dtype, labels=self._labels)
        if dtype != np.float64:
            best.history[-1] = self.problem.evaluate(flatten(model._arrays))[0]
        runs = race.runs
        reached = runs["objective"] >= best.objective - SAME_VALUE * self.census.unit
        return Fit(
            model,
            best.history,
            bool(best.converged),
            race.method,
            restarts=runs["objective"].copy(),
            n_best=int(np.count_nonzero(reached)),
            n_passes=int(runs["passes"].sum()),
            n_observations=self.census.n_observations,
            _problem=self.problem,
        )
