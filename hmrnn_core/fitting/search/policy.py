"""Which starts a fit tries, and when it has tried enough.

A family is one independent start and all that is bred from it. Families share nothing, so each
that reaches a maximum is separate evidence for it; more members of the same family are none.
"""

from collections.abc import Callable
from dataclasses import dataclass

from hmrnn_core.fitting.search.multistart import Member, Race
from hmrnn_core.fitting.task import Task

# By default: so many starts for each state but one, or for two, within what a second or two can do.
STARTS_PER_STATE = 48
STARTS = (8, 256)  # the least and the most
WORK_OF_ALL_STARTS = 5 * 10**8  # in one pass each; see cpu/strategy.py
FRESH_STARTS = 16  # the least number before any is bred
BROOD = (8, 16)  # the least and the most offspring in a generation,
MOST_GENERATIONS = 256  # unless there would be more generations than this
MOST_PATIENCE = 128  # offspring in a row that gain nothing, before their family is given up
FAMILIES_KEPT = 16

# A default search goes on until so many families agree,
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
    affordable = WORK_OF_ALL_STARTS // task.space.count_work(task.census.n_steps)
    wanted = min(STARTS_PER_STATE * max(k - 1, 2), -(-affordable // 16) * 16)
    return max(min(wanted, STARTS[1]), STARTS[0])


@dataclass
class _Family:
    best: Member
    failures: int = 0  # offspring since the last gain


class Search:
    """Half of the planned starts are fresh. Then the best families breed, one after another."""

    def __init__(self, task: Task, race: Race, watch: Callable[[Race], None]) -> None:
        self._task = task
        self._race = race
        self._watch = watch
        self._n_planned = count_starts(task)
        self._n_fresh = min(max(self._n_planned // 2, FRESH_STARTS), self._n_planned)
        n_bred = self._n_planned - self._n_fresh
        self._brood = max(min(n_bred // 4, BROOD[1]), BROOD[0], n_bred // MOST_GENERATIONS)
        self._patience = min(n_bred, MOST_PATIENCE)
        # Zeros that set the states apart make for more maxima, and more ways from one to the next.
        if n_bred and task.starts.pattern.orders_states:
            self._patience = min(2 * n_bred, MOST_PATIENCE)
        self._n_done = 0
        self._families: list[_Family] = []  # those that may still gain
        self._exhausted: list[float] = []  # the maxima at which families were given up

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
        while not self._is_confirmed() and self._race.count_passes() < most_passes:
            self._go_on(self._n_planned)

    def _count_affordable_passes(self) -> int:
        least, most = (times * self._race.count_passes() for times in EFFORT)
        affordable = MOST_WORK // self._task.space.count_work(self._task.census.n_steps)
        return max(min(affordable, most), least)

    def _is_confirmed(self) -> bool:
        """Whether enough families have reached the best value, and breeding has not bettered it."""
        best = float(self._race.runs["objective"].max())
        if self._patience and not self._is_exhausted(best):
            return False
        return self._race.count_best() >= ENOUGH_AT_BEST

    def _is_exhausted(self, objective: float) -> bool:
        return any(abs(objective - known) <= self._race.margin for known in self._exhausted)

    def _go_on(self, most: int) -> None:
        """Make up to `most` more runs: from the best family that may gain, or else fresh ones."""
        self._families = [
            family for family in self._families if not self._is_exhausted(family.best.objective)
        ]
        if self._families:
            family = max(self._families, key=lambda family: family.best.objective)
            self._breed(family, min(self._brood, most))
        else:
            self._start_afresh(min(max(self._brood, FRESH_STARTS), most))

    def _start_afresh(self, n_starts: int) -> None:
        task = self._task
        stop = self._n_done + n_starts
        while self._n_done < stop:
            n, n_vectors = task.room(self._race.method, stop - self._n_done)
            starts = task.starts.fresh(n) if self._n_done else task.first_starts(n)
            self._race.run(starts, n_vectors, self._watch)
            self._n_done += n
            self._families += map(_Family, self._race.best_of_wave(FAMILIES_KEPT))
            self._families.sort(key=lambda family: -family.best.objective)
            del self._families[FAMILIES_KEPT:]

    def _breed(self, family: _Family, most: int) -> None:
        parent = family.best
        n, n_vectors = self._task.room(self._race.method, most)
        offspring = self._task.starts.offspring(parent.model, n)
        self._race.run(offspring, n_vectors, self._watch, parent)
        self._n_done += n
        (child,) = self._race.best_of_wave(1)
        if child.objective > parent.objective + self._race.margin:
            family.best = child
            family.failures = 0
        else:
            family.failures += n
            if family.failures >= self._patience:
                self._exhausted.append(max(parent.objective, child.objective))
