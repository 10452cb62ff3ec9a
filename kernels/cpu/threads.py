"""When and how Numba's thread pool may be used, without disturbing the host process."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import llvmlite.binding as llvm
import numba

from hmrnn_core.kernels.compile import background

_pool = threading.Lock()

# OpenMP hangs in a forked child if the parent has used it, through Numba or through torch.
_forked = (
    multiprocessing.parent_process() is not None
    and multiprocessing.get_start_method(allow_none=True) == "fork"
)


def _after_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def start_pool() -> int:
    """Start the pool, and return the address of its `parallel_for`.

    Starting it sets OpenMP's count for the calling thread, and multiprocessing's method.
    """
    method = multiprocessing.get_start_method(allow_none=True)
    starter = threading.Thread(target=numba.get_num_threads)
    starter.start()
    starter.join()
    if method is None:
        multiprocessing.set_start_method(None, force=True)
    return int(llvm.address_of_symbol("numba_parallel_for"))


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
    try:
        numba.threading_layer()
    except ValueError:  # the pool has not started, so nobody has lowered its count
        return int(min(limit, numba.config.NUMBA_NUM_THREADS))
    return int(min(limit, numba.get_num_threads()))


@contextmanager
def borrow_pool() -> Iterator[int]:
    """The threads that the caller may run on the pool: 1 if it cannot be had at once.

    Numba's workqueue layer aborts the process if two threads enter it. And starting the pool needs
    LLVM, which a background build may be holding.
    """
    would_wait = background.is_busy() and not start_pool.cache_info().currsize
    if would_wait or not _pool.acquire(blocking=False):
        yield 1
        return
    try:
        start_pool()
        count = numba.get_num_threads()
        try:
            yield min(count, _host_limit())
        finally:
            numba.set_num_threads(count)  # the pool sets it to the number that it ran on
    finally:
        _pool.release()
