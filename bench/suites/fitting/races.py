"""The measurements of `fit`. Each builds its kernels before it times."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import hmrnn_core as hmrnn
from bench.harness.outcomes import timed
from bench.report.rows import TIME, Row
from bench.suites.fitting.data import Target
from bench.timing import time_call, time_once
from examples.paper import recovery

SAME_VALUE = 0.01
RACED_METHODS = ("baum-welch", "gradient")
ALL_METHODS = ("baum-welch", "auto", "gradient")

Runs = Sequence[tuple[hmrnn.Sequences, hmrnn.HMM]]  # data, each with a start


def defaults(title: str, target: Target, n_seeds: int) -> Iterator[Row]:
    """`fit` with nothing set but the number of states and any structural zeros."""
    fit = partial(
        hmrnn.fit, target.data, n_states=target.n_states, zeros=target.zeros, progress=False
    )
    fit(seed=0)  # only a whole fit meets every kernel
    runs = [time_once(partial(fit, seed=seed)) for seed in range(n_seeds)]
    values = np.array([result.log_likelihood for result, _ in runs])
    seconds = np.array([spent for _, spent in runs])
    best = max(target.best, values.max())
    row = Row(case=title)
    yield row.holding("states", target.n_states, "count")
    yield row.holding("best known", best, "nat")
    yield row.holding("worst seed", values.min(), "nat")
    yield row.holding("seeds", n_seeds, "count")
    yield row.holding("seeds at the best", np.sum(values >= best - SAME_VALUE), "count")
    yield row.holding("median time", float(np.median(seconds)), "s")
    yield row.holding("worst time", seconds.max(), "s")


def _leads(row: Row, lead: np.ndarray) -> Iterator[Row]:
    yield row.holding("ends higher", np.sum(lead > SAME_VALUE), "count")
    yield row.holding("ends lower", np.sum(lead < -SAME_VALUE), "count")


def _from_one_start(data: hmrnn.Sequences, start: hmrnn.HMM, seconds: float) -> np.ndarray:
    """For each raced method: the end, and the passes and seconds to the lower end."""
    fit = partial(hmrnn.fit, data, start=start, progress=False)
    ends = [fit(method=method) for method in RACED_METHODS]
    common = min(end.log_likelihood for end in ends) - SAME_VALUE
    rows = []
    for end in ends:
        cut = partial(fit, method=end.method, max_iter=int(np.argmax(end.history >= common)))
        rows.append((end.log_likelihood, cut().n_passes, time_call(cut, seconds).best_s))
    return np.array(rows)


def methods(title: str, runs: Runs, seconds: float) -> Iterator[Row]:
    """Both methods from each start, each stopped at the update that reaches their common value."""
    found = np.array([_from_one_start(*run, seconds / (2 * len(runs))) for run in runs])
    yield Row(case=title).holding("starts", len(runs), "count")
    for method, (_, n_passes, spent) in zip(RACED_METHODS, found.sum(0), strict=True):
        row = Row(case=title, variant=f"hmrnn {method}")
        yield row.holding(TIME, spent, "s")
        yield row.holding("passes", n_passes, "count")
    yield from _leads(Row(case=title, variant="hmrnn gradient"), found[:, 1, 0] - found[:, 0, 0])


def grid_runs(n_starts: int) -> Runs:
    """Each sequence of the paper's section 4.1 with each of its starts."""
    design = recovery.simulate(recovery.GRID, n_starts)
    return [
        (data, hmrnn.HMM(*recovery.parts(start)))
        for data, starts in zip(
            map(hmrnn.Sequences, design.observations), design.starts, strict=True
        )
        for start in starts
    ]


def drawn_runs(target: Target, n_starts: int) -> Runs:
    """Starts drawn as in section 4.1: every row uniformly."""
    rng = np.random.default_rng(0)
    k = target.n_states
    rows = ((k, None), (k, k), (target.data.n_symbols, k))
    return [
        (target.data, hmrnn.HMM(*(rng.dirichlet(np.ones(size), n) for size, n in rows)))
        for _ in range(n_starts)
    ]


def against_hmmlearn(n_starts: int, seconds: float) -> Iterator[Row]:
    """One call with restarts for each sequence, against one hmmlearn fit for each start."""
    design = recovery.simulate(recovery.GRID, n_starts)
    peer = recovery.run(recovery.hmmlearn, design)
    row = Row(case=f"{len(design.observations)} sequences, {n_starts} starts", variant="hmmlearn")
    yield row.holding(TIME, peer.seconds, "s")
    yield row.holding("mean best", peer.log_likelihood.mean(), "nat")

    def fit_all(method: str) -> np.ndarray:
        fit = partial(hmrnn.fit, n_states=2, n_symbols=2, restarts=n_starts, method=method)
        return np.array([fit(x, seed=n).log_likelihood for n, x in enumerate(design.observations)])

    for method in ALL_METHODS:
        values = fit_all(method)
        row = row.by(f"hmrnn {method}")
        yield row.timing(timed(partial(fit_all, method), seconds))
        yield row.holding("mean best", values.mean(), "nat")
        yield from _leads(row, values - peer.log_likelihood)
