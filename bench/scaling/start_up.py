"""From `import hmrnn_core` to a first result, in a new interpreter."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import hmrnn_core
from bench import markdown
from bench.measure import Row, cell
from bench.verdicts import Line, notes_on

PACKAGE = Path(hmrnn_core.__file__).parent
COLD_LIMIT, WARM_LIMIT = 10, 1.5

PROGRAM = """
from time import perf_counter
start = perf_counter()
import hmrnn_core as hmrnn
import numpy as np
model = hmrnn.HMM([0.6, 0.4], [[0.7, 0.3], [0.2, 0.8]], [[0.9, 0.1], [0.2, 0.8]])
got = {expression}
print(perf_counter() - start)
assert abs(got - {expected}) < 1e-6, got
"""
# Each first call, and its value.
FIRST_CALLS = {
    "likelihood": ("model.log_likelihood([0, -1, 1])[0]", -1.30453006),
    "counts": (
        "model.expected_counts(np.tile([0, 1], (50_000, 1))).log_likelihood[-1]",
        -1.51321905,
    ),
    "fit": ("hmrnn.fit([0, 1] * 10, n_states=2, seed=0).log_likelihood", 0),
}


def first_result(call: str, folder: Path, environment: Mapping[str, str]) -> Row:
    """Run in `folder`, which holds the package. An empty value unsets a variable."""
    expression, expected = FIRST_CALLS[call]
    finished = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(expression=expression, expected=expected)],
        cwd=folder,
        env={name: value for name, value in {**os.environ, **environment}.items() if value},
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode:
        return {"status": "failed", "reason": finished.stderr.strip().rpartition("\n")[2]}
    return {"status": "ok", "best_s": float(finished.stdout)}


def copy_read_only(folder: Path) -> None:
    """The package, with a file where each cache folder would go: permissions do not stop root."""
    copy = shutil.copytree(
        PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__")
    )
    for parent in {path.parent for path in copy.rglob("*.py")}:
        (parent / "__pycache__").touch()


def _line(call: str, setting: str, outcome: Row, limit: float) -> Line:
    margin = limit / outcome["best_s"] if outcome["status"] == "ok" else 0
    cells = {"First call": call, "Setting": setting, "Time": cell(outcome)}
    cells["Goal"] = markdown.verdict(markdown.duration(limit), margin >= 1)
    return Line(cells, margin, notes_on(call, {setting: outcome}))


def compare(calls: Sequence[str]) -> Iterator[Line]:
    for call in calls:
        with TemporaryDirectory() as cache:
            for setting, limit in (("empty cache", COLD_LIMIT), ("warm cache", WARM_LIMIT)):
                outcome = first_result(call, PACKAGE.parent, {"NUMBA_CACHE_DIR": cache})
                yield _line(call, setting, outcome, limit)

    with TemporaryDirectory() as name:
        folder = Path(name)
        copy_read_only(folder)
        (folder / "file").touch()
        for setting, user_cache, limit in (
            ("read-only install, empty user cache", folder / "cache", COLD_LIMIT),
            ("read-only install, warm user cache", folder / "cache", WARM_LIMIT),
            ("nothing writable", folder / "file", COLD_LIMIT),
        ):
            environment = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(user_cache)}
            yield _line(calls[0], setting, first_result(calls[0], folder, environment), limit)
