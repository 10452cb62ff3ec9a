"""Checking and timing each adapter on each workload."""

import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from time import perf_counter
from typing import Any

from bench import answers, machine
from bench.adapters import Adapter
from bench.adapters.interface import Answer, UnsuitedError
from bench.isolation import fresh_process
from bench.timing import time_call
from bench.workloads import Workload

Row = dict[str, Any]


def measure(
    adapter: Adapter, workload: Workload, dtype: str, expected: Answer, seconds: float
) -> Row:
    """One outcome: `ok` with its times, or `skipped` or `wrong` with the reason."""
    problem = workload.draw(dtype)
    try:
        prepare = adapter.load()
        start = perf_counter()
        run = prepare(problem)
        prepared = perf_counter()
        answer = run()
        first_call = perf_counter() - prepared
        answers.check(answer, expected, dtype)
        timing = time_call(run, seconds)
        error = answers.check(run(), expected, dtype)  # no call may leave state for the next
    except UnsuitedError as reason:
        return {"status": "skipped", "reason": str(reason)}
    except answers.WrongAnswerError as reason:
        return {"status": "wrong", "reason": str(reason)}
    return {
        "status": "ok",
        "error": error,
        "prepare_s": prepared - start,
        "first_call_s": first_call,  # includes compiling, or loading from a compile cache
        **timing._asdict(),
    }


def measure_all(
    adapters: Iterable[Adapter], workloads: Sequence[Workload], dtype: str, seconds: float
) -> Iterator[Row]:
    """A row for each adapter and workload. Each adapter has the machine to itself."""
    expected = {workload: answers.reference(workload.draw(dtype)) for workload in workloads}
    for adapter in adapters:
        conditions = machine.describe(adapter.distributions)
        for workload, outcome in _outcomes(adapter, expected, dtype, seconds):
            print(f"{adapter.name} on {workload.name}: {outcome['status']}", file=sys.stderr)
            shape = asdict(workload)
            names = {"workload": shape.pop("name"), "adapter": adapter.name, "role": adapter.role}
            yield names | {"dtype": dtype} | shape | outcome | conditions


def _outcomes(
    adapter: Adapter, expected: dict[Workload, Answer], dtype: str, seconds: float
) -> Iterator[tuple[Workload, Row]]:
    with fresh_process() as process:
        for workload, answer in expected.items():
            try:
                job = process.submit(measure, adapter, workload, dtype, answer, seconds)
                yield workload, job.result()
            except Exception as error:  # one library's crash must not cost the others' results
                traceback.print_exc()
                yield workload, {"status": "failed", "reason": repr(error)}
