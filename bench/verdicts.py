"""Lines that are judged against a goal: printed as they come, and then tabled worst first."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench import machine, markdown
from bench.measure import Row, cell

# From a ratio: the verdict and the margin.
Judge = Callable[[float], tuple[str, float]]


class Line(NamedTuple):
    cells: dict[str, str]
    margin: float | None  # under 1 misses the goal; 0 is a fault of ours; None has no goal
    notes: Sequence[str] = ()


class Section(NamedTuple):
    title: str
    explanation: str
    lines: Iterable[Line]  # measured as they are read


def at_least(ratio: float, goal: float) -> tuple[str, float]:
    return markdown.verdict(f"{goal:g}x", ratio >= goal), ratio / goal


def at_most(ratio: float, limit: float) -> tuple[str, float]:
    return markdown.verdict(f"{limit:g}x", ratio <= limit), limit / ratio


def notes_on(subject: str, outcomes: Mapping[str, Row]) -> list[str]:
    """Why each outcome that has no time has none."""
    return [
        f"- {name}, {row['status']} on {subject}: {row['reason']}"
        for name, row in outcomes.items()
        if row["status"] != "ok"
    ]


def time_ratio(
    cells: dict[str, str], top: tuple[str, Row], bottom: tuple[str, Row], judge: Judge | None
) -> Line:
    """A line with two titled outcomes, and the first's time over the second's."""
    notes = notes_on(", ".join(cells.values()), dict([top, bottom]))
    cells = cells | {title: cell(row) for title, row in (top, bottom)} | {"Ratio": markdown.ABSENT}
    verdict, margin = markdown.ABSENT, 0.0 if notes else None
    if not notes:
        ratio = top[1]["best_s"] / bottom[1]["best_s"]
        cells["Ratio"] = f"{ratio:.2f}x"
        if judge:
            verdict, margin = judge(ratio)
    return Line(cells | ({"Goal": verdict} if judge else {}), margin, notes)


def destination(
    parser: argparse.ArgumentParser, options: argparse.Namespace, name: str, *free: str
) -> Path | None:
    """Where to save: in --output, or with the results if only `free` options were given."""
    given = {key for key, value in vars(options).items() if value != parser.get_default(key)}
    folder = options.output or (markdown.RESULTS if given <= set(free) else None)
    return folder / name if folder else None


def publish(
    path: Path | None, title: str, sections: Iterable[Section], distributions: Iterable[str]
) -> int:
    """Measure and report the sections. Returns 1 if a call of ours was wrong or failed."""
    blocks, faulty = [f"# {title}"], False
    for section in sections:
        lines = []
        for line in section.lines:
            print(" | ".join(line.cells.values()), file=sys.stderr)
            lines.append(line)
        lines.sort(key=lambda line: math.inf if line.margin is None else line.margin)
        margins = [line.margin for line in lines if line.margin is not None]
        faulty |= 0 in margins
        met = sum(margin >= 1 for margin in margins)
        tally = f" Met in {met} of {len(margins)}, worst first." if margins else ""
        blocks += [f"## {section.title}", section.explanation + tally]
        blocks.append(markdown.table([line.cells for line in lines]))
        if notes := [note for line in lines for note in line.notes]:
            blocks += ["Not timed:", "\n".join(notes)]
    markdown.publish(path, *blocks, markdown.conditions(machine.describe(distributions)))
    return int(faulty)
