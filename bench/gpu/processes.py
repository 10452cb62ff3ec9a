"""Commands under a deadline, which is a value of `time.monotonic`."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from bench import ROOT


class Finished(NamedTuple):
    status: int | None  # None if the deadline ended it
    output: str

    @property
    def ending(self) -> str:
        return "out of time" if self.status is None else f"exit status {self.status}"

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2].strip("= ")


def seconds_until(deadline: float) -> float:
    return max(deadline - monotonic(), 0.0)


def kill_group(leader: int) -> None:
    """End a child that leads a process group, with everything that it started."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def run(command: Sequence[str], deadline: float, environment: Mapping[str, str]) -> Finished:
    """Run `command` in the checkout, with additions to the environment."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **environment},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = process.wait(seconds_until(deadline))
        except subprocess.TimeoutExpired:
            status = None
        finally:
            kill_group(process.pid)
            process.wait()
        log.seek(0)
        return Finished(status, log.read())
