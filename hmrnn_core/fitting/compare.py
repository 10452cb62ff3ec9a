"""Time the HMRNN, trained on its gradient, against Baum-Welch."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from hmrnn_core.data.batch import check_fits
from hmrnn_core.data.sequences import Data
from hmrnn_core.fitting import report
from hmrnn_core.fitting.conclusion import conclude
from hmrnn_core.fitting.fit import with_defaults
from hmrnn_core.fitting.objective.communicator import SINGLE_PROCESS
from hmrnn_core.fitting.options import Options
from hmrnn_core.fitting.result import Fit
from hmrnn_core.fitting.search.multistart import SAME_VALUE, MultiStart
from hmrnn_core.fitting.task import Task
from hmrnn_core.results import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_STARTS = 10


class Row(NamedTuple):
    """One method's runs, all taken to their ends."""

    method: str
    log_likelihood: float
    passes: int
    seconds: float
    fit: Fit
    trace_seconds: Array
    trace_log_likelihood: Array  # the best so far, plus any log prior

    def seconds_to(self, log_likelihood: float) -> float:
        """When a run first reached `log_likelihood`; infinity if none did."""
        return float(
            self.trace_seconds[self.trace_log_likelihood >= log_likelihood].min(initial=np.inf)
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Print it for a table. `comparison["gradient"]` is that method's row."""

    rows: tuple[Row, ...]
    _margin: float  # within which two values count as the same

    def __getitem__(self, method: str) -> Row:
        return {row.method: row for row in self.rows}[method]

    @property
    def common_value(self) -> float:
        """A value that every method reached: the lowest of their best, less 0.01."""
        return float(min(row.trace_log_likelihood[-1] for row in self.rows) - self._margin)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each method's best likelihood against time. It needs matplotlib."""
        from hmrnn_core import plots

        return plots.comparison(self, ax=ax)

    def __repr__(self) -> str:
        value = self.common_value
        head = ["method", "log-likelihood", "reached by", "passes", "seconds", f"to {value:.2f}"]
        lines = [
            [
                row.method,
                f"{row.log_likelihood:.4f}{'' if row.fit.converged else ' (not converged)'}",
                f"{row.fit.n_best} of {row.fit.n_independent}",
                str(row.passes),
                f"{row.seconds:.3g}",
                f"{row.seconds_to(value):.3g}",
            ]
            for row in self.rows
        ]
        return report.table([head, *lines])


def _time(task: Task, method: str, starts: Array) -> Row:
    multistart = task.multistart(method)
    trace = []
    multistart.first_round = 1
    multistart.drops = False
    n_runs, n_vectors = task.room(method, len(starts))
    task.warm_up(method, starts[:n_runs], n_vectors)

    def watch(multistart: MultiStart) -> None:
        trace.append((time.perf_counter() - began, multistart.runs["objective"].max()))

    began = time.perf_counter()
    for first in range(0, len(starts), n_runs):
        multistart.run(starts[first : first + n_runs], n_vectors, watch)
    seconds = time.perf_counter() - began
    found = conclude(task, multistart)
    assert found is not None
    return Row(method, found.log_likelihood, found.n_passes, seconds, found, *np.array(trace).T)


def compare(
    data: Data, *, methods: Sequence[str] = ("baum-welch", "gradient"), **options: Unpack[Options]
) -> Comparison:
    """Fit with each of `methods` from the same starts, and time them, compiling apart.

    The `options` are those of `fit`, but for `method` and `progress`. No start is dropped. There
    are 10 by default, or only `start`.
    """
    if "method" in options or "progress" in options:
        raise TypeError("compare takes neither method nor progress; name the methods in methods")
    task = Task(data, SINGLE_PROCESS, with_defaults(options))
    names = [methods] if isinstance(methods, str) else methods
    if not names:
        raise ValueError("methods is empty; name at least one")
    for method in names:
        task.multistart(method)  # refuses a wrong name before any time is spent
    n_starts = task.restarts or (1 if task.start else DEFAULT_STARTS)
    check_fits(32 * n_starts * task.space.size, f"a comparison with restarts={n_starts}")
    starts = task.first_starts(n_starts)
    rows = tuple(_time(task, method, starts) for method in names)
    return Comparison(rows, SAME_VALUE * task.data_summary.unit)
