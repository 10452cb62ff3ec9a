"""Checking the answer of each kind of call against plain loops in float64.

Scaling at each step is exact enough here, because each model meets only data that it generated.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numba
import numpy as np

from bench.adapters import numba_loop
from bench.adapters.interface import Answer
from bench.harness import answers
from bench.harness.answers import WrongAnswerError, on_host
from bench.suites.surface.cases import Data

N_WATCHED = 1000  # steps at which posteriors are compared


def update(counts: Sequence[np.ndarray], parameters: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Baum-Welch's M-step. A row without counts keeps its values."""
    updated = []
    for count, old in zip(counts, parameters, strict=True):
        totals = count.sum(-1, keepdims=True)
        updated.append(np.divide(count, totals, out=old.copy(), where=totals > 0))
    return updated


def _end_to_end(result: Any) -> np.ndarray:
    """A per-step result, from a list of sequences or from any library's array."""
    return np.concatenate(result) if isinstance(result, list | tuple) else np.asarray(result)


@numba.njit(cache=True)
def _best_score(
    initial: np.ndarray,
    transition: np.ndarray,
    density: np.ndarray,
    symbols: np.ndarray,
    first: np.ndarray,
) -> float:
    """The total log-probability of the best paths, from logs. `first` marks where they start."""
    best = np.zeros_like(initial)
    reached = np.empty_like(initial)
    total = 0.0
    for t, symbol in enumerate(symbols):
        if first[t]:
            total += best.max()
            reached[:] = initial
        else:
            reached[:] = -np.inf
            for i, score in enumerate(best):
                for j in range(len(best)):
                    reached[j] = max(reached[j], score + transition[i, j])
        for j in range(len(best)):
            best[j] = reached[j] + density[symbol, j]
    return total + best.max()


def _check_draws(name: str, table: np.ndarray, rows: np.ndarray, drawn: np.ndarray) -> None:
    """Every draw is possible, and each row's likeliest entry comes up as often as it should."""
    if drawn.shape != rows.shape or not (table[rows, drawn] > 1e-20).all():
        raise WrongAnswerError(f"{name}: not a possible draw")
    visits = np.bincount(rows, minlength=len(table))
    chances = table.max(1)
    surplus = np.count_nonzero(drawn == table.argmax(1)[rows]) - visits @ chances
    # By Bernstein's inequality, a right sampler fails less than once in 1e7 runs.
    if abs(surplus) > 6 * np.sqrt(visits @ (chances * np.abs(1 - chances))) + 12:
        raise WrongAnswerError(f"{name}: the likeliest came up {surplus:+.0f} times too often")


class Truth:
    """Each public method takes a call's results, and raises `WrongAnswerError` if they are wrong.

    `dtype` sets the tolerance. References are computed when first needed.
    """

    def __init__(self, data: Data, dtype: str) -> None:
        self._parameters = [probabilities.astype(np.float64) for probabilities in data.parameters]
        self._symbols = data.symbols
        self._lengths = data.lengths
        self._dtype = dtype
        self._watched = np.unique(np.linspace(0, data.symbols.size - 1, N_WATCHED).astype(np.int64))
        self._first = np.zeros(data.symbols.size, bool)
        self._first[data.lengths.cumsum() - data.lengths] = True

    def _sweep(self, parameters: Sequence[np.ndarray]) -> tuple[Answer, np.ndarray]:
        weights = np.ones(len(self._lengths))
        return numba_loop.sweep(*parameters, self._symbols, self._lengths, weights, self._watched)

    @cached_property
    def _swept(self) -> tuple[Answer, np.ndarray]:
        return self._sweep(self._parameters)

    def _compare(self, name: str, got: Any, expected: Any) -> None:
        answers.check_parts([name], [got], [expected], self._dtype)

    def _at_watched(self, states: Any) -> np.ndarray:
        return _end_to_end(states).reshape(self._symbols.size, -1)[self._watched]

    def _moves(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The transition matrix over the initial state, and the row that each step came from."""
        initial, transition, _ = self._parameters
        rows = np.where(self._first, len(initial), np.roll(states, 1))
        return np.vstack([transition, initial]), rows

    def likelihood(self, scores: Any) -> None:
        self._compare("log-likelihood", on_host(scores).sum(), self._swept[0][0])

    def counts(self, *answer: Any) -> None:
        answers.check(answer, self._swept[0], self._dtype)

    def filter(self, filtered: Any) -> None:
        self._compare("filtered states", self._at_watched(filtered), self._swept[1][0])

    def smooth(self, smoothed: Any) -> None:
        self._compare("smoothed states", self._at_watched(smoothed), self._swept[1][1])

    def viterbi(self, path: Any) -> None:
        """Paths may tie, so it is their probability that is compared."""
        states = _end_to_end(path).ravel()
        emission = self._parameters[2]
        moves, rows = self._moves(states)
        with np.errstate(divide="ignore"):
            moves = np.log(moves)
            density = np.log(np.vstack([emission.T, np.ones(len(emission))]))
        score = moves[rows, states].sum() + density[self._symbols, states].sum()
        best = _best_score(moves[-1], moves[:-1], density, self._symbols, self._first)
        self._compare("the path's log-probability", score, best)

    def sample(self, symbols: Any, states: Any) -> None:
        symbols = _end_to_end(symbols).ravel()
        states = _end_to_end(states).ravel()
        _check_draws("states", *self._moves(states), states)
        _check_draws("symbols", self._parameters[2], states, symbols)

    def baum_welch(self, history: Any) -> None:
        """The log-likelihoods of the start and of the first update."""
        start, *counts = self._swept[0]
        updated = self._sweep(update(counts, self._parameters))[0][0]
        self._compare("history", history[:2], [start, updated])

    def pack_array(self, lengths: Any, n_symbols: int) -> None:
        if not np.array_equal(lengths, self._lengths) or n_symbols != self._symbols.max() + 1:
            raise WrongAnswerError("other lengths or symbols")

    pack_list = pack_array
    gradient = counts
