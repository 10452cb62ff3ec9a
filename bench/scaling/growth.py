"""Time and memory for ten times the steps, or ten times the sequences (Linux)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.isolation import fresh_process
from bench.measure import Row
from bench.resident import peak_growth
from bench.surface.cases import Case
from bench.surface.ours import Ours, measure_call
from bench.surface.truth import Truth
from bench.verdicts import Line, at_most, time_ratio

FACTOR, LIMIT = 10, 12
CALLS = ("counts", "smooth", "viterbi", "pack_array")
LEAST_BYTES = 1e6  # a smaller peak is the interpreter's noise
# The smaller case of each pair, and the size that grows. Each has 40 MB of symbols or posteriors.
PAIRS = (
    (Case(4, 4, 1, 5_000_000), "n_steps"),
    (Case(4, 4, 50_000, 100), "n_sequences"),
    (Case(32, 64, 64, 2_500), "n_steps"),
    (Case(32, 64, 1_600, 100), "n_sequences"),
)


def scaled(case: Case, size: str, factor: float) -> Case:
    sizes = {"n_sequences": case.n_sequences, "n_steps": case.n_steps}
    sizes[size] = max(round(sizes[size] * factor), 1)
    return replace(case, n_sequences=sizes["n_sequences"], n_steps=sizes["n_steps"])


def _measure(case: Case, warm_up: Case, calls: Sequence[str], seconds: float) -> dict[str, Row]:
    small, data = Ours(warm_up.data()), case.data()
    peaks = {}
    for call in calls:  # before any timing, which stops the allocator from returning memory
        getattr(small, call)()  # loads the kernels
        peaks[call] = peak_growth(getattr(Ours(data), call))[1]
    ours, truth = Ours(data), Truth(data, case.dtype)
    return {
        call: measure_call(ours, truth, call, seconds) | {"bytes": peaks[call]} for call in calls
    }


def compare(
    pairs: Sequence[tuple[Case, str]], calls: Sequence[str], seconds: float
) -> Iterator[Line]:
    for case, size in pairs:
        outcomes = []
        for each in (case, scaled(case, size, FACTOR)):
            with fresh_process() as process:
                warm_up = scaled(case, size, 1 / FACTOR)
                outcomes.append(process.submit(_measure, each, warm_up, calls, seconds).result())
        for call in calls:
            small, large = (outcome[call] for outcome in outcomes)
            cells = {"Smaller shape": str(case), "More": size.removeprefix("n_"), "Call": call}
            line = time_ratio(
                cells, ("Larger", large), ("Smaller", small), lambda r: at_most(r, LIMIT)
            )
            low, high = (max(row["bytes"], LEAST_BYTES) for row in (small, large))
            verdict, margin = at_most(high / low, LIMIT)
            memory = {
                "Memory": f"{low / 1e6:.0f} to {high / 1e6:.0f} MB, {high / low:.1f}x",
                "Memory goal": verdict,
            }
            yield Line(line.cells | memory, min(line.margin or 0, margin), line.notes)
