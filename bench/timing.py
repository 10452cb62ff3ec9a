"""Timing one call many times."""

import gc
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np

MIN_REPEATS = 3


class Timing(NamedTuple):
    """Seconds a call. Other work on the machine only ever adds time, so ratios use `best_s`."""

    best_s: float
    q10_s: float
    median_s: float
    q90_s: float
    repeats: int


def time_call(call: Callable[[], object], seconds: float) -> Timing:
    """Repeat `call` for about `seconds`, with the garbage collector held off."""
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
