"""Time one pass (the log-likelihood and all expected counts) in hmrnn and in its peers."""

from collections.abc import Iterator
from functools import partial

from bench.adapters import NUMPY, OTHERS, OURS
from bench.adapters.interface import Run
from bench.harness import peak
from bench.harness.measure import measure_all
from bench.harness.options import Options
from bench.harness.suite import Calls, Part, Suite, Table
from bench.report.figures import Cells, Figures, at_least
from bench.report.rows import TIME, Row
from bench.suites.passes import plot
from bench.workloads import WORKLOADS, Workload

GOALS = {str(workload): workload.goal for workload in WORKLOADS.values()}
PRODUCT = "matrix product"

METHOD = """
    Ours is `expected_counts` on a `Sequences`. The workloads have uniformly random rows, so their
    chains mix quickly, and uniform symbols. Every library gets the same inputs, in a process of
    its own, one at a time, with the same thread count. Its answer is checked against a plain loop
    in float64. The goals hold for float64 on a processor with AVX-512, and are judged only there.

    A pass needs about 6 K^2 flops a step. Its *share of peak* is that rate over the rate of a
    1,536 x 1,536 matrix product in the same dtype, in the faster of NumPy and torch.

    | Variant | Setting |
    |---|---|
    | hmrnn-torch | forward and backward through torch, on a `Sequences` |
    | hmrnn-torch-tensor | the same on a new `(N, T)` tensor at each call, as with minibatches |
    | hmrnn-torch-weighted | on a `Sequences`, with a random weight on each sequence's result |
    | hmmlearn | `implementation="scaling"`, entered below its input checks; float64 only |
    | dynamax | under `jit` and `vmap`; a pass is its E-step or `value_and_grad` |
    | pomegranate | `DenseHMM` |
    | pyro | `DiscreteHMM` |
    | torch-loop | the scaled recursion, with autograd |
    | numba-loop | the plain scaled recursion; shown for reference, not counted as a peer |"""


def measure(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(1.0)
    peers = OTHERS if options.peers is None else options.peers
    adapters = [*OURS, *(OTHERS[name] for name in peers)]
    peaks = peak.measure(seconds)
    for dtype in options.dtype:
        outcomes = measure_all(adapters, options.workloads_or(), dtype, seconds)
        for adapter, workload, outcome in outcomes:
            row = Row(case=str(workload), dtype=dtype, variant=adapter.name)
            yield row.timing(outcome)
            if outcome["status"] != "ok":
                continue
            yield row.holding("set-up", outcome["prepare_s"], "s")
            yield row.holding("first call", outcome["first_call_s"], "s")
            yield row.holding("error", outcome["error"], "relative")
            if adapter == NUMPY:
                n_steps = workload.n_sequences * workload.n_steps
                share = peak.share(workload.n_states, n_steps, outcome["best_s"], peaks[dtype])
                yield row.holding("share of peak", share, "share")
                yield row.by(PRODUCT).holding("speed", peaks[dtype], "flop/s")


def _our_pass(workload: Workload, dtype: str) -> Run:
    return NUMPY.load()(workload.draw(dtype))


def calls(options: Options) -> Calls:
    return {
        f"{workload}, {dtype}": partial(_our_pass, workload, dtype)
        for dtype in options.dtype
        for workload in options.workloads_or()
    }


def comparison(case: Figures) -> Iterator[Cells]:
    judged = case.dtype == "float64" and ", AVX-512)" in case.rows[0].hardware
    goal = GOALS.get(case.case) if judged else None
    yield case.beside_fastest_peer() | {
        "Goal": at_least(case.ratio(case.fastest_peer()), goal),
        "Share of peak": case.show(measure="share of peak"),
        "Peak": case.show(PRODUCT, "speed"),
    }


def every_variant(measure: str, case: Figures) -> Iterator[Cells]:
    yield {row.variant: row.shown for row in case.rows if row.measure == measure}


TABLES = (
    Table(comparison),
    Table(partial(every_variant, TIME), "Every variant:"),
    Table(
        partial(every_variant, "first call"),
        "The first call, in which hmrnn is made to build or load its specialised kernel:",
    ),
)
SUITE = Suite(
    "passes",
    "One pass beside every peer",
    [Part("passes", "One pass", METHOD, measure, TABLES)],
    options=("dtype", "workloads", "shape", "peers"),
    distributions=[name for each in (*OURS, *OTHERS.values()) for name in each.distributions],
    calls=calls,
    plot=plot.draw,
)
