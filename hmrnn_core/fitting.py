"""Fit a model to sequences."""

import operator
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hmrnn_core.batch import check_fits
from hmrnn_core.cpu import engine
from hmrnn_core.cpu.engine import CountArrays
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.distributions import without_underflow
from hmrnn_core.inference import Engine, infer
from hmrnn_core.kernels.baum_welch import normalise_rows
from hmrnn_core.kernels.job import MISSING_CODE
from hmrnn_core.model import HMM
from hmrnn_core.results import Array
from hmrnn_core.sequences import Sequences, as_sequences

METHODS = ("auto", "baum-welch")


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and how the fit went."""

    model: HMM
    history: Array  # the weighted log-likelihood of the start, then after each update
    converged: bool  # false if the iterations ran out

    @property
    def log_likelihood(self) -> float:
        """The weighted total for `model`."""
        return float(self.history[-1])

    @property
    def n_iter(self) -> int:
        """Updates made."""
        return len(self.history) - 1

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        return (
            f"<Fit: log-likelihood {self.log_likelihood:.4f}, {ending} after {self.n_iter} updates>"
        )


def check_count(value: Any, name: str, least: int) -> int:
    """`value` as an int of at least `least`."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; use an integer")
    if value < least:
        raise ValueError(f"{name} is {value}; use {least} or more")
    return operator.index(value)


def random_model(n_states: int, n_symbols: int, rng: np.random.Generator) -> HMM:
    """A start whose states differ and tend to persist, with no probability near 0."""
    k, c = check_count(n_states, "n_states", 1), check_count(n_symbols, "n_symbols", 1)
    check_fits(64 * k * (k + c), f"a model of {k} states and {c} symbols")
    transition = rng.dirichlet(np.full(k, 2.0), k) + np.eye(k)
    return HMM(np.ones(k), transition, rng.dirichlet(np.full(c, 2.0), k), normalize=True)


def _choose_start(data: Sequences, n_states: Any, n_symbols: Any, start: Any, seed: Any) -> HMM:
    if start is None:
        if n_states is None:
            raise ValueError("give n_states, or a model as start")
        n_symbols = max(data.n_symbols, 1) if n_symbols is None else n_symbols
        return random_model(n_states, n_symbols, np.random.default_rng(seed))
    if not isinstance(start, HMM):
        raise TypeError(f"start is a {type(start).__name__}; give an HMM")
    for name, asked in (("n_states", n_states), ("n_symbols", n_symbols)):
        if asked not in (None, getattr(start, name)):
            raise ValueError(
                f"{name} is {asked}, but start has {getattr(start, name)}; leave it out"
            )
    _warn_of_twins(start)
    return start


def _warn_of_twins(model: HMM) -> None:
    """Warn of two states that can be swapped without changing the model: updates keep them so."""
    first_with: dict[bytes, int] = {}
    for j in range(model.n_states):
        i = first_with.setdefault(model.emission[j].tobytes() + model.initial[j].tobytes(), j)
        if i == j:
            continue
        swap = np.arange(model.n_states)
        swap[[i, j]] = j, i
        if np.array_equal(model.transition, model.transition[np.ix_(swap, swap)]):
            warnings.warn(
                f"states {i} and {j} of start are identical and cannot separate; make their "
                "emissions differ, or leave start out",
                stacklevel=4,
            )
            return


def _engine_on(device: Any) -> Engine:
    if str(device) == "cpu":
        return engine.run
    if not str(device).startswith("cuda"):
        raise ValueError(f'device is {device!r}; use "cpu" or "cuda"')
    from hmrnn_core.cuda.from_host import engine_on  # imports torch

    return engine_on(device)


def _maximise(counts: CountArrays, previous: Parameters) -> Parameters:
    initial, transition, emission = counts
    normalise_rows(initial[None], previous.initial[None])
    normalise_rows(transition, previous.transition)
    normalise_rows(emission, previous.emission)
    return Parameters(initial, transition, emission, "float64", False)


def _in_float64(model: HMM) -> Parameters:
    given = model._parameters
    return Parameters(given.initial, given.transition, given.emission, "float64", False)


def _total(scores: Array, weights: Array | None) -> float:
    if weights is not None:
        scores = np.where(weights > 0, scores, 0.0) * weights
    return float(np.add.reduce(scores))


def _check_observed(data: Sequences, has_start: bool) -> None:
    """With nothing but missing observations, a random start would pass for a fit."""
    seen = (data._codes.flat[: data._batch.n_steps] != MISSING_CODE) | has_start
    if data.weights is not None:
        seen &= np.repeat(data.weights > 0, data.lengths)
    if not seen.any():
        raise ValueError("there is nothing to fit: every sequence is empty, missing or of weight 0")


def fit(
    data: Any,
    *,
    n_states: int | None = None,
    n_symbols: int | None = None,
    start: HMM | None = None,
    method: str = "auto",
    max_iter: int = 1000,
    tol: float = 1e-6,
    seed: Any = None,
    lengths: Any = None,
    device: Any = "cpu",
) -> Fit:
    """Climb to a local maximum of the weighted likelihood by Baum-Welch.

    It begins at `start`, whose zeros and dtype it keeps, or else at a model of `n_states` drawn
    with `seed`. It ends when an update gains less than `tol`, or after `max_iter` updates; with
    `tol=0` it makes them all. A row that the data never visits keeps its values.
    With `device="cuda"`, or any CUDA device that torch names, the data stays on that GPU.
    """
    if method not in METHODS:
        raise ValueError(f"method is {method!r}; use one of {METHODS}")
    check_count(max_iter, "max_iter", 0)
    if not (isinstance(tol, Real) and float(tol) >= 0):
        raise ValueError(f"tol is {tol}; use a number, 0 or more")
    data = as_sequences(data, lengths)
    _check_observed(data, start is not None)
    start = _choose_start(data, n_states, n_symbols, start, seed)
    run, weights = _engine_on(device), data.weights
    # The updates are float64 whatever the start is: float32's rounding would pass for convergence.
    parameters = _in_float64(start)
    history: list[float] = []
    while True:
        scores, counts = infer("counts", parameters, data, None, run)
        history.append(_total(scores, weights))
        converged = tol > 0 and len(history) > 1 and history[-1] - history[-2] < tol
        if converged or len(history) > max_iter:
            break
        parameters = _maximise(counts, parameters)
    found = parameters.initial, parameters.transition, parameters.emission
    model = HMM(*(without_underflow(array, start.dtype) for array in found), dtype=start.dtype)
    if start.dtype != np.float64:
        history[-1] = _total(infer("counts", _in_float64(model), data, None, run)[0], weights)
    return Fit(model, np.array(history), converged)
