"""The readable page of results, rendered from the results file alone."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from bench import markdown, suites
from bench.harness.suite import Part, Suite, Table
from bench.report import store
from bench.report.figures import by_case
from bench.report.rows import CONDITIONS, Row

INTRODUCTION = """
    `python -m bench` writes this page from [results.csv](results.csv), which has one measurement
    in each row. K is the number of states, C of symbols, N of sequences and T of steps. A *pass*
    is the log-likelihood and all expected counts, which is also value and gradient.

    Unless a method says otherwise, a time is the best of many calls, made after the answer has been
    checked and the kernels have been built. A ratio compares times from one run. Times vary by a
    tenth or more between runs, which decides the verdicts that are close. glibc is told to keep
    freed memory, because page faults otherwise slow the torch and JAX peers by as much as half."""


def _prose(text: str) -> str:
    return textwrap.dedent(text).strip()


def _table_blocks(table: Table, rows: Sequence[Row]) -> list[str]:
    cases = list(by_case(rows).values())
    if table.order:
        cases.sort(key=table.order)
    lines = [
        {"Case": case.case, "Call": case.call or markdown.ABSENT, "dtype": case.dtype} | cells
        for case in cases
        for cells in table.lines(case)
    ]
    if not lines:
        return []
    headings = dict.fromkeys(heading for line in lines for heading in line)
    used = {key for line in lines for key, cell in line.items() if cell != markdown.ABSENT}
    shown = [heading for heading in headings if heading in used]
    filled = [{key: line.get(key, markdown.ABSENT) for key in shown} for line in lines]
    return [*filter(None, [table.caption]), markdown.table(filled)]


def _conditions(rows: Sequence[Row]) -> list[str]:
    """A sentence for each run that the rows come from. All but the largest name their cases."""
    runs: dict[str, dict[str, None]] = {}
    for row in rows:
        sentence = markdown.conditions({name: getattr(row, name) for name in CONDITIONS})
        runs.setdefault(sentence, {})[row.subject] = None
    largest, *others = sorted(runs, key=lambda sentence: -len(runs[sentence]))
    return [largest, *(f"Except for {'; '.join(runs[each])}. {each}" for each in others)]


def part_blocks(part: Part, rows: Sequence[Row]) -> list[str]:
    """The method, the tables, what was not timed, and the conditions."""
    blocks = [_prose(part.method)]
    if not rows:
        return [*blocks, "No figures are recorded."]
    for table in part.tables:
        blocks += _table_blocks(table, rows)
    untimed = [
        f"- {row.variant} on {row.subject}, {row.status}: {row.note}"
        for row in rows
        if not row.has_value
    ]
    if untimed:
        blocks += ["Not timed:", "\n".join(untimed)]
    return [*blocks, *_conditions(rows)]


def _suite_blocks(suite: Suite, rows: Sequence[Row], images: Sequence[Path]) -> list[str]:
    blocks = [f"## {suite.name}", f"{suite.title}: `python -m bench {suite.name}`."]
    blocks += [f"![{image.stem}]({image.name})" for image in images]
    for part in suite.parts:
        blocks.append(f"### {part.title}")
        blocks += part_blocks(part, [row for row in rows if row.part == part.name])
    return blocks


def write(folder: Path) -> None:
    """README.md and the plots, beside the results file."""
    saved = store.load(folder)
    contents = ", ".join(f"[{name}](#{name})" for name in suites.NAMES)
    blocks = ["# Benchmark results", _prose(INTRODUCTION), f"Suites: {contents}."]
    for suite in map(suites.load, suites.NAMES):
        rows = [row for row in saved if row.suite == suite.name]
        blocks += _suite_blocks(suite, rows, suite.plot(rows, folder) if suite.plot else [])
    (folder / "README.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
