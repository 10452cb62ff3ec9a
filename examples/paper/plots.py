"""The plots of section 4.1."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from examples.paper.agreement import ordered_pairs
from examples.paper.recovery import Array, Result

COLOURS = ("#D55E00", "#0072B2", "#009E73")


def likelihoods(results: Mapping[str, Result], path: Path) -> None:
    """The first method's best log-likelihoods against the others'."""
    (name, first), *others = results.items()
    figure = Figure((9, 3.8), layout="constrained")
    level, gap = figure.subplots(1, 2)
    ours = first.log_likelihood
    level.axline((ours[0], ours[0]), slope=1, color="0.7", linewidth=1, zorder=0)
    gap.axhline(0, color="0.7", linewidth=1, zorder=0)
    for (other, result), colour, marker in zip(others, COLOURS[1:], "x+", strict=True):
        level.scatter(ours, result.log_likelihood, color=colour, marker=marker, label=other)
        gap.scatter(ours, ours - result.log_likelihood, color=colour, marker=marker)
    level.set(xlabel=f"{name} log-likelihood", ylabel="Other method's log-likelihood")
    gap.set(xlabel=f"{name} log-likelihood", ylabel=f"{name} minus the other method")
    level.legend(frameon=False)
    figure.savefig(path, dpi=110)


def estimates(results: Mapping[str, Result], truth: Array, path: Path) -> None:
    """Each method's estimates, in a box for each true value."""
    figure = Figure((9, 3.8), layout="constrained")
    titles = "Chance of staying in a state", "Chance of emitting symbol 0"
    for part, (axes, title) in enumerate(zip(figure.subplots(1, 2), titles, strict=True)):
        true = ordered_pairs(truth)[part].round(2)
        values = np.unique(true)
        at = np.arange(len(values))
        for i, (name, result) in enumerate(results.items()):
            found = ordered_pairs(result.models)[part]
            axes.boxplot(
                [found[true == value] for value in values],
                positions=at + 0.25 * (i - 1),
                widths=0.2,
                patch_artist=True,
                boxprops={"facecolor": COLOURS[i], "alpha": 0.7},
                medianprops={"color": "black"},
                flierprops={"markersize": 3},
                label=name,
            )
        axes.hlines(values, at - 0.45, at + 0.45, "black", "dotted", label="Truth")
        axes.set_xticks(at, [f"{value:.2f}" for value in values])
        axes.set(title=title, xlabel="True value", ylabel="Estimate", ylim=(-0.03, 1.03))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=110)
