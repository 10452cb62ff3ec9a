"""Checking and timing each adapter on each workload."""

import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from time import perf_counter
from typing import Any, NamedTuple

from bench import answers, machine
from bench.adapters import Adapter
from bench.adapters.interface import Answer, Pass, UnsuitedError
from bench.isolation import fresh_process
from bench.timing import time_call
from bench.workloads import Problem, Workload

Row = dict[str, Any]


class Ready(NamedTuple):
    """A pass that has run once."""

    run: Pass
    answer: Answer
    prepare_s: float
    first_call_s: float  # includes compiling, or loading from a compile cache


def warm_up(adapter: Adapter, problem: Problem, **options: Any) -> Ready:
    prepare = adapter.load()
    start = perf_counter()
    run = prepare(problem, **options)
    prepared = perf_counter()
    answer = run()
    return Ready(run, answer, prepared - start, perf_counter() - prepared)


def check_and_time(ready: Ready, dtype: str, expected: Answer, seconds: float) -> Row:
    answers.check(ready.answer, expected, dtype)
    timing = time_call(ready.run, seconds)
    return {
        "status": "ok",
        "error": answers.check(ready.run(), expected, dtype),  # no call may leave state behind
        "prepare_s": ready.prepare_s,
        "first_call_s": ready.first_call_s,
        **timing._asdict(),
    }


def untimed(error: Exception) -> Row:
    """The outcome for the exception being handled. An unforeseen one has its traceback printed."""
    if isinstance(error, UnsuitedError):
        return {"status": "skipped", "reason": str(error)}
    if isinstance(error, answers.WrongAnswerError):
        return {"status": "wrong", "reason": str(error)}
    traceback.print_exc()
    return {"status": "failed", "reason": repr(error)[:300]}


def measure(
    adapter: Adapter, workload: Workload, dtype: str, expected: Answer, seconds: float
) -> Row:
    """One outcome: `ok` with its times, or `skipped`, `wrong` or `failed` with the reason."""
    try:
        return check_and_time(warm_up(adapter, workload.draw(dtype)), dtype, expected, seconds)
    except Exception as error:
        return untimed(error)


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
                yield workload, untimed(error)
