"""Reading, updating and writing the results file."""

import csv
import math
from collections.abc import Collection, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from bench.report.figures import by_case
from bench.report.rows import Row

FILE_NAME = "results.csv"
NUMBERS = [field.name for field in fields(Row) if field.type is float]


def load(folder: Path) -> list[Row]:
    if not (folder / FILE_NAME).exists():
        return []
    with (folder / FILE_NAME).open(newline="", encoding="utf-8") as file:
        lines: list[dict[str, Any]] = list(csv.DictReader(file))
    for line in lines:
        line.update((name, float(line[name] or "nan")) for name in NUMBERS)
    return [Row(**line) for line in lines]


def merge(
    saved: Sequence[Row], run: Sequence[Row], known_parts: Collection[str], *, whole: bool
) -> list[Row]:
    """`saved`, with the cases that one part's `run` measured replaced by its rows.

    A `whole` run also clears the part's other cases, and parts that the suite does not have.
    """

    def is_cleared(row: Row) -> bool:
        in_suite = whole and row.suite == run[0].suite
        return in_suite and (row.part == run[0].part or row.part not in known_parts)

    cases = by_case(row for row in saved if not is_cleared(row)) | by_case(run)
    return [row for figures in cases.values() for row in figures.rows]


def _text(cell: str | float) -> str:
    if isinstance(cell, str):
        return cell
    return "" if math.isnan(cell) else f"{cell:.10g}"


def save(folder: Path, rows: Sequence[Row]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{FILE_NAME}.draft"  # an interruption must not cost the saved rows
    with draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Row))
        for row in sorted(rows, key=lambda row: (row.suite, row.part)):
            writer.writerow(map(_text, astuple(row)))
    draft.replace(folder / FILE_NAME)
