"""Checking and timing each adapter's pass on each workload."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from bench.adapters import Adapter
from bench.adapters.interface import Answer, Pass
from bench.harness import answers
from bench.harness.isolation import fresh_process
from bench.harness.outcomes import Outcome, outcome_in, timed, untimed
from bench.workloads import Problem, Workload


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


def check_and_time(ready: Ready, dtype: str, expected: Answer, seconds: float) -> Outcome:
    answers.check(ready.answer, expected, dtype)
    outcome = timed(ready.run, seconds)
    return outcome | {
        "error": answers.check(ready.run(), expected, dtype),  # no call may leave state behind
        "prepare_s": ready.prepare_s,
        "first_call_s": ready.first_call_s,
    }


def measure(
    adapter: Adapter, workload: Workload, dtype: str, expected: Answer, seconds: float
) -> Outcome:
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
) -> Iterator[tuple[Adapter, Workload, Outcome]]:
    """An outcome for each adapter and workload. Each adapter has the machine to itself."""
    expected = {
        (workload, weighted): answers.reference(workload.draw(dtype), weighted)
        for workload in workloads
        for weighted in {adapter.weighted for adapter in adapters}
    }
    for adapter in adapters:
        with fresh_process(**environment) as process:
            for workload in workloads:
                answer = expected[workload, adapter.weighted]
                outcome = outcome_in(process, measure, adapter, workload, dtype, answer, seconds)
                yield adapter, workload, outcome
