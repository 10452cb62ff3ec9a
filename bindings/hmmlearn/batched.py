"""What the five estimators share: the E-step, scoring and decoding of all sequences at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from hmmlearn.base import BaseHMM, ConvergenceMonitor
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from hmrnn_core.bindings.hmmlearn import hooks, repairs
from hmrnn_core.bindings.hmmlearn.hooked import HookedPart, log_of
from hmrnn_core.bindings.hmmlearn.inputs import as_table, lengths_of
from hmrnn_core.bindings.hmmlearn.parts import Part, Stats, cut
from hmrnn_core.data.forms import Lengths
from hmrnn_core.results import Array

IMPLEMENTATIONS = ("log", "scaling")
MONITORED = ("n_iter", "tol", "verbose")  # hmmlearn's constructor copies these into `monitor_`
SUM_TOLERANCE = 1e-5  # within that of numpy.allclose, by which hmmlearn checks its rows


@dataclass
class _Fit:
    """A fit in progress, with its data once that is packed."""

    model: BaseHMM
    X: Array
    lengths: Array
    parts: list[Part] | None = None
    stats: Stats | None = None  # of the last update


# It is kept off the estimator, which a hook may pickle or copy in the middle of a fit.
_FIT: ContextVar[_Fit | None] = ContextVar("fit", default=None)


def _join(results: Iterable[tuple[float, Array]]) -> tuple[float, Array]:
    scores, arrays = zip(*results, strict=True)
    return sum(scores), arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _without_empty(lengths: Array) -> Array:
    """For hmmlearn's own loops, which read out of bounds on an empty sequence."""
    return lengths[lengths > 0]


class BatchedHMM(BaseHMM):
    """Goes before one of hmmlearn's estimators among a class's bases."""

    _part: ClassVar[type[Part]]
    _row_tests: ClassVar[Mapping[str, repairs.Test]] = {}  # by attribute, beyond the chain's
    original_hooks: ClassVar[Mapping[str, object]]  # see `hooks.record`

    def __setattr__(self, name: str, value: object) -> None:
        if name in MONITORED and self._monitor_follows(name):
            setattr(self.monitor_, name, value)
        super().__setattr__(name, value)

    def _monitor_follows(self, name: str) -> bool:
        """Whether `monitor_` takes a setting from here. A user's own may have its own value."""
        monitor = getattr(self, "monitor_", None)
        if type(monitor) is ConvergenceMonitor:
            return True
        return isinstance(monitor, ConvergenceMonitor) and (
            (name, getattr(self, name, None)) in vars(monitor).items()
        )

    def _review_fit(self, stats: Stats) -> None:
        """Warn of what is doubtful in a finished fit, whose last update was from `stats`."""

    def _read_rows(self, X: Array) -> Array:
        """`X` as the built-in emissions take it."""
        return X

    def _read(self, X: ArrayLike, lengths: Lengths) -> tuple[Array, Array, set[str]]:
        """The checked data, and the hooks that are overridden."""
        if self.implementation not in IMPLEMENTATIONS:
            raise ValueError(f"implementation is {self.implementation!r}; use 'log' or 'scaling'")
        X = as_table(X)
        hooked = hooks.overridden(self, self.original_hooks)
        if hooked.isdisjoint(hooks.DENSITY):  # otherwise X is for the subclass to judge
            X = self._read_rows(X)
        return X, lengths_of(X, lengths), hooked

    def _parts(
        self, X: Array, lengths: Array, hooked: set[str], viterbi: bool = False
    ) -> Iterator[Part]:
        make: Callable[..., Part] = self._part
        if own := hooked & hooks.DENSITY:
            scales = self.implementation == "scaling" and not viterbi
            if scales and own == {"_compute_likelihood"}:
                make = partial(HookedPart, log_of(self._compute_likelihood))
            else:
                make = partial(HookedPart, self._compute_log_likelihood)
        for sequences, rows in cut(lengths, self.n_components):
            yield make(self, X[rows], lengths[sequences], (sequences.start, rows.start))

    def _check_sum_1(self, name: str) -> None:
        sums = getattr(self, name).sum(axis=-1)
        if not (abs(sums - 1) < SUM_TOLERANCE).all():  # allclose costs more than a short sweep
            super()._check_sum_1(name)

    def _score(
        self, X: ArrayLike, lengths: Lengths = None, *, compute_posteriors: bool
    ) -> tuple[float, Array]:
        check_is_fitted(self, "startprob_")
        self._check()
        X, lengths, hooked = self._read(X, lengths)
        if hooked & hooks.SCORING:
            loop = self._score_log if self.implementation == "log" else self._score_scaling
            total, posteriors = loop(
                X=X, lengths=_without_empty(lengths), compute_posteriors=compute_posteriors
            )
            return total, posteriors
        parts = self._parts(X, lengths, hooked)
        if compute_posteriors:
            return _join(part.smooth(self) for part in parts)
        return sum(part.score(self) for part in parts), np.empty((0, self.n_components))

    def decode(
        self, X: ArrayLike, lengths: Lengths = None, algorithm: str | None = None
    ) -> tuple[float, Array]:
        check_is_fitted(self, "startprob_")
        algorithm = algorithm or self.algorithm
        X, lengths, hooked = self._read(X, lengths)
        if algorithm not in hooks.DECODING or hooked & hooks.DECODING[algorithm]:
            return super().decode(X, _without_empty(lengths), algorithm)
        self._check()
        if algorithm == "viterbi":
            parts = self._parts(X, lengths, hooked, viterbi=True)
            return _join(part.viterbi(self) for part in parts)
        # hmmlearn's value for "map" is no log-probability, but the expected number of right states.
        smoothed = (part.smooth(self)[1] for part in self._parts(X, lengths, hooked))
        return _join((rows.max(1).sum(), rows.argmax(1)) for rows in smoothed)

    def fit(self, X: ArrayLike, lengths: Lengths = None) -> Self:
        X, lengths, _ = self._read(X, lengths)  # before `_init` changes anything
        fit = _Fit(self, X, lengths)
        token = _FIT.set(fit)
        try:
            super().fit(X, lengths)
        finally:
            _FIT.reset(token)
        if fit.stats is not None:
            self._review_fit(fit.stats)
        return self

    def _do_estep(self, X: Array, lengths: Lengths) -> tuple[Stats, float]:
        fit = _FIT.get()
        hooked = hooks.overridden(self, self.original_hooks)
        if hooked & hooks.E_STEP:
            return super()._do_estep(X, _without_empty(lengths_of(X, lengths)))
        stats = self._initialize_sufficient_statistics()
        self._estep_begin()
        parts: Iterable[Part]
        fixed = hooked.isdisjoint(hooks.DENSITY | hooks.BETWEEN_STEPS)
        if fixed and fit and fit.model is self and fit.X is X and fit.lengths is lengths:
            parts = fit.parts = fit.parts or list(self._parts(X, lengths, hooked))
        else:
            parts = self._parts(*self._read(X, lengths))
        return stats, sum(part.count(self, stats) for part in parts)

    def _do_mstep(self, stats: Stats) -> None:
        if (fit := _FIT.get()) and fit.model is self:
            fit.stats = stats
        checks = {**repairs.CHAIN_TESTS, **self._row_tests}
        previous = {name: getattr(self, name) for name in checks}
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            super()._do_mstep(stats)
            for name, usable in checks.items():
                if (updated := getattr(self, name)) is not previous[name]:
                    repairs.keep(self, name, previous[name], usable(updated))
