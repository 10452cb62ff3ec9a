"""Which starts a fit tries, and when it has tried enough.

A lineage is one independent start, and the perturbed starts that derive from it. Lineages share
nothing, so each that reaches a maximum is separate evidence for it; more runs of the same are none.
"""

from collections.abc import Callable
from dataclasses import dataclass

from hmrnn_core.fitting.search.multistart import MultiStart, RunEnd
from hmrnn_core.fitting.task import Task

# By default: so many starts for each state but one, or for two, within what a second or two can do.
STARTS_PER_STATE = 48
STARTS = (8, 256)  # the least and the most
WORK_OF_ALL_STARTS = 5 * 10**8  # in one pass each; see engine/cpu/strategy.py
FRESH_STARTS = 16  # the least number before any is perturbed
PERTURBED_A_WAVE = (8, 16)  # the least and the most,
MOST_WAVES = 256  # unless there would be more waves than this
MOST_PATIENCE = 128  # perturbed starts in a row that gain nothing, before a lineage is given up
LINEAGES_KEPT = 16

# A default search goes on until so many lineages agree,
ENOUGH_AT_BEST = 4
# or it has done this much work, some seconds' worth,
MOST_WORK = 36 * 10**9
# but for at least and at most so many times the passes of its first, fresh starts.
EFFORT = (2, 6)


def count_starts(task: Task) -> int:
    """The runs that a search plans for."""
    k = task.space.n_states
    if task.restarts:
        return task.restarts
    if task.start is not None or k == 1:
        return 1
    affordable = WORK_OF_ALL_STARTS // task.space.count_work(task.data_summary.n_steps)
    wanted = min(STARTS_PER_STATE * max(k - 1, 2), -(-affordable // 16) * 16)
    return max(min(wanted, STARTS[1]), STARTS[0])


@dataclass
class _Lineage:
    best: RunEnd
    failures: int = 0  # perturbed starts since the last gain


class Search:
    """Half of the planned starts are fresh. Then the best maxima are perturbed, one by one."""

    def __init__(
        self, task: Task, multistart: MultiStart, watch: Callable[[MultiStart], None]
    ) -> None:
        self._task = task
        self._multistart = multistart
        self._watch = watch
        self._n_planned = count_starts(task)
        self._n_fresh = min(max(self._n_planned // 2, FRESH_STARTS), self._n_planned)
        n_perturbed = self._n_planned - self._n_fresh
        self._wave_size = max(
            min(n_perturbed // 4, PERTURBED_A_WAVE[1]),
            PERTURBED_A_WAVE[0],
            n_perturbed // MOST_WAVES,
        )
        self._patience = min(n_perturbed, MOST_PATIENCE)
        # Zeros that set the states apart make for more maxima, and more ways from one to the next.
        if n_perturbed and task.starts.pattern.orders_states:
            self._patience = min(2 * n_perturbed, MOST_PATIENCE)
        self._n_done = 0
        self._lineages: list[_Lineage] = []  # those that may still gain
        self._exhausted: list[float] = []  # the maxima at which lineages were given up

    def run(self) -> None:
        if self._task.space.n_states == 1 or self._n_planned == 1:
            self._start_afresh(self._n_planned)
            return
        self._start_afresh(self._n_fresh)
        if self._task.restarts:
            while (n_left := self._n_planned - self._n_done) > 0:
                self._go_on(n_left)
            return
        most_passes = self._count_affordable_passes()
        while not self._is_confirmed() and self._multistart.count_passes() < most_passes:
            self._go_on(self._n_planned)

    def _count_affordable_passes(self) -> int:
        least, most = (times * self._multistart.count_passes() for times in EFFORT)
        affordable = MOST_WORK // self._task.space.count_work(self._task.data_summary.n_steps)
        return max(min(affordable, most), least)

    def _is_confirmed(self) -> bool:
        """Whether enough lineages have reached the best value, and no perturbation betters it."""
        best = float(self._multistart.runs["objective"].max())
        if self._patience and not self._is_exhausted(best):
            return False
        return self._multistart.count_best() >= ENOUGH_AT_BEST

    def _is_exhausted(self, objective: float) -> bool:
        return any(abs(objective - known) <= self._multistart.margin for known in self._exhausted)

    def _go_on(self, most: int) -> None:
        """Make up to `most` more runs: from the best lineage that may gain, or else fresh ones."""
        self._lineages = [
            lineage for lineage in self._lineages if not self._is_exhausted(lineage.best.objective)
        ]
        if self._lineages:
            lineage = max(self._lineages, key=lambda lineage: lineage.best.objective)
            self._perturb(lineage, min(self._wave_size, most))
        else:
            self._start_afresh(min(max(self._wave_size, FRESH_STARTS), most))

    def _start_afresh(self, n_starts: int) -> None:
        task = self._task
        stop = self._n_done + n_starts
        while self._n_done < stop:
            n, n_vectors = task.room(self._multistart.method, stop - self._n_done)
            starts = task.starts.fresh(n) if self._n_done else task.first_starts(n)
            self._multistart.run(starts, n_vectors, self._watch)
            self._n_done += n
            self._lineages += map(_Lineage, self._multistart.best_of_wave(LINEAGES_KEPT))
            self._lineages.sort(key=lambda lineage: -lineage.best.objective)
            del self._lineages[LINEAGES_KEPT:]

    def _perturb(self, lineage: _Lineage, most: int) -> None:
        base = lineage.best
        n, n_vectors = self._task.room(self._multistart.method, most)
        perturbed = self._task.starts.perturbed(base.model, n)
        self._multistart.run(perturbed, n_vectors, self._watch, base)
        self._n_done += n
        (best,) = self._multistart.best_of_wave(1)
        if best.objective > base.objective + self._multistart.margin:
            lineage.best = best
            lineage.failures = 0
        else:
            lineage.failures += n
            if lineage.failures >= self._patience:
                self._exhausted.append(max(base.objective, best.objective))
