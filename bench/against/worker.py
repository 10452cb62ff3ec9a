"""The jobs of a process that has one tree's `hmrnn_core` and this checkout's benchmarks."""

import sys
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench import suites
from bench.adapters.interface import Run
from bench.harness.answers import on_host
from bench.harness.options import Options
from bench.timing import time_call


@lru_cache(1)
def _warm_call(suite: str, options: Options, case: str) -> Run:
    calls = suites.load(suite).calls
    assert calls
    run = calls(options)[case]()
    run()
    return run


def require_origin(tree: Path) -> None:
    """Refuse to go on if an install has supplied any module in place of the tree's own."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None) if name.split(".")[0] == "hmrnn_core" else None
        if file and not Path(file).resolve().is_relative_to(tree.resolve()):
            raise RuntimeError(f"{name} comes from {file}, which is not in {tree}")


def answer(suite: str, options: Options, case: str, tree: Path) -> list[np.ndarray]:
    parts = [on_host(part) for part in _warm_call(suite, options, case)()]
    require_origin(tree)
    return parts


def best_time(suite: str, options: Options, case: str, seconds: float) -> float:
    return time_call(_warm_call(suite, options, case), seconds).best_s
