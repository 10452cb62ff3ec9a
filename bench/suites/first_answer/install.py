"""Running the programs on an install of hmrnn that has nothing cached."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from bench import ROOT
from bench.timing import time_once


class Install(NamedTuple):
    python: str
    environment: dict[str, str]

    def run(self, program: str, *arguments: str) -> tuple[Any, float]:
        """What a new process found, and the seconds from its start to its exit."""
        # -P keeps the current folder, which may be a checkout, off the import path.
        command = [self.python, "-P", "-m", f"{__package__}.programs.{program}", *arguments]
        finished, seconds = time_once(
            partial(subprocess.run, command, env=self.environment, capture_output=True, text=True)
        )
        if finished.returncode:
            raise RuntimeError(f"{program} failed:\n{finished.stderr}")
        return json.loads(finished.stdout.splitlines()[-1]), seconds


@contextmanager
def with_empty_cache(python: str | None) -> Iterator[Install]:
    """The hmrnn that `python` imports. Only this interpreter, the default, keeps PYTHONPATH."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bench").symlink_to(ROOT / "bench")  # without the checkout's hmrnn_core
        inherited = "" if python else os.environ.get("PYTHONPATH", "")
        environment = {
            "PYTHONPATH": os.pathsep.join(filter(None, (name, inherited))),
            "HMRNN_CACHE_DIR": str(folder / "hmrnn-cache"),
            "NUMBA_CACHE_DIR": str(folder / "numba-cache"),
        }
        yield Install(python or sys.executable, {**os.environ, **environment})
