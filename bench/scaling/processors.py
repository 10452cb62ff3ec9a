"""A pass under two settings of Numba: one thread or two, and this processor or a Haswell."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bench.adapters import NUMPY
from bench.measure import measure_all
from bench.verdicts import Judge, Line, at_least, time_ratio
from bench.workloads import Workload

TWO_CORE_GOAL = 1.7
THREADED = ("cohort", "batch", "long", "wide", "huge")
CORES = {"One thread": {"NUMBA_NUM_THREADS": "1"}, "Two threads": {"NUMBA_NUM_THREADS": "2"}}
# Without an empty feature list, Numba adds the host's features to those of the named CPU.
TARGETS = {"Haswell": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}, "This CPU": {}}


def _compare(
    settings: Mapping[str, Mapping[str, str]],
    judge: Judge | None,
    workloads: Sequence[Workload],
    dtypes: Sequence[str],
    seconds: float,
) -> Iterator[Line]:
    for dtype in dtypes:
        first, second = (
            [(title, row) for row in measure_all([NUMPY], workloads, dtype, seconds, **environment)]
            for title, environment in settings.items()
        )
        for workload, top, bottom in zip(workloads, first, second, strict=True):
            yield time_ratio({"Workload": workload.name, "dtype": dtype}, top, bottom, judge)


cores = partial(_compare, CORES, partial(at_least, goal=TWO_CORE_GOAL))
haswell = partial(_compare, TARGETS, None)
