"""One measurement: a row of the results file."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

from bench import markdown

OURS = "hmrnn"  # every variant of ours has a name that starts so
TIME = "time"  # the best of several
CONDITIONS = ("date", "hardware", "versions", "settings")

UNITS: dict[str, Callable[[float], str]] = {
    "s": markdown.duration,
    "MB": "{:,.0f} MB".format,
    "flop/s": lambda speed: f"{speed / 1e9:.0f} GFLOP/s",
    "factor": "{:,.1f}x".format,
    "count": "{:,.0f}".format,
    "share": "{:.1%}".format,
    "probability": "{:.5f}".format,
    "nat": "{:.3f}".format,
    "relative": "{:.1e}".format,
}


@dataclass(frozen=True, kw_only=True)
class Row:
    """The fields are the file's columns. The runner fills in the suite, part and conditions."""

    suite: str = ""
    part: str = ""
    case: str
    call: str = ""
    dtype: str = "float64"
    variant: str = OURS  # a library, or one way of using it
    measure: str = TIME
    value: float = math.nan
    unit: str = "s"
    q10: float = math.nan
    median: float = math.nan
    q90: float = math.nan
    repeats: float = math.nan
    status: str = "ok"  # or "estimated"; or, without a value, "skipped", "wrong" or "failed"
    note: str = ""
    date: str = ""
    hardware: str = ""
    versions: str = ""
    settings: str = ""

    def by(self, variant: str) -> "Row":
        return replace(self, variant=variant)

    def holding(self, measure: str, value: SupportsFloat, unit: str, note: str = "") -> "Row":
        """A measurement of this row's case and variant."""
        return replace(self, measure=measure, value=float(value), unit=unit, note=note)

    def timing(self, outcome: Mapping[str, Any]) -> "Row":
        """The time of this row's case and variant, or why there is none."""
        return replace(
            self,
            value=outcome.get("best_s", math.nan),
            q10=outcome.get("q10_s", math.nan),
            median=outcome.get("median_s", math.nan),
            q90=outcome.get("q90_s", math.nan),
            repeats=outcome.get("repeats", math.nan),
            status="estimated" if outcome.get("estimated") else outcome["status"],
            note=outcome.get("reason", ""),
        )

    def under(self, conditions: Mapping[str, Any]) -> "Row":
        return replace(self, **conditions)

    @property
    def key(self) -> tuple[str, ...]:
        """Rows with one key are compared with each other, so they come from one run."""
        return self.suite, self.part, self.case, self.call, self.dtype

    @property
    def subject(self) -> str:
        return ", ".join(filter(None, (self.case, self.call, self.dtype)))

    @property
    def has_value(self) -> bool:
        return not math.isnan(self.value)

    @property
    def is_our_fault(self) -> bool:
        return self.variant.startswith(OURS) and self.status in ("wrong", "failed")

    @property
    def shown(self) -> str:
        if not self.has_value:
            return self.status
        return ("~" if self.status == "estimated" else "") + UNITS[self.unit](self.value)
