"""Plots of fits, models and decoded states. They need the `plot` extra.

Each draws on `ax` and returns it. Only without one does it use pyplot, for a new figure.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmrnn_core.data.contents import pack
from hmrnn_core.data.forms import Lengths
from hmrnn_core.data.observations import read_rows
from hmrnn_core.data.sequences import Data, Sequences, check_symbols
from hmrnn_core.fitting.compare import Comparison
from hmrnn_core.fitting.result import Fit
from hmrnn_core.inference.calls import ImpossibleSequenceError
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import Array

try:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.image import AxesImage
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plots need matplotlib: pip install 'hmrnn[plot]'") from error

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for text that users wrote
MOST_COLUMNS = 2000  # more than a figure has pixels for
MOST_TICKS = 24
MOST_NUMBERS = (12, 20)  # the rows and columns of parameters that have room for their values
_SHADES: dict[str, Any] = {
    "cmap": "Blues",
    "vmin": 0,
    "vmax": 1,
    "aspect": "auto",
    "interpolation": "nearest",
}


def _axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def _count_along(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def convergence(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """A fit's log-likelihood after each update."""
    ax = _axes(ax)
    history = np.asarray(fit.history)
    ax.plot(history, marker="." if history.size <= 50 else "")
    ax.set(xlabel="update", ylabel="log-likelihood")
    ax.ticklabel_format(axis="y", useOffset=False)
    _count_along(ax.xaxis)
    return ax


def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each method's best log-likelihood so far against time, from the result of `compare`."""
    ax = _axes(ax)
    lines = []
    for row in result.rows:
        trace = row.trace_seconds, row.trace_log_likelihood
        lines += ax.plot(*trace, drawstyle="steps-post", marker="o", markevery=slice(-1, None))
    ax.set(xlabel="seconds", ylabel="best log-likelihood so far")
    ax.ticklabel_format(axis="y", useOffset=False)
    legend = ax.legend(lines, ["method"] * len(lines), loc="lower right")
    for text, row in zip(legend.get_texts(), result.rows, strict=True):
        text.set(text=row.method, **LITERAL)
    return ax


def _draw_matrix(panel: Axes, matrix: Array, names: Sequence[object], numbered: bool) -> AxesImage:
    image = panel.imshow(matrix, **_SHADES)
    ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
    texts = [str(names[tick]) for tick in ticks]
    texts = [text if len(text) <= 24 else text[:21] + "..." for text in texts]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if max(map(len, texts)) > 2 else {}
    panel.set_xticks(ticks, texts, rotation_mode="anchor", **slant, **LITERAL)
    _count_along(panel.yaxis)
    for (i, j), p in np.ndenumerate(matrix) if numbered else ():
        text = "0" if p == 0 else "<.01" if p < 0.005 else f"{p:.2f}".removeprefix("0")
        panel.text(j, i, text, ha="center", va="center", size=8, color="w" if p > 0.55 else "k")
    return image


def parameters(model: HMM, *, ax: Axes | None = None) -> Axes:
    """The initial, transition and emission probabilities, as three of `ax.child_axes`."""
    k = model.n_states
    c = model.n_symbols
    widths = np.array([max(1, min(k, 12) / 5), min(k, 12), min(c, 12)], float)
    ax = _axes(ax, (max(6.0, 2 + 0.45 * widths.sum()), 2.2 + 0.3 * min(k, 12)))
    ax.set_axis_off()
    widths *= 0.88 / widths.sum()
    lefts = widths.cumsum() - widths + 0.03 * np.arange(3)
    numbered = k <= MOST_NUMBERS[0] and k + c <= MOST_NUMBERS[1]
    parts = (
        ("initial", "", model.initial[:, None], [""]),
        ("transition", "next state", model.transition, range(k)),
        ("emission", "symbol", model.emission, model.labels or range(c)),
    )
    for left, width, (title, across, matrix, names) in zip(lefts, widths, parts, strict=True):
        panel = ax.inset_axes((left, 0, width, 1))
        image = _draw_matrix(panel, matrix, names, numbered)
        panel.set(title=title, xlabel=across, ylabel="" if left else "state")
        panel.tick_params(labelleft=not left, bottom=bool(across))
    # Many symbols share out their probability too thinly for a scale that ends at 1.
    if not numbered:
        peak = float(model.emission.max())
        image.set_clim(0, peak)
        panel.set_title(f"emission (darkest: {peak:.2g})")
    ax.figure.colorbar(ax.child_axes[-2].images[0], ax.inset_axes((0.97, 0, 0.02, 1)))
    return ax


def _pick(data: Sequences, sequence: int) -> tuple[int, Sequences]:
    """The index of one sequence, and that sequence alone."""
    n = operator.index(sequence) if hasattr(sequence, "__index__") else None
    if n is None or not -len(data) <= n < len(data):
        raise IndexError(f"sequence is {sequence!r}; give the place of one of the {len(data)}")
    n %= len(data)
    first, stop = data.batch.offsets[n : n + 2]
    if first == stop:
        raise ValueError(f"sequence {n} has no steps to plot")
    one = pack(read_rows(data.codes.flat[first:stop] - 1, None), labels=data.labels)
    if data.sets:
        one = one._replace(sets=data.sets, n_symbols=data.n_symbols)
    return n, Sequences(one)


def states(
    model: HMM, data: Data, sequence: int = 0, *, lengths: Lengths = None, ax: Axes | None = None
) -> Axes:
    """One sequence's smoothed states as shades, under its best path.

    Beyond `MOST_COLUMNS` steps, a column has the mean of some steps, and their commonest state.
    """
    data = model.alphabet.read(data, lengths)
    check_symbols(data, model.n_symbols)
    n, one = _pick(data, sequence)
    try:
        smoothed = model.smooth(one)[0]
        path = model.viterbi(one).path[0]
    except ImpossibleSequenceError as error:
        raise ImpossibleSequenceError(str(error).replace("sequence 0", f"sequence {n}")) from None
    n_steps, k = smoothed.shape
    edges = np.linspace(0, n_steps, min(n_steps, MOST_COLUMNS) + 1).round().astype(np.int64)
    sizes = np.diff(edges)
    shades = np.add.reduceat(smoothed, edges[:-1], dtype=np.float64) / sizes[:, None]
    visits = np.bincount(np.repeat(np.arange(sizes.size) * k, sizes) + path, None, sizes.size * k)
    ax = _axes(ax, (8.0, 1.8 + 0.3 * min(k, 12)))
    image = ax.imshow(
        shades.T, origin="lower", extent=(-0.5, n_steps - 0.5, -0.5, k - 0.5), **_SHADES
    )
    best = visits.reshape(-1, k).argmax(axis=1)
    ax.stairs(best, edges - 0.5, baseline=None, color="tab:orange", linewidth=1.5)
    name = f"sequence {n}" if data.ids is None else f"id {data.ids[n]}"
    ax.set_title(f"{name}: best path over smoothed states", **LITERAL)
    ax.set(xlabel="step", ylabel="state")
    _count_along(ax.xaxis)
    _count_along(ax.yaxis)
    ax.figure.colorbar(image, ax.inset_axes((1.02, 0, 0.02, 1)), label="probability")
    return ax
