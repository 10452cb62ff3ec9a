"""Running suites part by part: measure, print, save."""

import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench import machine, markdown, suites
from bench.harness.isolation import fresh_process
from bench.harness.options import Options
from bench.harness.suite import Part, Suite
from bench.report import page, store
from bench.report.rows import TIME, Row


def _measure(suite_name: str, part_name: str, options: Options) -> list[Row]:
    """A part's rows, each with the conditions that it was measured under."""
    suite = suites.load(suite_name)
    (part,) = (each for each in suite.parts if each.name == part_name)
    conditions = machine.describe(("hmrnn", "numba", *suite.distributions))
    rows = []
    for row in part.measure(options):
        if row.measure == TIME:
            print(f"{row.subject}, {row.variant}: {row.shown}", file=sys.stderr)
        stamp = conditions | {"versions": row.versions or conditions["versions"]}
        rows.append(replace(row, suite=suite.name, part=part.name).under(stamp))
    return rows


def _run_part(suite: Suite, part: Part, options: Options, folder: Path | None, whole: bool) -> bool:
    """Whether it ran to its end with every answer of ours right. If it broke, nothing is saved."""
    print(f"{suite.name}: {part.name}", file=sys.stderr)
    try:
        with fresh_process() as process:
            rows = process.submit(_measure, suite.name, part.name, options).result()
    except Exception:
        traceback.print_exc()
        return False
    if not rows:
        print("Nothing to measure with these options on this machine.", file=sys.stderr)
        return True
    markdown.publish(None, f"## {part.title}", *page.part_blocks(part, rows), "")
    if folder:
        known = [each.name for each in suite.parts]
        store.save(folder, store.merge(store.load(folder), rows, known, whole=whole))
        page.write(folder)
    return not any(row.is_our_fault for row in rows)


def run(chosen: Sequence[Suite], options: Options, folder: Path | None, *, whole: bool) -> int:
    """The exit status. The results are saved in `folder`, if there is one."""
    broken = [
        f"{suite.name} ({part.name})"
        for suite in chosen
        for part in suite.parts
        if not options.parts or part.name in options.parts
        if not _run_part(suite, part, options, folder, whole)
    ]
    print(f"Results are in {folder}." if folder else "Nothing was saved.", file=sys.stderr)
    if broken:
        print(f"Wrong or failed: {', '.join(broken)}.", file=sys.stderr)
    return 1 if broken else 0
