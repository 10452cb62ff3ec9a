"""When and how Numba's thread pool may be used, without disturbing the host process."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numba
from numba.core.compiler_lock import global_compiler_lock

_pool = threading.Lock()

# OpenMP hangs in a forked child if the parent has used it, through Numba or through torch.
_forked = (
    multiprocessing.parent_process() is not None
    and multiprocessing.get_start_method(allow_none=True) == "fork"
)


def _after_fork() -> None:
    global _forked
    _forked = True
    global_compiler_lock.release()


if hasattr(os, "register_at_fork"):  # a child forked during a compile would inherit a held lock
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=_after_fork,
    )


@cache
def _start_pool() -> None:
    """Starting it sets OpenMP's count for the calling thread, and multiprocessing's method."""
    method = multiprocessing.get_start_method(allow_none=True)
    starter = threading.Thread(target=numba.get_num_threads)
    starter.start()
    starter.join()
    if method is None:
        multiprocessing.set_start_method(None, force=True)


def _host_limit() -> int:
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(asked), 1) if asked.isdecimal() else int(numba.config.NUMBA_NUM_THREADS)


def available() -> int:
    """Threads that a job may use: Numba's count, within torch's, or else OMP_NUM_THREADS."""
    limit = 1 if _forked else _host_limit()
    if limit == 1:
        return 1
    _start_pool()
    return int(min(limit, numba.get_num_threads()))


@contextmanager
def borrow_pool(n_tasks: int) -> Iterator[bool]:
    """Whether the pool is of use and free. If not, run the same tasks one after another.

    Numba's workqueue layer aborts the process if two threads enter it.
    """
    if n_tasks == 1 or not _pool.acquire(blocking=False):
        yield False
        return
    count = numba.get_num_threads()
    try:
        numba.set_num_threads(min(count, _host_limit()))
        yield True
    finally:
        numba.set_num_threads(count)
        _pool.release()
