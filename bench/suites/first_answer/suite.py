"""Time fresh processes of an install that has nothing cached. This builds no package."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from bench import markdown
from bench.harness.options import Options
from bench.harness.suite import Part, Suite, Table
from bench.report.figures import Cells, Figures, at_most, factor
from bench.report.rows import Row
from bench.suites.first_answer import settling
from bench.suites.first_answer.install import with_empty_cache
from bench.workloads import WORKLOADS

ANALYSIS_SECONDS = 4
LONGEST_WAIT = 1
SETTLING_SECONDS = 2
GENERAL_SLOWDOWN = 3
# Processes differ by several per cent, but a final speed further than this from the specialised
# build's means that it never took over.
SAME_BUILD = 1.25
USE_SECONDS = 6
PBCSEQ_THREE_STATES = -992.001  # the best known log-likelihood

FIRST = "hmrnn, first process"
SECOND = "hmrnn, second process"
SPECIALISED = "hmrnn, specialised at once"

ANALYSIS = """
    One run each of a new interpreter, from its start to its exit: import, read pbcseq, and for K
    from 2 to 6 call `fit`, `summary`, `viterbi`, `smooth` and `forecast`. The first process has an
    empty cache, and the second has what the first left there."""
WAITS = """
    A wait is the time of a first call less that of the same call repeated. Each interface gets a
    process with an empty cache, and its imports are outside the clock. The inputs have 2 to 64
    states in both dtypes: a batch, a last smaller batch, a short and a long sequence, and values
    that need the exact fallback. torch also gets scores, sharply peaked scores and per-step
    transitions. The table has each call's longest wait."""
SPEED = f"""
    Each pass is called without pause for {USE_SECONDS} s, in a process with an empty cache and then
    in a second one. The early time, which is the general build's, is the median of the first
    {settling.EARLY_SECONDS} s, and the final time that of the last second. Speed is reached in the
    first {settling.WINDOW_SECONDS} s whose median is within a tenth of the final time. A third
    process is made to use the specialised build, to show that the final time is that build's."""


def _blank_row(options: Options, case: str) -> Row:
    """With the versions of the interpreter that is timed, which need not be this one."""
    with with_empty_cache(options.python) as install:
        found, _ = install.run("versions")
    print(f"{case}, with {found['location']}", file=sys.stderr)
    return Row(case=case, versions=found["versions"])


def measure_analysis(options: Options) -> Iterator[Row]:
    row = _blank_row(options, "pbcseq, K = 2 to 6")
    with with_empty_cache(options.python) as install:
        for variant in (FIRST, SECOND):
            found, seconds = install.run("analysis")
            if abs(found["3"] - PBCSEQ_THREE_STATES) < 0.01:
                yield row.by(variant).timing({"status": "ok", "best_s": seconds})
            else:
                reason = f"a log-likelihood of {found['3']} for three states"
                yield row.by(variant).timing({"status": "wrong", "reason": reason})


def measure_waits(options: Options) -> Iterator[Row]:
    for interface in ("numpy", "torch", "hmmlearn"):
        row = _blank_row(options, interface)
        with with_empty_cache(options.python) as install:
            found, _ = install.run("first_calls", interface)
        if found is None:
            yield row.timing({"status": "skipped", "reason": f"{interface} is not installed"})
            continue
        for call, (wait, where) in found.items():
            yield replace(row, call=call, dtype="both").holding("wait", wait, "s", note=where)


def measure_speed(options: Options) -> Iterator[Row]:
    seconds = str(USE_SECONDS)
    for workload in (WORKLOADS[name] for name in options.workloads or WORKLOADS):
        row = _blank_row(options, str(workload))
        with with_empty_cache(options.python) as install:
            for variant in (FIRST, SECOND):
                found = settling.read(install.run("steady_use", workload.name, seconds)[0])
                yield row.by(variant).holding("early time", found.early, "s")
                yield row.by(variant).holding("final time", found.final, "s")
                yield row.by(variant).holding("speed reached after", found.reached_after, "s")
            ends, _ = install.run("steady_use", workload.name, "1", "at-once")
            yield row.by(SPECIALISED).holding("final time", settling.read(ends).final, "s")


def analysis_lines(case: Figures) -> Iterator[Cells]:
    yield {
        "First process": case.show(FIRST),
        "Goal": at_most(case.value(FIRST), ANALYSIS_SECONDS, " s"),
        "Second process": case.show(SECOND),
    }


def wait_lines(case: Figures) -> Iterator[Cells]:
    if row := case.find(measure="wait"):
        goal = at_most(row.value, LONGEST_WAIT, " s")
        yield {"Longest wait": row.shown, "On": row.note, "Goal": goal}


def speed_lines(case: Figures) -> Iterator[Cells]:
    slowdown = case.value(FIRST, "early time") / case.value(FIRST, "final time")
    reached = at_most(case.value(FIRST, "speed reached after"), SETTLING_SECONDS, " s")
    if case.ratio(FIRST, SPECIALISED, "final time") > SAME_BUILD:
        reached = markdown.verdict("the specialised build's speed", met=False)
    yield {
        "Early": case.show(FIRST, "early time"),
        "Final": case.show(FIRST, "final time"),
        "Ratio": factor(slowdown),
        "Goal": at_most(slowdown, GENERAL_SLOWDOWN),
        "Reached after": case.show(FIRST, "speed reached after"),
        "Its goal": reached,
        "Second process: reached after": case.show(SECOND, "speed reached after"),
        "Second process: final": case.show(SECOND, "final time"),
        "Specialised at once": case.show(SPECIALISED, "final time"),
    }


SUITE = Suite(
    "first_answer",
    "How long a fresh install makes a user wait",
    [
        Part("analysis", "A first analysis", ANALYSIS, measure_analysis, [Table(analysis_lines)]),
        Part("waits", "First calls", WAITS, measure_waits, [Table(wait_lines)]),
        Part("speed", "Reaching full speed", SPEED, measure_speed, [Table(speed_lines)]),
    ],
    options=("python", "workloads"),
)
