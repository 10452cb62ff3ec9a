"""Fresh processes for measurements. Importing this imports neither hmrnn nor Numba."""

import multiprocessing
import os
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

from bench import internals


def fresh_process(tree: Path | None = None, /, **environment: str) -> Executor:
    """One new interpreter, which inherits no thread pool and no memory.

    A library's idle threads spin for a while after each call, and slow whatever is timed next.
    `environment` is set before a job's modules are imported. `hmrnn_core` comes from `tree`, if
    that is given, and runs at full speed from its second call on.
    """
    spawn = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, spawn, _set_up, (tree, environment))


def _set_up(tree: Path | None, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    if tree:
        sys.path.insert(0, str(tree))  # `bench` is imported by now, so it stays this checkout's
    internals.specialise_at_once()
