"""Markdown pieces that every benchmark's report uses."""

from collections.abc import Mapping, Sequence
from pathlib import Path

RESULTS = Path(__file__).parent / "results"
ABSENT = "-"


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """A table headed by the rows' keys, padded so that it also reads well in a terminal."""
    widths = {key: max(len(key), *(len(row[key]) for row in rows)) for key in rows[0]}
    header = {key: key for key in widths}
    rule = {key: "-" * width for key, width in widths.items()}
    return "\n".join(
        "| " + " | ".join(row[key].ljust(width) for key, width in widths.items()) + " |"
        for row in (header, rule, *rows)
    )


def duration(seconds: float) -> str:
    """Three significant digits, in the unit that suits."""
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} us"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def verdict(limit: str, met: bool) -> str:
    return f"{limit}, {'met' if met else 'MISSED'}"


def conditions(machine: Mapping[str, str]) -> str:
    """One sentence from `bench.machine.describe`'s columns."""
    return (
        "Measured on {date}: {hardware}; {versions}; environment settings: {settings}."
    ).format_map(machine)


def publish(path: Path | None, *blocks: str) -> None:
    """Print a report and, given a path, save it."""
    text = "\n\n".join(blocks)
    print(text)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
