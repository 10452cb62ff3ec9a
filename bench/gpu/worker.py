"""A process that warms some passes up, and then times each one when it is asked to."""

import multiprocessing
import os
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from bench.adapters import Adapter
from bench.gpu.lineup import DTYPE
from bench.gpu.processes import kill_group, seconds_until
from bench.harness.measure import Ready, check_and_time, warm_up
from bench.harness.outcomes import Outcome, untimed
from bench.workloads import Workload

Job = tuple[Adapter, Workload]

ENVIRONMENT = {
    "NVIDIA_TF32_OVERRIDE": "0",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # the other cores have workers of their own
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def _serve(connection: Connection, jobs: Sequence[Job], device: str) -> None:
    os.setpgid(0, 0)
    os.environ.update(ENVIRONMENT)  # before torch or JAX is imported
    ready: dict[Job, Ready] = {}
    for adapter, workload in jobs:
        try:
            ready[adapter, workload] = warm_up(adapter, workload.draw(DTYPE), device=device)
            connection.send({"status": "ready"})
        except Exception as error:
            connection.send(untimed(error))
    while True:  # until it is stopped: tearing down would disturb another's timing
        job, expected, seconds = connection.recv()
        try:
            connection.send(check_and_time(ready.pop(job), DTYPE, expected, seconds))
        except Exception as error:
            connection.send(untimed(error))


class Worker:
    """Sends a row for each job as it is warmed up, and then one for each request to time it."""

    def __init__(self, jobs: Sequence[Job], device: str) -> None:
        self.jobs = jobs
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, jobs, device))
        self._process.start()
        theirs.close()

    def send(self, *request: Any) -> None:
        with suppress(OSError):  # `receive` reports a process that has gone
            self._connection.send(request)

    def receive(self, deadline: float, doing: str) -> Outcome:
        """The next row. A process that misses the deadline is ended."""
        try:
            if self._connection.poll(seconds_until(deadline)):
                row: Outcome = self._connection.recv()
                return row
            reason = f"out of time while {doing}"
        except (EOFError, OSError):
            reason = f"its process ended while {doing}"
        self.stop()
        return {"status": "failed", "reason": reason}

    def stop(self) -> None:
        if not self._connection.closed and self._process.pid:
            self._connection.close()
            kill_group(self._process.pid)
            self._process.kill()  # in case it has no group yet
            self._process.join(timeout=5)
