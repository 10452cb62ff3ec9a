"""The rows of one case, and the cells of a table that are made from them.

A figure that was not measured is NaN, and whatever is made from it shows as absent.
"""

import math
from collections.abc import Iterable

from bench import markdown
from bench.report.rows import OURS, TIME, Row

Cells = dict[str, str]  # a line of a table, by heading


class Figures:
    """The rows that share a key."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.case = rows[0].case
        self.call = rows[0].call
        self.dtype = rows[0].dtype

    def find(self, variant: str = OURS, measure: str = TIME) -> Row | None:
        found = (row for row in self.rows if (row.variant, row.measure) == (variant, measure))
        return next(found, None)

    def value(self, variant: str = OURS, measure: str = TIME) -> float:
        row = self.find(variant, measure)
        return row.value if row else math.nan

    def show(self, variant: str = OURS, measure: str = TIME) -> str:
        row = self.find(variant, measure)
        return row.shown if row else markdown.ABSENT

    def ratio(self, top: str, bottom: str = OURS, measure: str = TIME) -> float:
        divisor = self.value(bottom, measure)
        return self.value(top, measure) / divisor if divisor else math.nan

    def side_by_side(self, top: str, bottom: str = OURS) -> Cells:
        """Two variants' times, and the first over the second."""
        return {
            top: self.show(top),
            bottom: self.show(bottom),
            "Ratio": factor(self.ratio(top, bottom)),
        }

    def fastest_peer(self) -> str:
        """The quickest variant that is neither ours nor a reference; "" if none has a time."""
        timed = [row for row in self.rows if row.measure == TIME and row.has_value]
        peers = [row for row in timed if not row.variant.startswith((OURS, "numba-loop"))]
        return min(peers, key=lambda row: row.value).variant if peers else ""

    def beside_fastest_peer(self) -> Cells:
        peer = self.fastest_peer()
        return {
            OURS: self.show(),
            "Fastest peer": f"{peer}, {self.show(peer)}" if peer else markdown.ABSENT,
            "Ratio": factor(self.ratio(peer)),
        }


def by_case(rows: Iterable[Row]) -> dict[tuple[str, ...], Figures]:
    grouped: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.key, []).append(row)
    return {key: Figures(group) for key, group in grouped.items()}


def factor(ratio: float) -> str:
    if math.isnan(ratio):
        return markdown.ABSENT
    return f"{ratio:.2f}x" if ratio < 3 else f"{ratio:,.1f}x"


def at_least(value: float, goal: float | None, unit: str = "x") -> str:
    """The verdict on a lower limit."""
    if goal is None or math.isnan(value):
        return markdown.ABSENT
    return markdown.verdict(f"at least {goal:g}{unit}", value >= goal)


def at_most(value: float, limit: float, unit: str = "x") -> str:
    """The verdict on an upper limit."""
    if math.isnan(value):
        return markdown.ABSENT
    return markdown.verdict(f"at most {limit:g}{unit}", value <= limit)
