"""The three measurements. Each compiles before it times."""

from collections.abc import Sequence
from functools import partial
from time import perf_counter

import numpy as np

import hmrnn_core as hmrnn
from bench import markdown
from bench.fitting.data import Target
from bench.timing import time_call
from examples.paper import recovery

SAME_VALUE = 0.01
MOST_SECONDS = 5
RATIO_GOALS = {"baum-welch": 30, "auto": 100, "gradient": None}

Line = dict[str, str]


def defaults(title: str, target: Target, n_seeds: int) -> Line:
    """`fit` with nothing set but the number of states and any structural zeros."""
    fit = partial(
        hmrnn.fit, target.data, n_states=target.n_states, zeros=target.zeros, progress=False
    )
    fit(seed=0)  # only a whole fit meets every kernel
    values, seconds = [], []
    for seed in range(n_seeds):
        began = perf_counter()
        values.append(fit(seed=seed).log_likelihood)
        seconds.append(perf_counter() - began)
    best = max(target.best, *values)
    reached = sum(value >= best - SAME_VALUE for value in values)
    worst = max(seconds)
    return {
        "Data": title,
        "K": str(target.n_states),
        "Best known": f"{best:.3f}",
        "Worst seed": f"{min(values):.3f}",
        "Seeds within 0.01": markdown.verdict(f"{reached} of {n_seeds}", reached == n_seeds),
        "Median time": markdown.duration(float(np.median(seconds))),
        "Worst time": markdown.verdict(markdown.duration(worst), worst <= MOST_SECONDS),
    }


def _from_one_start(data: hmrnn.Sequences, start: hmrnn.HMM, seconds: float) -> np.ndarray:
    """For Baum-Welch, then gradient: the end, and the passes and seconds to the lower end."""
    fit = partial(hmrnn.fit, data, start=start, progress=False)
    ends = [fit(method=method) for method in ("baum-welch", "gradient")]
    common, rows = min(end.log_likelihood for end in ends) - SAME_VALUE, []
    for end in ends:
        cut = partial(fit, method=end.method, max_iter=int(np.argmax(end.history >= common)))
        rows.append((end.log_likelihood, cut().n_passes, time_call(cut, seconds).best_s))
    return np.array(rows)


def methods(title: str, runs: Sequence[tuple[hmrnn.Sequences, hmrnn.HMM]], seconds: float) -> Line:
    """Both methods from each start, each stopped at the update that reaches their common value."""
    found = np.array([_from_one_start(*run, seconds / (2 * len(runs))) for run in runs])
    (_, em_passes, em_seconds), (_, passes, gradient_seconds) = found.sum(0)
    lead, ratio = found[:, 1, 0] - found[:, 0, 0], em_seconds / gradient_seconds
    return {
        "Data": title,
        "Starts": str(len(runs)),
        "Baum-Welch": f"{markdown.duration(em_seconds)}, {em_passes:.0f} passes",
        "Gradient": f"{markdown.duration(gradient_seconds)}, {passes:.0f} passes",
        "Ratio": markdown.verdict(f"{ratio:.2f}x", ratio >= 1),
        "Gradient ends higher, lower": f"{sum(lead > SAME_VALUE)}, {sum(lead < -SAME_VALUE)}",
    }


def grid_runs(design: recovery.Design) -> list[tuple[hmrnn.Sequences, hmrnn.HMM]]:
    """Each sequence of the paper's section 4.1 with each of its starts."""
    return [
        (data, hmrnn.HMM(*recovery.parts(start)))
        for data, starts in zip(
            map(hmrnn.Sequences, design.observations), design.starts, strict=True
        )
        for start in starts
    ]


def drawn_runs(target: Target, n_starts: int) -> list[tuple[hmrnn.Sequences, hmrnn.HMM]]:
    """Starts drawn as in section 4.1: every row uniformly."""
    rng, k = np.random.default_rng(0), target.n_states
    rows = ((k, None), (k, k), (target.data.n_symbols, k))
    return [
        (target.data, hmrnn.HMM(*(rng.dirichlet(np.ones(size), n) for size, n in rows)))
        for _ in range(n_starts)
    ]


def against_hmmlearn(design: recovery.Design, seconds: float) -> list[Line]:
    """One call with restarts for each sequence, against one hmmlearn fit for each start."""
    n_sequences, n_starts = design.starts.shape[:2]
    peer = recovery.run(recovery.hmmlearn, design)

    def line(title: str, values: np.ndarray, spent: float, goal: int | None) -> Line:
        ratio, lead = peer.seconds / spent, values - peer.log_likelihood
        mean = f"{values.mean():.3f}"
        return {
            "Fits": title,
            "Time": markdown.duration(spent),
            "Ratio": f"{ratio:.1f}x",
            "Goal": markdown.verdict(f"{goal}x", ratio >= goal) if goal else markdown.ABSENT,
            "Mean best": markdown.verdict(mean, lead.mean() >= -SAME_VALUE) if goal else mean,
            "Higher, lower than hmmlearn": f"{sum(lead > SAME_VALUE)}, {sum(lead < -SAME_VALUE)}",
        }

    def fit_all(method: str) -> np.ndarray:
        fit = partial(hmrnn.fit, n_states=2, n_symbols=2, restarts=n_starts, method=method)
        return np.array([fit(x, seed=n).log_likelihood for n, x in enumerate(design.observations)])

    lines = [line(f"hmmlearn, {peer.updates.size} fits", peer.log_likelihood, peer.seconds, None)]
    for method, goal in RATIO_GOALS.items():
        values, spent = fit_all(method), time_call(partial(fit_all, method), seconds).best_s
        lines.append(line(f'"{method}", {n_sequences} calls', values, spent, goal))
    return lines
