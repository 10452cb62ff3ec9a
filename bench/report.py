"""The Markdown report of the timed passes."""

import pandas as pd

from bench import markdown, peak
from bench.adapters import NUMPY, TORCH, TORCH_TENSOR, TORCH_WEIGHTED

# The most that forward and backward through torch may cost: so many bare passes, plus seconds.
ALLOWANCES = {
    TORCH.name: ("On a Sequences", 1.2, 80e-6),
    TORCH_TENSOR.name: ("On a new tensor", 2.0, 100e-6),
    TORCH_WEIGHTED.name: ("With upstream weights", 1.7, 100e-6),
}


def blocks(results: pd.DataFrame) -> list[str]:
    """For each dtype: the comparison, every adapter's times, what was not timed, the machine."""
    text = ["# One pass: the log-likelihood and all expected counts"]
    for dtype, run in results.groupby("dtype", sort=False):
        workloads = [rows for _, rows in run.groupby("workload", sort=False)]
        text += [f"## {dtype}", markdown.table([_comparison(rows) for rows in workloads])]
        text += [
            f"The limit is 6 K^2 flops a step at {run.peak_flops.iloc[0] / 1e9:.0f} GFLOP/s, the "
            "speed of a large matrix product.",
            "Forward and backward through torch, with what each is allowed:",
            markdown.table([_through_torch(rows) for rows in workloads]),
        ]
        for column, title in (
            ("best_s", "Best time of each adapter"),
            ("first_call_s", "First call, with compiling or loading from a compile cache"),
        ):
            text += [f"{title}:", markdown.table([_times(rows, column) for rows in workloads])]
        untimed = [
            f"- {row.adapter} on {row.workload}, {row.status}: {row.reason}"
            for row in run[run.status != "ok"].itertuples()
        ]
        if untimed:
            text += ["Not timed:", "\n".join(untimed)]
        versions = dict.fromkeys(", ".join(run.versions).split(", "))
        text.append(markdown.conditions({**run.iloc[0], "versions": ", ".join(versions)}))
    return text


def _comparison(rows: pd.DataFrame) -> dict[str, str]:
    shape = rows.iloc[0]
    timed = rows[rows.status == "ok"].set_index("adapter")
    line = {
        "Workload": shape.workload,
        "K": f"{shape.n_states:,}",
        "C": f"{shape.n_symbols:,}",
        "N x T": f"{shape.n_sequences:,} x {shape.n_steps:,}",
    } | dict.fromkeys(("hmrnn", "Fastest peer", "Ratio", "Goal", "Share of limit"), markdown.ABSENT)
    if NUMPY.name not in timed.index:
        return line
    ours = timed.best_s[NUMPY.name]
    line["hmrnn"] = markdown.duration(ours)
    share = peak.share(shape.n_states, shape.n_sequences * shape.n_steps, ours, shape.peak_flops)
    line["Share of limit"] = f"{share:.1%}"

    if (timed.role == "peer").any():
        peers = timed.best_s[timed.role == "peer"]
        ratio = peers.min() / ours
        line["Fastest peer"] = f"{peers.idxmin()}, {markdown.duration(peers.min())}"
        line["Ratio"] = f"{ratio:.1f}x"
        if pd.notna(shape.goal):
            line["Goal"] = markdown.verdict(f"{shape.goal:g}x", ratio >= shape.goal)
    return line


def _through_torch(rows: pd.DataFrame) -> dict[str, str]:
    times = rows[rows.status == "ok"].set_index("adapter").best_s
    line = {"Workload": rows.workload.iloc[0]}
    for name, (title, passes, seconds) in ALLOWANCES.items():
        line[title] = markdown.ABSENT
        if name in times and NUMPY.name in times:
            allowed = passes * times[NUMPY.name] + seconds
            cost = f"{markdown.duration(times[name])} of {markdown.duration(allowed)}"
            line[title] = markdown.verdict(cost, times[name] <= allowed)
    return line


def _times(rows: pd.DataFrame, column: str) -> dict[str, str]:
    return {"Workload": rows.workload.iloc[0]} | {
        row.adapter: markdown.duration(getattr(row, column)) if row.status == "ok" else row.status
        for row in rows.itertuples()
    }
