"""Timing within a budget: compile side by side, then give each pass the machine to itself."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from time import monotonic

from bench.adapters import Adapter
from bench.adapters.interface import Answer
from bench.gpu.lineup import DTYPE, WAVES
from bench.gpu.processes import seconds_until
from bench.gpu.worker import Job, Worker
from bench.harness import answers
from bench.harness.outcomes import Outcome
from bench.workloads import Workload

# What a turn takes beyond the time spent on timing.
USUAL_TURN_SECONDS = 0.5
LONGEST_TURN_SECONDS = 15

Outcomes = dict[tuple[str, str], Outcome]  # by workload and adapter


def measure_all(
    adapters: Collection[Adapter],
    workloads: Sequence[Workload],
    device: str,
    seconds: float,
    n_processes: int,
    deadline: float,
) -> Outcomes:
    """An outcome for every adapter on every workload, whatever fails or hangs."""
    outcomes: Outcomes = {}
    waves = [wave for wave in WAVES if any(adapter in adapters for adapter in wave.adapters)]
    for wave in waves:
        jobs = [(a, workload) for a in wave.adapters if a in adapters for workload in workloads]
        allowed = seconds_until(deadline) * (1 if wave is waves[-1] else wave.share)
        for_turns = min(len(jobs) * (seconds + USUAL_TURN_SECONDS), allowed / 2)
        warm_by = monotonic() + allowed - for_turns
        for (adapter, workload), row in _wave(
            jobs, device, seconds, n_processes, warm_by, deadline
        ):
            print(f"{adapter.name} on {workload.name}: {row['status']}", file=sys.stderr)
            outcomes[workload.name, adapter.name] = row
    return outcomes


@cache
def _expected(workload: Workload) -> Answer:
    return answers.reference(workload.draw(DTYPE))


def _wave(
    jobs: Sequence[Job],
    device: str,
    seconds: float,
    n_processes: int,
    warm_by: float,
    deadline: float,
) -> Iterator[tuple[Job, Outcome]]:
    if not seconds_until(warm_by):
        yield from ((job, {"status": "failed", "reason": "no time was left"}) for job in jobs)
        return
    with ExitStack() as stack:
        workers = []
        for first in range(min(n_processes, len(jobs))):
            workers.append(Worker(jobs[first::n_processes], device))
            stack.callback(workers[-1].stop)
        expected = {workload: _expected(workload) for _, workload in jobs}  # while they compile
        warm = [
            (worker, job, worker.receive(warm_by, "warming up"))
            for worker in workers
            for job in worker.jobs
        ]
        for worker, job, row in warm:
            if row["status"] == "ready":
                worker.send(job, expected[job[1]], seconds)
                turn_ends = min(deadline, monotonic() + seconds + LONGEST_TURN_SECONDS)
                row = worker.receive(turn_ends, "being timed")
            if job == worker.jobs[-1]:
                worker.stop()
            yield job, row
