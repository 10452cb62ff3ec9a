"""The parts of the scaling suite."""

from bench.harness.suite import Suite
from bench.suites.scaling import growth, processors

SUITE = Suite(
    "scaling",
    "Larger data, more cores and a narrower processor",
    [growth.PART, processors.CORES, processors.HASWELL],
    options=("calls", "size", "dtype", "workloads", "shape"),
)
