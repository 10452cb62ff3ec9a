"""Fresh interpreters, for tests of process-wide state and tests that could hang or crash."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HANG_SECONDS = 600  # Only there to end a deadlock: far above any cold compilation.


def run_python(*arguments, **environment):
    """Run Python in the checkout, require success, and return what it printed."""
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
        check=False,
    )
    assert result.returncode == 0, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def run_function(function, *arguments, **environment):
    """Call a module-level function, on literal arguments, in a fresh interpreter."""
    name = function.__name__
    program = f"from {function.__module__} import {name}; {name}(*{arguments!r})"
    return run_python("-c", program, **environment)
