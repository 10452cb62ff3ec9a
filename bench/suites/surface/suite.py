"""The parts of the surface suite."""

from bench.harness.suite import Suite
from bench.suites.passes import suite as passes
from bench.suites.surface import drawn, hard

SUITE = Suite(
    "surface",
    "Every call beside its fastest peer, and chains with zeros",
    [drawn.PART, hard.LEFT_TO_RIGHT, hard.FALLBACK],
    options=(
        *("seed", "count", "cases", "calls", "dtype", "most_cells", "peers", "reuse_peers"),
        *("shape", "chain", "uneven", "missing"),
    ),
    distributions=passes.SUITE.distributions,
)
