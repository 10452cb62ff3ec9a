"""The plot of the timed passes."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from bench import markdown

COLOURS = {"ours": "#1565c0", "peer": "#78848c", "reference": "#cfd8dc"}
COLUMNS = 4


def draw(run: pd.DataFrame, path: Path) -> None:
    """A panel for each workload of one run, with a bar for each adapter on a log scale."""
    workloads = run.groupby("workload", sort=False)
    n_columns = min(COLUMNS, len(workloads))
    n_rows = -(-len(workloads) // n_columns)
    figure = Figure(figsize=(max(3.6 * n_columns, 8), 2.7 * n_rows + 0.6), layout="constrained")
    first = run.iloc[0]
    figure.suptitle(
        "Time for the log-likelihood and all expected counts (log scale, shorter is faster)\n"
        f"{first['dtype']}, {first.cpu}, {first.threads} threads"
    )
    for position, (name, rows) in enumerate(workloads, start=1):
        shape = rows.iloc[0]
        axes = figure.add_subplot(n_rows, n_columns, position)
        axes.set_title(
            f"{name}: K={shape.n_states}, {shape.n_sequences:,} x {shape.n_steps:,}", fontsize=10
        )
        timed = rows[rows.status == "ok"]
        if timed.empty:
            continue
        timed = timed.sort_values("best_s", ascending=False)
        bars = axes.barh(timed.adapter, timed.best_s, color=timed.role.map(COLOURS), log=True)
        axes.bar_label(bars, timed.best_s.map(markdown.duration), padding=3, fontsize=9)
        axes.set_xlim(timed.best_s.min() / 3, timed.best_s.max() * 12)
        axes.xaxis.set_visible(False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)
