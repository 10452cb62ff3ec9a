"""Timing calls."""

import ctypes
import gc
import platform
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np

MIN_REPEATS = 3

Result = TypeVar("Result")


class Timing(NamedTuple):
    """Seconds a call. Other work on the machine only ever adds time, so ratios use `best_s`."""

    best_s: float
    q10_s: float
    median_s: float
    q90_s: float
    repeats: int


def _keep_freed_memory() -> None:
    """Stop glibc from handing freed memory back, for every library alike.

    Whether it does depends on the process's past, and page faults can slow a torch loop by half.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        mmap_max = -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def time_call(call: Callable[[], object], seconds: float) -> Timing:
    """Repeat `call` for about `seconds`, with the garbage collector held off."""
    _keep_freed_memory()
    times: list[float] = []
    gc.disable()
    try:
        deadline = perf_counter() + seconds
        while len(times) < MIN_REPEATS or perf_counter() < deadline:
            start = perf_counter()
            call()
            times.append(perf_counter() - start)
    finally:
        gc.enable()
    best, q10, median, q90 = np.quantile(times, [0, 0.1, 0.5, 0.9]).tolist()
    return Timing(best, q10, median, q90, len(times))


def time_per_update(
    fit: Callable[[int], int], few: int, many: int, seconds: float
) -> tuple[float, float]:
    """Seconds an update, from two fits whose set-up cancels; and the seconds of the longer fit.

    `fit` takes a number of updates, and returns how many it made.
    """
    best = {}
    for n_updates in (few, many):
        if (made := fit(n_updates)) != n_updates:
            raise RuntimeError(f"the fit made {made} updates, not {n_updates}")
        best[n_updates] = time_call(partial(fit, n_updates), seconds).best_s
    return (best[many] - best[few]) / (many - few), best[many]


def time_once(call: Callable[[], Result]) -> tuple[Result, float]:
    """What `call` returns, and its seconds."""
    start = perf_counter()
    result = call()
    return result, perf_counter() - start
