"""The thread that makes specialised builds while the general ones go on serving.

LLVM releases the GIL, so the caller loses at most a core. The thread ends when it has nothing to
do. A fork waits for the build in hand, and so does the end of the process, which drops the rest.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable

from hmrnn_core.kernels.compile import locks

Job = Callable[[], None]


class _Worker:
    def __init__(self) -> None:
        self.at_once = False
        self.reset()

    def reset(self) -> None:
        self._jobs: deque[Job] = deque()
        self._guard = threading.Lock()  # of `_jobs` and `is_busy`
        self.is_busy = False

    def submit(self, job: Job) -> None:
        with self._guard:
            self._jobs.append(job)
            if self.is_busy:
                return
            self.is_busy = True
        try:
            threading.Thread(target=self._work, name="hmrnn-specialise", daemon=False).start()
        except RuntimeError:  # the process is ending, or may have no more threads
            self.is_busy = False

    def _next_job(self) -> Job | None:
        with self._guard:
            self.is_busy = bool(self._jobs) and threading.main_thread().is_alive()
            return self._jobs.popleft() if self.is_busy else None

    def _work(self) -> None:
        while job := self._next_job():
            with locks.specialising:
                try:
                    job()
                except Exception:  # the general build gives the same results
                    logging.getLogger("hmrnn").exception("hmrnn could not specialise a kernel")


_worker = _Worker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.reset)


def submit(job: Job) -> None:
    _worker.submit(job)


def is_busy() -> bool:
    """If so, any use of LLVM may have to wait for a second."""
    return _worker.is_busy


def specialise_at_once() -> None:
    """From now on, have each call wait for its specialised build. This is for benchmarks."""
    _worker.at_once = True


def specialises_at_once() -> bool:
    return _worker.at_once
