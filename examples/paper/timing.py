"""How the experiments are timed, and on what."""

import os
import platform
import re
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import numba
from llvmlite.binding import get_host_cpu_name

T = TypeVar("T")
REPEATS = 3
LIBRARIES = ("numpy", "numba", "torch", "hmmlearn")
SETTINGS = ("MKL_NUM_THREADS", "NUMBA_CPU_NAME", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


def fastest(call: Callable[[], T]) -> tuple[T, float]:
    """What `call` returns, and the seconds of its fastest repeat."""
    seconds = []
    for _ in range(REPEATS):
        began = perf_counter()
        result = call()
        seconds.append(perf_counter() - began)
    return result, min(seconds)


def duration(seconds: float) -> str:
    """Three significant digits, in the unit that suits."""
    for unit, per_second in (("us", 1e6), ("ms", 1e3)):
        if seconds * per_second < 999.5:
            return f"{seconds * per_second:.3g} {unit}"
    return f"{seconds:.3g} s"


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return found[1].strip() if found else platform.processor() or platform.machine()


def conditions() -> str:
    """One sentence on the hardware, versions and settings that the times come from."""
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    settings = [f"{name}={os.environ[name]}" for name in SETTINGS if name in os.environ]
    return (
        f"Measured on {date.today()}: {_processor()} ({get_host_cpu_name()}), "
        f"{numba.config.NUMBA_NUM_THREADS} threads; "
        f"python {platform.python_version()}, {versions}; "
        f"environment settings: {' '.join(settings) or 'none'}."
    )
