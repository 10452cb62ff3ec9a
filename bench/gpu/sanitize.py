"""Each strategy's small case under compute-sanitizer."""

import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import markdown
from bench.gpu import processes

TOOLS = ("memcheck", "racecheck")
SECONDS = 570
SHOWN_CHARACTERS = 4000
# In torch's cache of device memory, an access out of bounds would land in a valid allocation.
ENVIRONMENT = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
# Python's driver bindings probe for entry points, and each miss would count as an error.
OPTIONS = ("--error-exitcode", "1", "--report-api-errors", "no", "--launch-timeout", "0")


def find_sanitizer() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)


def run(
    sanitizer: str | None, cases: Sequence[str], device: str, n_processes: int, deadline: float
) -> tuple[bool, str]:
    """Whether every run was clean, and a table. Without a `sanitizer` the cases run bare."""
    prefixes = (
        {tool: [sanitizer, "--tool", tool, *OPTIONS] for tool in TOOLS}
        if sanitizer
        else {"No sanitizer": []}
    )

    def run_one(job: tuple[str, str]) -> processes.Finished:
        case, tool = job
        command = [*prefixes[tool], sys.executable, "-m", "bench.gpu.strategies", device, case]
        return processes.run(command, deadline, ENVIRONMENT)

    jobs = [(case, tool) for case in cases for tool in prefixes]
    with ThreadPoolExecutor(n_processes) as pool:
        runs = dict(zip(jobs, pool.map(run_one, jobs), strict=True))
    lines = {case: {"Strategy": case} for case in cases}
    for (case, tool), finished in runs.items():
        lines[case][tool] = finished.last_line or "ran"
        if finished.status != 0:
            lines[case][tool] = f"FAILED, {finished.ending}"
            print(f"{case}, {tool}:\n{finished.output[:SHOWN_CHARACTERS]}", file=sys.stderr)
    return all(each.status == 0 for each in runs.values()), markdown.table(list(lines.values()))
