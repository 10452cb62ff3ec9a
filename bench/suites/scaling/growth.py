"""Time and memory for ten times the steps, or ten times the sequences (Linux)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.harness.isolation import fresh_process
from bench.harness.options import Options
from bench.harness.outcomes import Outcome
from bench.harness.resident import peak_growth
from bench.harness.suite import Part, Table
from bench.report.figures import Cells, Figures, at_most
from bench.report.rows import Row
from bench.suites.surface.cases import Case
from bench.suites.surface.ours import Ours, measure_call
from bench.suites.surface.truth import Truth

FACTOR = 10
LIMIT = 12
CALLS = ("counts", "smooth", "viterbi", "pack_array")
SMALLER = "hmrnn, smaller"
LARGER = "hmrnn, larger"
LEAST_MB = 1.0  # a smaller peak is the interpreter's noise
# The smaller case of each pair, and the size that grows. Each has 40 MB of symbols or posteriors.
PAIRS = (
    (Case(4, 4, 1, 5_000_000), "n_steps"),
    (Case(4, 4, 50_000, 100), "n_sequences"),
    (Case(32, 64, 64, 2_500), "n_steps"),
    (Case(32, 64, 1_600, 100), "n_sequences"),
)

METHOD = """
    Calls on a `Sequences`; the case names the smaller size. That has 40 MB or more of symbols or
    posteriors, but its packed symbols still fit the cache, which can only raise the ratio. Where
    the larger case no longer fits one window of history, its forward sweep is made twice: that
    factor is paid once, and keeps memory flat. Memory is the resident peak of packing and a first
    call, with its result, counted as at least 1 MB."""


def scaled(case: Case, size: str, factor: float) -> Case:
    sizes = {"n_sequences": case.n_sequences, "n_steps": case.n_steps}
    sizes[size] = max(round(sizes[size] * factor), 1)
    return replace(case, n_sequences=sizes["n_sequences"], n_steps=sizes["n_steps"])


def _measure(case: Case, warm_up: Case, calls: Sequence[str], seconds: float) -> dict[str, Outcome]:
    small = Ours(warm_up.data())
    data = case.data()
    peaks = {}
    for call in calls:  # before any timing, which stops the allocator from returning memory
        getattr(small, call)()  # loads the kernels
        peaks[call] = peak_growth(getattr(Ours(data), call))[1]
    ours = Ours(data)
    truth = Truth(data, case.dtype)
    return {
        call: measure_call(ours, truth, call, seconds) | {"bytes": peaks[call]} for call in calls
    }


def compare(case: Case, size: str, calls: Sequence[str], seconds: float) -> Iterator[Row]:
    """The case, and the same with `FACTOR` times its `size`."""
    warm_up = scaled(case, size, 1 / FACTOR)
    title = f"{case}, more {size.removeprefix('n_')}"
    for variant, each in ((SMALLER, case), (LARGER, scaled(case, size, FACTOR))):
        with fresh_process() as process:
            outcomes = process.submit(_measure, each, warm_up, calls, seconds).result()
        for call, outcome in outcomes.items():
            row = Row(case=title, call=call, dtype=case.dtype, variant=variant)
            yield row.timing(outcome)
            yield row.holding("memory", outcome["bytes"] / 1e6, "MB")


def measure(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(0.5)
    for case, size in PAIRS:
        yield from compare(scaled(case, size, options.size), size, options.calls or CALLS, seconds)


def lines(case: Figures) -> Iterator[Cells]:
    low, high = (max(case.value(each, "memory"), LEAST_MB) for each in (SMALLER, LARGER))
    ratio = math.nan if case.call.startswith("pack") else case.ratio(LARGER, SMALLER)
    yield case.side_by_side(LARGER, SMALLER) | {
        "Goal": at_most(ratio, LIMIT),
        "Memory": f"{low:,.0f} to {high:,.0f} MB",
        "Memory goal": at_most(high / low, LIMIT),
    }


PART = Part("growth", "Ten times the data", METHOD, measure, [Table(lines)])
