"""A fit's arguments, checked and made ready. `fit.py` says what they mean."""

from typing import Final, NamedTuple

import numpy as np

from hmrnn_core.alphabet import Alphabet
from hmrnn_core.data.batch import check_fits
from hmrnn_core.data.sequences import Data, Sequences, as_sequences, check_symbols
from hmrnn_core.data.steps import Step
from hmrnn_core.data.values import Labels, check_count
from hmrnn_core.fitting.objective import lumping, misreadings
from hmrnn_core.fitting.objective.communicator import Communicator
from hmrnn_core.fitting.objective.data_summary import DataSummary
from hmrnn_core.fitting.objective.preparation import read_states, with_known_states
from hmrnn_core.fitting.objective.problem import Problem
from hmrnn_core.fitting.objective.space import Space
from hmrnn_core.fitting.options import (
    Options,
    bears_on_emissions,
    check_tolerance,
    counts_by_symbol,
    read_frozen,
    read_restarts,
    read_sizes,
    unite_labels,
    unite_steps,
)
from hmrnn_core.fitting.search.multistart import MultiStart, count_vectors
from hmrnn_core.fitting.search.starts import Starts
from hmrnn_core.kernels.optimize.runs import RULES
from hmrnn_core.results import Array

# Baum-Welch's updates before the first quasi-Newton step. Far from a maximum they gain more.
PLAIN_UPDATES = {"auto": 2, "gradient": 0, "baum-welch": 0}
TOLERANCES: Final = ("tol", "relative_tol", "parameter_tol")
DEFAULT_TOL = 1e-6
MEMORY_BYTES = 2**29  # what a wave of runs aims to stay within
MOST_IN_A_WAVE = 2**14  # however small the model, each run has a record and a history


class _Share(NamedTuple):
    """What each rank tells the others of its data."""

    labels: Labels | None
    n_symbols: int
    step: Step | None
    has_known_states: bool
    has_masks: bool
    has_lengths: bool  # whether the caller said where sequences end


def _describe_share(data: Sequences, options: Options) -> _Share:
    start = options["start"]
    return _Share(
        labels=data.labels,
        n_symbols=data.n_symbols,
        step=data.step if start is None or start.step is None else start.step,
        has_known_states=options["known_states"] is not None,
        has_masks=bool(data.sets),
        has_lengths=options["lengths"] is not None,
    )


def _are_unseen_symbols_alike(options: Options, numbered: bool) -> bool:
    """Whether the options leave a search free to take them as one symbol."""
    if bears_on_emissions(options["zeros"]) or counts_by_symbol(options["pseudocounts"]):
        return False
    # One pseudo-count for all symbols skips gaps in a numbering, but would go to a lump only once.
    return numbered or not bears_on_emissions(options["pseudocounts"])


class Task:
    """What every run of a fit shares. They search `problem`: the `whole` one, or its `lumping`."""

    def __init__(self, given: Data, communicator: Communicator, options: Options) -> None:
        """`options` must be complete: see `fit.with_defaults`."""
        self.start = start = options["start"]
        with communicator.together():
            k, n_symbols = read_sizes(options["n_states"], options["n_symbols"], start)
            self.restarts = read_restarts(options["restarts"])
            self._max_iter = min(check_count(options["max_iter"], "max_iter", 0), 2**62)
            self._tols = [check_tolerance(options[name], name) for name in TOLERANCES]
            read = as_sequences if start is None else start.alphabet.read
            data = read(given, options["lengths"])
            rng = np.random.default_rng(options["seed"])

        shares = communicator.all_gather(_describe_share(data, options))
        self.step = unite_steps([share.step for share in shares])
        self.knows_states = any(share.has_known_states for share in shares)
        # Only the numbers that occur say what the symbols are.
        numbered = n_symbols is None and not any(each.labels or each.has_masks for each in shares)
        with communicator.together():
            if numbered:
                misreadings.refuse_stray_code(data)
            sizes = [share.n_symbols for share in shares]
            labels = [share.labels for share in shares]
            self.labels = start.labels if start else unite_labels(labels, sizes, n_symbols)
            n_symbols = n_symbols or (len(self.labels) if self.labels else max(1, *sizes))
            if self.labels and not start:
                data = Alphabet(self.labels, n_symbols).read(data, None)
            size = k * (1 + k + n_symbols)
            check_fits(256 * size, f"a fit of {k} states and {n_symbols} symbols")
            check_symbols(data, n_symbols)
            constraints = options["zeros"], read_frozen(options["frozen"]), options["pseudocounts"]
            self.space = Space(k, n_symbols, start.arrays if start else None, *constraints)
            known = options["known_states"]
            states = None if known is None else read_states(known, data, k)
            swept = with_known_states(data, states, k, n_symbols)
            self.whole = self.problem = Problem(self.space, swept, options["device"], communicator)

        self.lumping = None
        if communicator.size == 1 and _are_unseen_symbols_alike(options, numbered):
            self.lumping = lumping.find(data, k, n_symbols, start)
        if self.lumping:
            data = self.lumping.data
            n_symbols = data.n_symbols
            self.space = Space(k, n_symbols, self.lumping.start, *constraints)
            swept = with_known_states(data, states, k, n_symbols)
            self.problem = Problem(self.space, swept, options["device"], communicator)

        left_out = [options[name] is None for name in TOLERANCES]
        communicator.require_equal(self._settings() | {"a tolerance": left_out})
        self.data_summary = DataSummary(data, n_symbols, communicator)
        if numbered:
            self._rule_out_gaps()
        self._require_something_to_fit()
        if start is None and not any(share.has_lengths for share in shares):
            self._require_transitions(data, was_packed=isinstance(given, Sequences))
        if all(left_out):
            self._tols[0] = DEFAULT_TOL * self.data_summary.unit
        self.starts = Starts(self.space, self.data_summary, rng)

    def _require_something_to_fit(self) -> None:
        informed = self.start is not None or self.knows_states
        if not (self.data_summary.n_observations or (informed and self.data_summary.n_steps)):
            raise ValueError(
                "there is nothing to fit: every sequence is empty, missing or of weight 0"
            )

    def _require_transitions(self, data: Sequences, was_packed: bool) -> None:
        if self.data_summary.longest == 1 and self.space.estimates_transitions():
            column = not was_packed and len(data) > 1 and data.lengths.all()
            raise ValueError(misreadings.explain_lack_of_transitions(len(data) if column else None))

    def _rule_out_gaps(self) -> None:
        unseen = self.data_summary.symbols == 0
        if unseen.any():
            self.space.rule_out(unseen)
            if self.lumping:
                self.whole.space.rule_out(self.lumping.mark_unseen(unseen))

    @property
    def symbols(self) -> Array:
        """The user's number for each symbol of `space`; 0 for a lump of unseen ones."""
        return np.append(self.lumping.used, 0) if self.lumping else np.arange(self.space.n_symbols)

    def _settings(self) -> dict[str, object]:
        """What all ranks must have in common."""
        space = self.space
        return {
            "n_states or n_symbols": (space.n_states, space.n_symbols),
            "start": space.start,
            "start's labels or dtype": (self.labels, self.start and self.start.dtype),
            "zeros, frozen or pseudocounts": space.terms,
            "restarts": self.restarts,
            "max_iter or a tolerance": (self._max_iter, *self._tols),
        }

    def multistart(self, method: str) -> MultiStart:
        if method not in PLAIN_UPDATES:
            raise ValueError(f"method is {method!r}; use one of {tuple(PLAIN_UPDATES)}")
        space = self.space
        sizes = space.n_states, space.n_symbols, PLAIN_UPDATES[method], self._max_iter
        rules = np.array([(*sizes, *self._tols, space.prior.any())], RULES)
        return MultiStart(self.problem, method, rules, self.data_summary.unit)

    def warm_up(self, method: str, starts: Array, n_vectors: int) -> None:
        """Compile and plan what runs from `starts` will use, as they thin out to one."""
        for some in (starts, starts[:1]):
            multistart = self.multistart(method)
            multistart.rules["max_iter"] = 0
            multistart.run(some, n_vectors, lambda _: None)

    def room(self, method: str, n_runs: int) -> tuple[int, int]:
        """How many of `n_runs` fit in one wave, and how many vectors each of them then keeps."""
        size = self.space.size
        n_vectors = MEMORY_BYTES // (8 * size)
        affordable = n_vectors // (4 + count_vectors(method, size, 0))
        n_runs = max(min(n_runs, affordable, MOST_IN_A_WAVE), 1)
        return n_runs, count_vectors(method, size, n_vectors // n_runs)

    def first_starts(self, n: int) -> Array:
        """`n` models, of which the first is the start if one was given."""
        if self.space.start is None:
            return self.starts.fresh(n)
        given = self.space.first[None]
        return np.vstack([given, self.starts.fresh(n - 1)]) if n > 1 else given
