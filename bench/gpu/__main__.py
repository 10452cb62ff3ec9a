"""Run the correctness suite on a GPU, then time hmrnn beside its peers, all within 8 minutes.

A full run is saved under bench/results. A narrowed one is only printed, unless --output names a
folder. The exit status is 1 if the suite or one of hmrnn's own passes fails, and 2 without a GPU.
A missed goal or a peer's failure is only reported.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from time import monotonic

import torch

from bench import machine, markdown
from bench.gpu import lineup, report, sanitize, strategies, suite, waves

BUDGET_SECONDS = 455  # leaves room for starting up and for ending processes
REHEARSAL = (
    "# REHEARSAL on the CPU: not results\n\n"
    "The workloads are shrunken, no CUDA kernel runs, no graph is captured, and torch.compile only "
    "traces. The figures mean nothing."
)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    add = parser.add_argument
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu: a rehearsal, never saved")
    add("--only", choices=("tests", "timing"))
    add("--workloads", nargs="+", choices=lineup.WORKLOADS)
    add("--peers", nargs="*", choices=lineup.PEERS, help="no names: hmrnn alone")
    add(
        "--sanitize",
        nargs="*",
        choices=strategies.CASES,
        help="instead, run these small cases (no names: all) under compute-sanitizer's memcheck "
        f"and racecheck, within {sanitize.SECONDS} seconds",
    )
    add("--seconds", type=float, default=0.5, help="spent on each timing")
    add("--budget", type=float, help="seconds for the whole run")
    add("--processes", type=int, default=machine.usable_cores(), help="that compile at once")
    add("--output", type=Path, help="folder for the report")
    options = parser.parse_args(arguments)

    narrowed = options.only or options.workloads or options.peers is not None
    if options.processes < 1:
        parser.error("--processes must be at least 1")
    if options.sanitize is not None and narrowed:
        parser.error("--sanitize runs alone: leave out --only, --workloads and --peers")
    if options.device == "cpu":
        if options.output:
            parser.error("a rehearsal is never saved: leave out --output")
        return options
    if not torch.cuda.is_available():
        parser.exit(2, "torch finds no CUDA GPU here. --device cpu rehearses without one.\n")
    if os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0":
        parser.error("unset NUMBA_ENABLE_CUDASIM: the kernels would run in the simulator")
    if options.sanitize is not None and not sanitize.find_sanitizer():
        parser.error("compute-sanitizer is neither on PATH nor in $CUDA_HOME/bin")
    if not narrowed and not options.sanitize:
        options.output = options.output or markdown.RESULTS
    return options


def run_sanitizer(options: argparse.Namespace, deadline: float) -> tuple[bool, list[str]]:
    sanitizer = sanitize.find_sanitizer() if options.device == "cuda" else None
    cases = list(dict.fromkeys(options.sanitize or strategies.CASES))
    clean, table = sanitize.run(sanitizer, cases, options.device, options.processes, deadline)
    return clean, [table]


def run_suite(options: argparse.Namespace, deadline: float) -> tuple[bool, list[str]]:
    passed, verdict = suite.run(options.device, deadline)
    print(verdict, file=sys.stderr)
    return passed, [verdict]


def run_timing(options: argparse.Namespace, deadline: float) -> tuple[bool, list[str]]:
    real = options.device == "cuda"
    chosen = [
        lineup.WORKLOADS[name] for name in dict.fromkeys(options.workloads or lineup.WORKLOADS)
    ]
    workloads = chosen if real else [lineup.shrunken(workload) for workload in chosen]
    ours = [lineup.EAGER, lineup.GRAPH]
    peers = lineup.PEERS if options.peers is None else dict.fromkeys(options.peers)
    adapters = ours + [lineup.PEERS[name] for name in peers]
    outcomes = waves.measure_all(
        adapters, workloads, options.device, options.seconds, options.processes, deadline
    )
    timed = all(outcomes[w.name, a.name]["status"] == "ok" for w in workloads for a in ours)
    return timed, report.blocks(outcomes, adapters, workloads, judged=real)


def main(arguments: Sequence[str] | None = None) -> int:
    start = monotonic()
    options = parse(arguments)
    if options.sanitize is not None:
        stages = [run_sanitizer]
        budget = sanitize.SECONDS
        file_name = "gpu-sanitizer.md"
    else:
        stages = {"tests": [run_suite], "timing": [run_timing]}.get(
            options.only, [run_suite, run_timing]
        )
        budget = BUDGET_SECONDS
        file_name = "gpu.md"
    deadline = start + (budget if options.budget is None else options.budget)
    results = [stage(options, deadline) for stage in stages]

    adapters = lineup.GRAPH, *lineup.PEERS.values()
    distributions = dict.fromkeys(name for adapter in adapters for name in adapter.distributions)
    blocks = [
        REHEARSAL if options.device == "cpu" else f"# hmrnn on {torch.cuda.get_device_name()}",
        *(block for _, text in results for block in text),
        markdown.conditions(machine.describe(distributions)),
        f"The run took {monotonic() - start:.0f} s.",
    ]
    markdown.publish(options.output and options.output / file_name, *blocks)
    return 0 if all(passed for passed, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
