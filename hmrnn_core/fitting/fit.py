"""Find the model that fits sequences best."""

import inspect
from collections.abc import Mapping
from typing import cast

from hmrnn_core.data.forms import Lengths, Seed
from hmrnn_core.data.sequences import Data
from hmrnn_core.fitting.conclusion import conclude
from hmrnn_core.fitting.objective.communicator import SINGLE_PROCESS
from hmrnn_core.fitting.options import Frozen, Options, Pseudocounts, Zeros
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.search.multistart import MultiStart
from hmrnn_core.fitting.search.policy import Search, count_starts
from hmrnn_core.fitting.search.progress import Progress
from hmrnn_core.fitting.search.starts import warn_of_twins
from hmrnn_core.fitting.task import Task
from hmrnn_core.model.hmm import HMM


class FitInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `fit` is the best that it had found."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        self.fit = fit

    def __str__(self) -> str:
        return f"the best so far is this exception's .fit (sys.last_value.fit): {self.fit!r}"


def search(task: Task, multistart: MultiStart, progress: bool | None) -> Fit:
    """Run a fit to its end."""
    n_starts = count_starts(task)
    if task.start is not None and n_starts == 1 and not task.knows_states:
        warn_of_twins(*task.space.parts(task.space.first), stacklevel=3)
    try:
        with Progress(progress, n_starts) as watch:
            Search(task, multistart, watch).run()
    except KeyboardInterrupt:
        if task.problem.communicator.size > 1 or (so_far := conclude(task, multistart)) is None:
            raise
        raise FitInterrupted(so_far) from None
    found = conclude(task, multistart)
    assert found is not None
    return found


def fit(
    data: Data,
    *,
    n_states: int | None = None,
    n_symbols: int | None = None,
    start: HMM | None = None,
    method: str = "auto",
    restarts: int | None = None,
    zeros: Zeros = None,
    frozen: Frozen = (),
    pseudocounts: Pseudocounts = None,
    known_states: Data | None = None,
    max_iter: int = 10_000,
    tol: float | None = None,
    relative_tol: float | None = None,
    parameter_tol: float | None = None,
    seed: Seed = None,
    lengths: Lengths = None,
    device: object = "cpu",
    progress: bool | None = None,
) -> Fit:
    """The model of `n_states` with the highest weighted likelihood that a search can find.

    start: an `HMM` to begin at, whose zeros, dtype, labels and step are kept.
    restarts: the number of runs, drawn with `seed`. By default that is 1 with a start; otherwise
        they go on until four independent starts agree on the best value, or a budget is spent.
    method: "baum-welch", the textbook updates; "gradient", quasi-Newton steps; or "auto", a few
        of the first and then the second.
    zeros: a dict from "initial", "transition" or "emission" to a mask of structural zeros.
    frozen: the names of the parts that keep the values of `start`.
    pseudocounts: added to the expected counts: a number, or a dict of numbers or arrays by part.
    known_states: laid out as the observations, with -1, NaN or None for a step, or a whole
        sequence, whose states are not known.
    max_iter, tol, relative_tol, parameter_tol: a run ends after so many updates, or when one gains
        less than `tol`, or less than `relative_tol` of the likelihood's size, or moves no
        probability by `parameter_tol`. If none of the three is given, `tol` is 1e-6.
    device: "cuda", or any CUDA device that torch names, keeps the data on that GPU.
    progress: whether to show a bar; by default, for a long fit on a terminal.

    Ctrl-C raises `FitInterrupted`, which holds the best fit so far.
    """
    task = Task(data, SINGLE_PROCESS, _options_among(locals()))
    return search(task, task.multistart(method), progress)


def _options_among(arguments: Mapping[str, object]) -> Options:
    return cast(Options, {name: arguments[name] for name in Options.__annotations__})


def with_defaults(options: Options) -> Options:
    """`options`, and the defaults of `fit` for the rest. One that `fit` lacks is a TypeError."""
    bound = inspect.signature(fit).bind(None, **options)
    bound.apply_defaults()
    return _options_among(bound.arguments)
