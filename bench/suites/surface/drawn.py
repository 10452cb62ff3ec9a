"""Our calls beside their fastest peers, case by case."""

import math
import re
import shelve
from collections.abc import Iterator, Mapping, MutableMapping
from concurrent.futures import Executor
from contextlib import ExitStack

from bench import ROOT, markdown
from bench.adapters import OTHERS
from bench.harness import peak
from bench.harness.isolation import fresh_process
from bench.harness.options import Options
from bench.harness.outcomes import Outcome, outcome_in
from bench.harness.suite import Part, Table
from bench.report.figures import Cells, Figures, at_least
from bench.report.rows import OURS, Row
from bench.suites.surface import cases, ours, peers
from bench.suites.surface.cases import Case

SEED = 3
SECONDS = 0.1
KEPT_PEERS = ROOT / "build" / "surface-peers"

GOAL = 2
SHARE_OF_PEAK = 0.7  # a pass may reach this instead
# A pass over enough steps with few states has a higher goal.
HIGH_GOAL = 8
FEW_STATES = 16
MANY_STEPS = 10_000

METHOD = """
    A case depends only on the seed and its number, and its data is drawn from its own model. No
    threshold of the library is tuned on the default seed. The lowest ratios come first.

    | Drawn | From |
    |---|---|
    | K, C | 2 to 512 and 2 to 50,000, log-uniform like every size |
    | steps in all | the larger of two draws from 10 to 1e8 / K, split into up to 1,000,000 \
sequences with a mean length up to 10,000,000 |
    | chain | dense; sticky (0.999); left-to-right, crossed once in the mean length; or tiny, with \
half of all entries 1e-200 (1e-30 in float32) |
    | lengths | even, or in 40% of cases log-normal with a deviation of 2, passed as a list |
    | missing | none, or in 30% of cases a fifth of the steps |

    - **Peers get the easier problem**: the same model and as many sequences and steps, but of equal
      length and with nothing missing. So they pay for no padding or masks. An answer within 1e-2
      counts, and so does hmmlearn's float64 in a float32 case. Each peer runs the calls it has.
    - **We run the whole case; a slow peer runs parts.** Its cost is a constant plus a slope, in the
      steps or in the sequences. A part grows until it takes twice as long as a first small part,
      and 50 ms longer. The line through the two times gives the whole, marked `~`. The constant is
      counted once, and parts fit the caches better than the whole would.
    - pyro, and pomegranate's pass, are left out beyond K = 16. They build K x K numbers for every
      step, which the torch loop does without.
    - **A Baum-Welch iteration** of ours is a whole `fit` over its 5 to 100 updates, with its set-up
      and any merging of identical sequences. A peer's is its pass plus an M-step in NumPy.
    - **A filter** yields the filtered states alone, in every library.
    - **Packing** builds a `Sequences` from an array or from a list. Its peer is what hmmlearn's
      `fit` needs first: one column, `check_array` and the check of the symbols.
    - **Checks**: posteriors at 1,000 steps; a path by its probability; a sample by how often each
      row's likeliest entry comes up; a fit by the likelihood after its first update."""


def _choose_cases(options: Options) -> list[tuple[str, Case]]:
    """Each with its title."""
    seed = options.seed_or(SEED)
    if options.shape:
        traits = options.chain, options.uneven, options.missing, seed
        given = [
            Case(s.n_states, s.n_symbols, s.n_sequences, s.n_steps, dtype, *traits)
            for s in options.shape
            for dtype in options.dtype
        ]
        return [(str(case), case) for case in given]
    numbers = options.cases or range(options.count)
    every = {n: cases.draw(seed, n, options.most_cells or cases.MOST_CELLS) for n in numbers}
    return [
        (f"seed {seed}, case {number}: {case}", case)
        for number, case in every.items()
        if case.dtype in options.dtype
    ]


def _peer_outcomes(
    case: Case,
    call: str,
    seconds: float,
    processes: Mapping[str, Executor],
    known: MutableMapping[str, Outcome],
) -> dict[str, Outcome]:
    """Taken from `known`, or added to it."""
    outcomes = {}
    for peer in peers.rivals(case, call):
        if peer.adapter.module in processes:
            key = f"{case!r} {peer.adapter.name} {peer.call}"
            if key not in known or known[key]["status"] == "failed":
                process = processes[peer.adapter.module]
                known[key] = outcome_in(process, peers.measure, peer, case, seconds)
            outcomes[peer.adapter.name] = known[key]
    if call == "baum_welch" and outcomes:
        update = processes[OURS].submit(peers.measure_update, case, seconds).result()
        for name, outcome in outcomes.items():
            if outcome["status"] == "ok":
                outcomes[name] = outcome | {"best_s": outcome["best_s"] + update}
    return outcomes


def measure(options: Options) -> Iterator[Row]:
    seconds = options.seconds_or(SECONDS)
    calls = options.calls or ours.CALLS
    modules = {OTHERS[name].module for name in (OTHERS if options.peers is None else options.peers)}
    peaks = peak.measure(seconds)
    with ExitStack() as stack:
        known: MutableMapping[str, Outcome] = {}
        if options.reuse_peers:
            KEPT_PEERS.mkdir(parents=True, exist_ok=True)
            known = stack.enter_context(shelve.open(KEPT_PEERS / "times"))
        processes = {name: stack.enter_context(fresh_process()) for name in (OURS, *modules)}
        for title, case in _choose_cases(options):
            outcomes = processes[OURS].submit(ours.measure, case, calls, seconds).result()
            for call, mine in outcomes.items():
                row = Row(case=title, call=call, dtype=case.dtype)
                yield row.timing(mine)
                if call == "counts" and mine["status"] == "ok":
                    n_moves = case.total_steps - case.n_sequences  # a first step needs no product
                    share = peak.share(case.n_states, n_moves, mine["best_s"], peaks[case.dtype])
                    yield row.holding("share of peak", share, "share")
                for name, theirs in _peer_outcomes(case, call, seconds, processes, known).items():
                    yield row.by(name).timing(theirs)


def _ratio(case: Figures) -> float:
    return case.ratio(case.fastest_peer())


def _goal(case: Figures) -> str:
    if case.call.startswith("pack"):
        return markdown.ABSENT
    if case.call != "counts":
        return at_least(_ratio(case), GOAL)
    (sizes,) = re.findall(r"K=(\d+) C=\d+ (\d+) x (\d+)", case.case.replace(",", ""))
    n_states, n_sequences, n_steps = map(int, sizes)
    if n_states <= FEW_STATES and n_sequences * n_steps >= MANY_STEPS:
        return at_least(_ratio(case), HIGH_GOAL)
    if _ratio(case) < GOAL:
        share = case.value(measure="share of peak")
        limit = f"at least {GOAL}x or {SHARE_OF_PEAK:.0%} of peak ({share:.0%})"
        return markdown.verdict(limit, share >= SHARE_OF_PEAK)
    return at_least(_ratio(case), GOAL)


def lines(case: Figures) -> Iterator[Cells]:
    yield case.beside_fastest_peer() | {"Goal": _goal(case)}


def _order(case: Figures) -> float:
    return -math.inf if math.isnan(_ratio(case)) else _ratio(case)


PART = Part("drawn", "Shapes drawn at random", METHOD, measure, [Table(lines, order=_order)])
