"""Check that two trees give the same answers, then time them in turns and judge each case."""

import math
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import ROOT, machine, markdown
from bench.against import export, worker
from bench.harness import answers
from bench.harness.isolation import fresh_process
from bench.harness.options import Options
from bench.harness.outcomes import untimed
from bench.harness.suite import Suite

# A case misses only if it is slower by more than both of these.
ALLOWED_SHARE = 0.10
ALLOWED_SECONDS = 3e-6
TURN_SECONDS = 0.25
THEN, NOW = range(2)
TURNS = (THEN, NOW, NOW, THEN)  # so that a drift in the machine's speed favours neither

Pair = tuple[Executor, Executor]


@dataclass
class Result:
    """One case, over all pairs of processes."""

    agreement: str = markdown.ABSENT
    fault: str = ""
    best: list[float] = field(default_factory=lambda: [math.inf, math.inf])  # then and now

    @property
    def holds(self) -> bool:
        then, now = self.best
        return not self.fault and now - then <= max(ALLOWED_SHARE * then, ALLOWED_SECONDS)


def agreement(then: Sequence[np.ndarray], now: Sequence[np.ndarray], dtype: str) -> str:
    """How closely two answers agree. Raises `WrongAnswerError` if they do not."""
    names = [f"result {number}" for number in range(1, len(then) + 1)]
    error = answers.check_parts(names, now, then, dtype)
    same = all(old.tobytes() == new.tobytes() for old, new in zip(then, now, strict=True))
    return "to the bit" if same else f"within {error:.1e}, not to the bit"


@contextmanager
def _pair(tree: Path) -> Iterator[Pair]:
    # torch.compile's cache is not keyed on the code of a custom operator's gradient.
    own_cache = {"TORCHINDUCTOR_CACHE_DIR": str(tree / "build" / "inductor")}
    with fresh_process(tree, **own_cache) as then, fresh_process(ROOT) as now:
        yield then, now


@contextmanager
def _noting_faults(result: Result) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        result.fault = "{status}: {reason}".format_map(untimed(error))


def _compare(suite: Suite, options: Options, tree: Path) -> dict[str, Result]:
    assert suite.calls
    results = {case: Result() for case in suite.calls(options)}

    def check(pair: Pair, case: str) -> None:
        then, now = (
            process.submit(worker.answer, suite.name, options, case, origin).result()
            for process, origin in zip(pair, (tree, ROOT), strict=True)
        )
        results[case].agreement = agreement(
            then, now, "float32" if "float32" in case else "float64"
        )
        print(f"{case}: the answers agree {results[case].agreement}", file=sys.stderr)

    def take_turns(pair: Pair, case: str) -> None:
        job = suite.name, options, case, options.seconds_or(TURN_SECONDS)
        best = results[case].best
        for side in TURNS:
            best[side] = min(best[side], pair[side].submit(worker.best_time, *job).result())

    for number in range(options.pairs):
        print(f"{suite.name}: pair {number + 1} of {options.pairs}", file=sys.stderr)
        with _pair(tree) as pair:
            for stage in (take_turns,) if number else (check, take_turns):
                for case, result in results.items():
                    if not result.fault:
                        with _noting_faults(result):
                            stage(pair, case)
    return results


def _line(suite: Suite, case: str, result: Result, commit: str) -> dict[str, str]:
    then, now = result.best
    times = {
        commit: markdown.duration(then),
        "Working tree": markdown.duration(now),
        "Ratio": f"{now / then:.3f}",
    }
    if result.fault:
        times = dict.fromkeys(times, markdown.ABSENT)
    verdict = result.fault or ("holds" if result.holds else "SLOWER")
    line = {"Suite": suite.name, "Case": case, "Answers agree": result.agreement}
    return line | times | {"Verdict": verdict}


def run(commit: str, suites: Sequence[Suite], options: Options) -> int:
    """Print the comparison. The exit status is 1 if a case is slower, disagrees or fails."""
    tree = export.tree_of(commit)
    found = [
        (suite, case, result)
        for suite in suites
        for case, result in _compare(suite, options, tree).items()
    ]
    n_held = sum(result.holds for _, _, result in found)
    markdown.publish(
        None,
        f"Best times over {options.pairs} pairs of fresh processes. A ratio is the working tree's "
        f"time over the commit's. A case holds unless it is slower by more than {ALLOWED_SHARE:.0%}"
        f" and by more than {markdown.duration(ALLOWED_SECONDS)}.",
        markdown.table([_line(*each, commit[:7]) for each in found]),
        f"{n_held} of {len(found)} cases hold.",
        markdown.conditions(machine.describe(("numba", "torch"))),
    )
    return 0 if n_held == len(found) else 1
