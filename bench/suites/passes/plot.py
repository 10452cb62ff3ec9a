"""The plots of the timed passes."""

from collections.abc import Sequence
from pathlib import Path

from bench.adapters import NUMPY, OTHERS, TORCH
from bench.report.figures import Figures, by_case
from bench.report.rows import TIME, Row

COLOURS = {"ours": "#1565c0", "peer": "#78848c", "reference": "#cfd8dc"}
SHOWN = {adapter.name: COLOURS[adapter.role] for adapter in (NUMPY, TORCH, *OTHERS.values())}
COLUMNS = 4


def _draw_one(cases: Sequence[Figures], path: Path) -> None:
    """A panel for each workload, with a bar for each library on a log scale."""
    from matplotlib.figure import Figure  # the processes that measure do without it

    n_columns = min(COLUMNS, len(cases))
    n_rows = -(-len(cases) // n_columns)
    figure = Figure(figsize=(max(3.6 * n_columns, 8), 2.7 * n_rows + 0.6), layout="constrained")
    hardware = dict.fromkeys(case.rows[0].hardware for case in cases)
    figure.suptitle(
        "Time for the log-likelihood and all expected counts (log scale, shorter is faster)\n"
        f"{cases[0].dtype}, {'; '.join(hardware)}"
    )
    for position, case in enumerate(cases, start=1):
        axes = figure.add_subplot(n_rows, n_columns, position)
        axes.set_title(case.case, fontsize=10, loc="right")
        rows = sorted(case.rows, key=lambda row: -row.value)
        times = [row.value for row in rows]
        colours = [SHOWN[row.variant] for row in rows]
        bars = axes.barh([row.variant for row in rows], times, color=colours, log=True)
        axes.bar_label(bars, [row.shown for row in rows], padding=3, fontsize=9)
        axes.set_xlim(min(times) / 3, max(times) * 12)
        axes.xaxis.set_visible(False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)


def draw(rows: Sequence[Row], folder: Path) -> list[Path]:
    """A file for each dtype that has times."""
    timed = [row for row in rows if row.measure == TIME and row.has_value and row.variant in SHOWN]
    paths = []
    for dtype in dict.fromkeys(row.dtype for row in timed):
        paths.append(folder / f"passes-{dtype}.png")
        _draw_one(list(by_case(row for row in timed if row.dtype == dtype).values()), paths[-1])
    return paths
