"""The table of the GPU workloads."""

from collections.abc import Sequence

from bench import markdown
from bench.adapters import Adapter
from bench.gpu.lineup import DTYPE, EAGER, GOAL_SECONDS, GRAPH
from bench.gpu.waves import Outcomes
from bench.workloads import Workload


def blocks(
    outcomes: Outcomes, adapters: Sequence[Adapter], workloads: Sequence[Workload], judged: bool
) -> list[str]:
    """The table and what was not timed. Goals get a verdict only if `judged`."""
    untimed = [
        f"- {adapter} on {workload}, {row['status']}: {row['reason']}"
        for (workload, adapter), row in outcomes.items()
        if row["status"] != "ok"
    ]
    return [
        f"Best times for the value and the gradient in {DTYPE} without TF32, waiting for the "
        "device, after checking each answer. A ratio is the fastest peer's time over ours. The "
        f"goals are judged on {GRAPH.name}: forward and backward replayed as a CUDA graph.",
        markdown.table([_line(outcomes, adapters, workload, judged) for workload in workloads]),
        *(["Not timed:", "\n".join(untimed)] if untimed else []),
    ]


def _line(
    outcomes: Outcomes, adapters: Sequence[Adapter], workload: Workload, judged: bool
) -> dict[str, str]:
    rows = {adapter: outcomes[workload.name, adapter.name] for adapter in adapters}
    times = {adapter: row["best_s"] for adapter, row in rows.items() if row["status"] == "ok"}
    line = {
        "Workload": workload.name,
        "K": f"{workload.n_states:,}",
        "C": f"{workload.n_symbols:,}",
        "N x T": f"{workload.n_sequences:,} x {workload.n_steps:,}",
    }
    for adapter, row in rows.items():
        line[adapter.name] = (
            markdown.duration(times[adapter]) if adapter in times else row["status"]
        )
    line |= dict.fromkeys(("Fastest peer", "Eager ratio", "Graph ratio"), markdown.ABSENT)

    goals = []
    peers = [adapter for adapter in times if adapter.role == "peer"]
    if peers:
        fastest = min(peers, key=times.__getitem__)
        line["Fastest peer"] = fastest.name
        for title, ours in (("Eager ratio", EAGER), ("Graph ratio", GRAPH)):
            if ours in times:
                line[title] = f"{times[fastest] / times[ours]:.1f}x"
        if GRAPH in times and workload.goal:
            met = times[fastest] / times[GRAPH] >= workload.goal
            goals.append(markdown.verdict(f"{workload.goal:g}x", met))
    if GRAPH in times and (limit := GOAL_SECONDS.get(workload.name)):
        goals.append(markdown.verdict(f"under {markdown.duration(limit)}", times[GRAPH] < limit))
    return line | {"Goal": "; ".join(goals) if goals and judged else markdown.ABSENT}
