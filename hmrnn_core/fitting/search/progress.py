"""A progress bar that appears once a fit has taken a while."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

import numpy as np

from hmrnn_core.fitting.search.multistart import MultiStart
from hmrnn_core.kernels.optimize.runs import STALLED

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY_SECONDS = 1.0


def _open_bar(n_starts: int) -> "tqdm":
    from tqdm import tqdm

    class Bar(tqdm):  # tqdm's own lock would fix multiprocessing's start method
        monitor_interval = 0
        _lock = threading.RLock()

    total, unit = (n_starts, " starts") if n_starts > 1 else (None, " passes")
    return Bar(desc="fit", total=total, unit=unit, leave=False, miniters=0)


class Progress:
    """Call it with a `MultiStart`. Unless `wanted` says, it shows only if stderr is a terminal."""

    def __init__(self, wanted: bool | None, n_starts: int) -> None:
        self._wanted = None if wanted is None else bool(wanted)
        self._n_starts = n_starts
        self._due = time.monotonic() + (0 if wanted else DELAY_SECONDS)
        self._bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, multistart: MultiStart) -> None:
        if self._wanted is False or time.monotonic() < self._due:
            return
        if self._bar is None:
            self._wanted = bool(self._wanted or (sys.stderr and sys.stderr.isatty()))
            if not self._wanted:
                return
            self._bar = _open_bar(self._n_starts)
        runs = multistart.runs
        done = np.sum(runs["status"] > STALLED) if self._n_starts > 1 else runs["passes"].sum()
        if self._n_starts > 1:
            self._bar.total = max(self._n_starts, runs.size)
        self._bar.set_postfix_str(f"best {runs['objective'].max():.3f}", refresh=False)
        self._bar.update(int(done) - self._bar.n)
