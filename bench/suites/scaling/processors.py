"""A pass under two settings of Numba: one thread or two, and this processor or a Haswell."""

from collections.abc import Iterator, Mapping, Sequence

from bench.adapters import NUMPY
from bench.harness.measure import measure_all
from bench.harness.options import Options
from bench.harness.suite import Part, Table
from bench.machine import has_avx512
from bench.report.figures import Cells, Figures, at_least
from bench.report.rows import Row
from bench.workloads import Workload

TWO_CORE_GOAL = 1.7
THREADED = ("cohort", "batch", "long", "wide", "huge")
THREADS = {
    "hmrnn, one thread": {"NUMBA_NUM_THREADS": "1"},
    "hmrnn, two threads": {"NUMBA_NUM_THREADS": "2"},
}
TARGETS = {
    # Without an empty feature list, Numba adds the host's features to those of the named CPU.
    "hmrnn, Haswell": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
    "hmrnn, this CPU": {},
}

CORES_METHOD = "A pass under `NUMBA_NUM_THREADS` of 1 and of 2."
HASWELL_METHOD = """
    A pass under `NUMBA_CPU_NAME=haswell` and an empty `NUMBA_CPU_FEATURES`. It shows the cost of
    AVX2 on this processor, not an older one's speed, and is left out on a processor that has no
    AVX-512."""


def _measure(
    settings: Mapping[str, Mapping[str, str]], workloads: Sequence[Workload], options: Options
) -> Iterator[Row]:
    seconds = options.seconds_or(0.5)
    for dtype in options.dtype:
        for variant, environment in settings.items():
            outcomes = measure_all([NUMPY], workloads, dtype, seconds, **environment)
            for _, workload, outcome in outcomes:
                yield Row(case=str(workload), dtype=dtype, variant=variant).timing(outcome)


def measure_cores(options: Options) -> Iterator[Row]:
    return _measure(THREADS, options.workloads_or(THREADED), options)


def measure_haswell(options: Options) -> Iterator[Row]:
    if has_avx512():
        yield from _measure(TARGETS, options.workloads_or(), options)


def cores_lines(case: Figures) -> Iterator[Cells]:
    one, two = THREADS
    yield case.side_by_side(one, two) | {"Goal": at_least(case.ratio(one, two), TWO_CORE_GOAL)}


def haswell_lines(case: Figures) -> Iterator[Cells]:
    yield case.side_by_side(*TARGETS)


CORES = Part("cores", "Two cores against one", CORES_METHOD, measure_cores, [Table(cores_lines)])
HASWELL = Part(
    "haswell", "Without AVX-512", HASWELL_METHOD, measure_haswell, [Table(haswell_lines)]
)
