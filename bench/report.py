"""The Markdown report of the timed passes."""

import pandas as pd

from bench import markdown
from bench.adapters import NUMPY, TORCH


def torch_allowance(pass_seconds: float) -> float:
    """The most that forward and backward through torch may cost, given the bare pass."""
    return 1.5 * pass_seconds + 100e-6


def blocks(results: pd.DataFrame) -> list[str]:
    """For each dtype: the comparison, every adapter's times, what was not timed, the machine."""
    text = ["# One pass: the log-likelihood and all expected counts"]
    for dtype, run in results.groupby("dtype", sort=False):
        workloads = [rows for _, rows in run.groupby("workload", sort=False)]
        text += [f"## {dtype}", markdown.table([_comparison(rows) for rows in workloads])]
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
    } | dict.fromkeys(
        ("hmrnn", "Fastest peer", "Ratio", "First floor", "Goal", "Through torch", "Allowance"),
        markdown.ABSENT,
    )
    if NUMPY.name not in timed.index:
        return line
    ours = timed.best_s[NUMPY.name]
    line["hmrnn"] = markdown.duration(ours)

    if (timed.role == "peer").any():
        peers = timed.best_s[timed.role == "peer"]
        ratio = peers.min() / ours
        line["Fastest peer"] = f"{peers.idxmin()}, {markdown.duration(peers.min())}"
        line["Ratio"] = f"{ratio:.1f}x"
        for title, target in (("First floor", shape["floor"]), ("Goal", shape["goal"])):
            if pd.notna(target):
                line[title] = markdown.verdict(f"{target:g}x", ratio >= target)

    if TORCH.name in timed.index:
        through_torch, allowed = timed.best_s[TORCH.name], torch_allowance(ours)
        line["Through torch"] = markdown.duration(through_torch)
        line["Allowance"] = markdown.verdict(markdown.duration(allowed), through_torch <= allowed)
    return line


def _times(rows: pd.DataFrame, column: str) -> dict[str, str]:
    return {"Workload": rows.workload.iloc[0]} | {
        row.adapter: markdown.duration(getattr(row, column)) if row.status == "ok" else row.status
        for row in rows.itertuples()
    }
