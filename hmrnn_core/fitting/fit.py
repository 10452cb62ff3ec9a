"""Find the model that fits sequences best."""

from collections.abc import Iterator
from typing import Any

from hmrnn_core.fitting.conclusion import conclude
from hmrnn_core.fitting.progress import Progress
from hmrnn_core.fitting.race import Race
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.starts import warn_of_twins
from hmrnn_core.fitting.task import Task
from hmrnn_core.fitting.team import ALONE
from hmrnn_core.model import HMM
from hmrnn_core.results import Array

# By default: so many starts for each state but one, or for two, within what a second or two can do.
STARTS_PER_STATE = 48
STARTS = (8, 256)  # the least and the most
WORK_OF_ALL_STARTS = 5 * 10**8  # in one pass each; see cpu/strategy.py
FRESH_STARTS = 16  # the least number before any is bred from the best so far
GENERATIONS = 4
ENOUGH_AT_BEST = 4  # by default, generations go on until so many agree, or the starts have doubled


class FitInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `fit` is the best that it had found."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        self.fit = fit

    def __str__(self) -> str:
        return f"the best so far is this exception's .fit (sys.last_value.fit): {self.fit!r}"


def _count_starts(task: Task) -> int:
    k = task.space.n_states
    if task.start is not None or k == 1:
        return 1
    affordable = WORK_OF_ALL_STARTS // task.space.count_work(task.census.n_steps)
    return max(
        min(STARTS_PER_STATE * max(k - 1, 2), -(-affordable // 16) * 16, STARTS[1]), STARTS[0]
    )


def _waves(task: Task, race: Race, n_starts: int) -> Iterator[tuple[Array, int]]:
    """Half the starts are fresh. The others vary the best model so far, in a few generations."""
    n_fresh = n_starts if task.space.n_states == 1 else max(n_starts // 2, FRESH_STARTS)
    brood = max(-(-(n_starts - n_fresh) // GENERATIONS), 8)
    done, most = 0, n_starts if task.restarts or n_starts == 1 else 2 * n_starts
    while done < n_starts:
        wanted = n_fresh - done if done < n_fresh else brood
        n, n_vectors = task.room(race.method, min(wanted, n_starts - done))
        if done < n_fresh or (best := race.best()) is None:
            yield task.starts.fresh(n) if done else task.first_starts(n), n_vectors
        else:
            yield task.starts.offspring(best.model, n), n_vectors
        done += n
        if done == n_starts < most and race.count_best() < ENOUGH_AT_BEST:
            n_starts = min(n_starts + brood, most)


def search(task: Task, race: Race, progress: bool | None) -> Fit:
    """Run a fit to its end."""
    n_starts = task.restarts or _count_starts(task)
    if task.start is not None and n_starts == 1 and not task.knows_states:
        warn_of_twins(*task.space.parts(task.space.first), stacklevel=3)
    try:
        with Progress(progress, n_starts) as watch:
            for starts, n_vectors in _waves(task, race, n_starts):
                race.run(starts, n_vectors, watch)
    except KeyboardInterrupt:
        if task.problem.team.size > 1 or (so_far := conclude(task, race)) is None:
            raise
        raise FitInterrupted(so_far) from None
    found = conclude(task, race)
    assert found is not None
    return found


def fit(
    data: Any,
    *,
    n_states: int | None = None,
    n_symbols: int | None = None,
    start: HMM | None = None,
    method: str = "auto",
    restarts: int | None = None,
    zeros: Any = None,
    frozen: Any = (),
    pseudocounts: Any = None,
    known_states: Any = None,
    max_iter: int = 10_000,
    tol: float | None = None,
    relative_tol: float | None = None,
    parameter_tol: float | None = None,
    seed: Any = None,
    lengths: Any = None,
    device: Any = "cpu",
    progress: bool | None = None,
) -> Fit:
    """The model of `n_states` with the highest weighted likelihood that a search can find.

    start, restarts: an `HMM` to begin at, whose zeros, dtype and labels are kept; and the number of
        starts. By default that is 1 with a start, and otherwise 8 to 256, drawn with `seed`.
    method: "baum-welch", the textbook updates; "gradient", quasi-Newton steps; or "auto", a few
        of the first and then the second.
    zeros: a dict from "initial", "transition" or "emission" to a mask of structural zeros.
    frozen: the names of the parts that keep the values of `start`.
    pseudocounts: added to the expected counts: a number, or a dict of numbers or arrays by part.
    known_states: laid out as the observations, with -1 or NaN where the state is not known.
    max_iter, tol, relative_tol, parameter_tol: a run ends after so many updates, or when one gains
        less than `tol`, or less than `relative_tol` of the likelihood's size, or moves no
        probability by `parameter_tol`. If none of the three is given, `tol` is 1e-6.
    device: "cuda", or any CUDA device that torch names, keeps the data on that GPU.
    progress: whether to show a bar; by default, for a long fit on a terminal.

    Ctrl-C raises `FitInterrupted`, which holds the best fit so far.
    """
    task = Task(
        data,
        ALONE,
        n_states=n_states,
        n_symbols=n_symbols,
        start=start,
        restarts=restarts,
        zeros=zeros,
        frozen=frozen,
        pseudocounts=pseudocounts,
        known_states=known_states,
        max_iter=max_iter,
        tol=tol,
        relative_tol=relative_tol,
        parameter_tol=parameter_tol,
        seed=seed,
        lengths=lengths,
        device=device,
    )
    return search(task, task.race(method), progress)
