"""Our calls beside their fastest peers, case by case."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack

from bench import markdown, peak
from bench.isolation import fresh_process
from bench.measure import Row, cell, outcome_in
from bench.surface import ours, peers
from bench.surface.cases import Case
from bench.verdicts import Line, at_least, notes_on

GOAL, SHARE_OF_PEAK = 2, 0.7
# A pass over enough steps with few states has a higher goal.
HIGH_GOAL, FEW_STATES, MANY_STEPS = 8, 16, 10_000


def judge(case: Case, call: str, mine: Row, theirs: Mapping[str, Row], peak_flops: float) -> Line:
    cells = {"Shape": str(case), "Call": call, "hmrnn": cell(mine)}
    cells |= dict.fromkeys(("Fastest peer", "Ratio", "Goal"), markdown.ABSENT)
    notes = notes_on(f"{call} at {case}", {"hmrnn": mine, **theirs})
    timed = {name: row for name, row in theirs.items() if row["status"] == "ok"}
    if mine["status"] != "ok" or not timed:
        return Line(cells, None if mine["status"] == "ok" else 0, notes)

    name, fastest = min(timed.items(), key=lambda item: item[1]["best_s"])
    ratio = fastest["best_s"] / mine["best_s"]
    high = call == "counts" and case.n_states <= FEW_STATES and case.total_steps >= MANY_STEPS
    verdict, margin = at_least(ratio, HIGH_GOAL if high else GOAL)
    if call == "counts" and not high and margin < 1:
        n_moves = case.total_steps - case.n_sequences  # a first step needs no product
        share = peak.share(case.n_states, n_moves, mine["best_s"], peak_flops)
        margin = max(margin, share / SHARE_OF_PEAK)
        verdict = markdown.verdict(
            f"{GOAL}x or {SHARE_OF_PEAK:.0%} of peak ({share:.0%})", margin >= 1
        )
    about = "~" if fastest["estimated"] else ""
    cells |= {"Fastest peer": f"{name}, {about}{cell(fastest)}", "Ratio": f"{ratio:.1f}x"}
    return Line(cells | {"Goal": verdict}, margin, notes)


def _peer_outcomes(
    case: Case,
    call: str,
    seconds: float,
    processes: Mapping[str, Executor],
    known: MutableMapping[str, Row],
) -> dict[str, Row]:
    outcomes = {}
    for peer in peers.rivals(case, call):
        if peer.adapter.module in processes:
            key = f"{case!r} {peer.adapter.name} {peer.call}"
            if key not in known or known[key]["status"] == "failed":
                process = processes[peer.adapter.module]
                known[key] = outcome_in(process, peers.measure, peer, case, seconds)
            outcomes[peer.adapter.name] = known[key]
    if call == "baum_welch" and outcomes:
        update = processes["hmrnn"].submit(peers.measure_update, case, seconds).result()
        for name, row in outcomes.items():
            if row["status"] == "ok":
                outcomes[name] = row | {"best_s": row["best_s"] + update}
    return outcomes


def compare(
    cases: Mapping[str, Case],
    calls: Sequence[str],
    modules: Sequence[str],
    seconds: float,
    known: MutableMapping[str, Row],
) -> Iterator[Line]:
    """A line for each case and call. Peers' outcomes are taken from `known`, or added to it."""
    peaks = peak.measure(seconds)
    with ExitStack() as stack:
        processes = {name: stack.enter_context(fresh_process()) for name in ("hmrnn", *modules)}
        for name, case in cases.items():
            mine = processes["hmrnn"].submit(ours.measure, case, calls, seconds).result()
            for call in calls:
                theirs = _peer_outcomes(case, call, seconds, processes, known)
                line = judge(case, call, mine[call], theirs, peaks[case.dtype])
                yield line._replace(cells={"Case": name} | line.cells)
