"""When and how Numba's thread pool may be used, without disturbing the host process."""

import multiprocessing
import os
import sys
import threading

import numba

# Held while the pool is at work. Whoever finds it taken runs the same tasks one after another,
# because Numba's workqueue layer aborts the process if two threads enter it.
POOL = threading.Lock()

# OpenMP hangs in a forked child if the parent has used it, through Numba or through torch.
_forked = (
    multiprocessing.parent_process() is not None
    and multiprocessing.get_start_method(allow_none=True) == "fork"
)
_started = False
_starting = threading.Lock()


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def available() -> int:
    """Threads that a job may use: Numba's count, and no more than torch's if torch is loaded."""
    global _started
    if _forked:
        return 1
    torch = sys.modules.get("torch")
    limit = torch.get_num_threads() if torch else numba.config.NUMBA_NUM_THREADS
    if limit == 1:
        return 1
    if not _started:
        with _starting:
            numba.get_num_threads()  # starts the pool, which overwrites OpenMP's thread count
            if torch:
                torch.set_num_threads(limit)
            _started = True
    return int(min(limit, numba.get_num_threads()))
