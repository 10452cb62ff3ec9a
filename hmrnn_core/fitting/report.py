"""Fits as text."""

from collections.abc import Sequence
from typing import Any

from hmrnn_core.fitting.errors import ESTIMATED, StandardErrors
from hmrnn_core.fitting.options import PARTS
from hmrnn_core.model import HMM

MOST_SHOWN = 30  # rows or columns


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns of text: the first flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def _name(label: Any) -> str:
    text = str(label)
    return text if text.isprintable() and text and text == text.strip() else repr(text)


def _part(model: HMM, part: str, errors: StandardErrors | None) -> str:
    """A part as a table. Emissions are transposed, as there can be many symbols."""

    def cell(at: tuple[int, ...]) -> str:
        value = getattr(model, part)[at]
        text = f"{value:.4f}" if value >= 1e-3 or value == 0 else f"{value:.1e}"
        if errors is None:
            return text
        status = errors.status[part][at]
        if status == ESTIMATED:
            return f"{text} ({getattr(errors, part)[at]:{'.4f' if value >= 1e-3 else '.1e'}})"
        return f"{value:.4f} ({status})"

    states = range(min(model.n_states, MOST_SHOWN))
    if part == "initial":
        title, rows = "Initial", [["", *(cell((j,)) for j in states)]]
    elif part == "transition":
        title, rows = (
            "Transition to",
            [[f"from {i}", *(cell((i, j)) for j in states)] for i in states],
        )
    else:
        names = (model.labels or range(model.n_symbols))[:MOST_SHOWN]
        title = "Emission by"
        rows = [[f"of {_name(n)}", *(cell((j, c)) for j in states)] for c, n in enumerate(names)]
    return table([[title, *(f"state {j}" for j in states)], *rows])


def summary(facts: dict[str, str], model: HMM, errors: StandardErrors | None) -> str:
    width = max(map(len, facts))
    head = "\n".join(f"{name:{width}}  {value}" for name, value in facts.items())
    notes = ["Standard errors are in brackets.", *errors.notes] if errors else []
    if max(model.n_states, model.n_symbols) > MOST_SHOWN:
        notes.append(f"Only the first {MOST_SHOWN} states and symbols are shown.")
    return "\n\n".join(
        [head, *(_part(model, part, errors) for part in PARTS), "\n".join(notes)]
    ).rstrip()
