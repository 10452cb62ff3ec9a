"""Peak resident memory of a call, as Linux accounts for it."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

PROCESS = Path("/proc/self")


def release_freed_memory() -> None:
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)


def peak_growth(call: Callable[[], Result]) -> tuple[Result, int]:
    """The call's result, and how many bytes above its start the process's memory peaked."""
    release_freed_memory()  # or the call would reuse freed pages unseen
    (PROCESS / "clear_refs").write_text("5")  # restarts the high-water mark
    before = _status_bytes("VmRSS")
    result = call()
    return result, _status_bytes("VmHWM") - before


def _status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", (PROCESS / "status").read_text())
    return 1024 * int(kibibytes)
