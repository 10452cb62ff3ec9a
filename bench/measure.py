"""Checking and timing each adapter on each workload."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from time import perf_counter
from typing import Any, NamedTuple

from bench import answers, machine, markdown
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
    adapters: Sequence[Adapter],
    workloads: Sequence[Workload],
    dtype: str,
    seconds: float,
    **environment: str,
) -> Iterator[Row]:
    """A row for each adapter and workload. Each adapter has the machine to itself."""
    expected = {
        (workload, weighted): answers.reference(workload.draw(dtype), weighted)
        for workload in workloads
        for weighted in {adapter.weighted for adapter in adapters}
    }
    for adapter in adapters:
        conditions = machine.describe(adapter.distributions)
        with fresh_process(**environment) as process:
            for workload in workloads:
                answer = expected[workload, adapter.weighted]
                outcome = outcome_in(process, measure, adapter, workload, dtype, answer, seconds)
                print(
                    f"{adapter.name} on {workload.name}, {dtype}: {cell(outcome)}", file=sys.stderr
                )
                shape = asdict(workload)
                names = {
                    "workload": shape.pop("name"),
                    "adapter": adapter.name,
                    "role": adapter.role,
                }
                yield names | {"dtype": dtype} | shape | outcome | conditions


def outcome_in(process: Executor, job: Callable[..., Row], *arguments: Any) -> Row:
    """The outcome of `job` there. One library's crash must not cost the others' results."""
    try:
        return process.submit(job, *arguments).result()
    except Exception as error:
        return untimed(error)


def cell(outcome: Row) -> str:
    """The best time, or else why there is none."""
    return markdown.duration(outcome["best_s"]) if outcome["status"] == "ok" else outcome["status"]
