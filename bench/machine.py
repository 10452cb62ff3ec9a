"""The hardware, versions and settings that a measurement was made under."""

import os
import platform
import re
from collections.abc import Iterable
from datetime import date
from importlib import metadata
from pathlib import Path

import llvmlite.binding as llvm

# Each of these changes some library's thread count or choice of instructions.
SETTINGS = (
    "MKL_NUM_THREADS",
    "NUMBA_CPU_NAME",
    "NUMBA_NUM_THREADS",
    "NUMBA_THREADING_LAYER",
    "OMP_NUM_THREADS",
    "OMP_WAIT_POLICY",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "OPENBLAS_NUM_THREADS",
    "XLA_FLAGS",
)


def describe(distributions: Iterable[str]) -> dict[str, str]:
    """The columns that make a result reproducible, with the versions of `distributions`."""
    versions = [f"{name} {_version(name)}" for name in dict.fromkeys(("numpy", *distributions))]
    settings = [f"{name}={os.environ[name]}" for name in SETTINGS if name in os.environ]
    vectors = "AVX-512" if has_avx512() else "no AVX-512"
    processor = f"{_cpu_name()} ({llvm.get_host_cpu_name()}, {vectors})"
    return {
        "date": date.today().isoformat(),
        "hardware": f"{processor}, {usable_cores()} threads",
        "versions": ", ".join([f"python {platform.python_version()}", *versions]),
        "settings": " ".join(settings) or "none",
    }


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return found[1].strip() if found else platform.processor() or platform.machine()


def has_avx512() -> bool:
    return bool(llvm.get_host_cpu_features().get("avx512f"))


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
