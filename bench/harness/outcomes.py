"""What came of an attempt to time a call: its times, or the reason why there are none."""

import traceback
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from bench.adapters.interface import UnsuitedError
from bench.harness.answers import WrongAnswerError
from bench.timing import time_call

# "status" is "ok", with the fields of a `Timing`; or "skipped", "wrong" or "failed", with "reason".
Outcome = dict[str, Any]


def timed(call: Callable[[], object], seconds: float, rounds: int = 1) -> Outcome:
    """The times of a call that has been checked, or of one round if it makes several."""
    times = time_call(call, seconds)._asdict()
    repeats = times.pop("repeats")
    return {"status": "ok", "repeats": repeats} | {key: t / rounds for key, t in times.items()}


def untimed(error: Exception) -> Outcome:
    """The outcome for the exception being handled. An unforeseen one has its traceback printed."""
    if isinstance(error, UnsuitedError):
        return {"status": "skipped", "reason": str(error)}
    if isinstance(error, WrongAnswerError):
        return {"status": "wrong", "reason": str(error)}
    traceback.print_exc()
    return {"status": "failed", "reason": repr(error)[:300]}


def attempt(job: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """The outcome of `job`. One case's failure must not cost the others' results."""
    try:
        return job(*arguments)
    except Exception as error:
        return untimed(error)


def outcome_in(process: Executor, job: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """As `attempt`, in another process, which may even crash."""
    return attempt(lambda: process.submit(job, *arguments).result())
