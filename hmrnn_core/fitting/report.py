"""Fits as text."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hmrnn_core.fitting.objective.data_summary import DataTotals
from hmrnn_core.fitting.uncertainty.standard_errors import ESTIMATED, StandardErrors
from hmrnn_core.model.hmm import HMM
from hmrnn_core.results import Array

MOST_STATES_SHOWN = 30
MOST_SYMBOLS_SHOWN = 100
LAST_SYMBOLS_SHOWN = 10  # of those, if some are left out: a stray code is usually among the largest
WIDTH = 100  # a wider table goes on below
GAP = "  "


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def table(rows: Sequence[Sequence[str]]) -> str:
    """Columns of text: the first flush left, the others flush right."""
    widths = _widths(rows)
    return "\n".join(
        GAP.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def _wrapped_table(rows: Sequence[Sequence[str]]) -> str:
    """A `table` in pieces that stay within `WIDTH`, each with the first column."""
    widths = _widths(rows)
    firsts = [1]
    used = widths[0]
    for column in range(1, len(widths)):
        if used + len(GAP) + widths[column] > WIDTH and column > firsts[-1]:
            firsts.append(column)
            used = widths[0]
        used += len(GAP) + widths[column]
    return "\n\n".join(
        table([[row[0], *row[first:stop]] for row in rows])
        for first, stop in pairwise([*firsts, len(widths)])
    )


def _name(label: object) -> str:
    text = str(label)
    return text if text.isprintable() and text and text == text.strip() else repr(text)


def _cell(model: HMM, errors: StandardErrors | None, part: str, *at: int) -> str:
    value = getattr(model, part)[at]
    text = f"{value:.4f}" if value >= 1e-3 or value == 0 else f"{value:.1e}"
    if errors is None:
        return text
    status = errors.status[part][at]
    if status == ESTIMATED:
        return f"{text} ({getattr(errors, part)[at]:{'.4f' if value >= 1e-3 else '.1e'}})"
    return f"{value:.4f} ({status})"


def _choose_symbols(model: HMM, totals: DataTotals) -> tuple[Array, list[str]]:
    """The symbols to show, and notes on those that are left out."""
    listed = np.union1d(np.flatnonzero(model.emission.any(0)), totals.symbols)
    if model.labels:
        listed = np.arange(model.n_symbols)
    notes = []
    if listed.size > MOST_SYMBOLS_SHOWN and totals.symbols.size:
        listed = totals.symbols
    if listed.size < model.n_symbols:
        notes.append(f"Symbols not shown, as they never occur: {model.n_symbols - listed.size}.")
    if listed.size > MOST_SYMBOLS_SHOWN:
        n_first = MOST_SYMBOLS_SHOWN - LAST_SYMBOLS_SHOWN
        notes.append(
            f"Of {listed.size} symbols, only the first {n_first} and the last "
            f"{LAST_SYMBOLS_SHOWN} are shown."
        )
        listed = np.concatenate([listed[:n_first], listed[-LAST_SYMBOLS_SHOWN:]])
    return listed, notes


def summary(
    facts: dict[str, str], model: HMM, totals: DataTotals, errors: StandardErrors | None
) -> str:
    """The `facts`, then a table for each part, laid out as its array is, then notes."""
    width = max(map(len, facts))
    head = "\n".join(f"{name:{width}}{GAP}{value}" for name, value in facts.items())
    states = range(min(model.n_states, MOST_STATES_SHOWN))
    state_names = [f"state {j}" for j in states]
    symbols, notes = _choose_symbols(model, totals)
    counts = dict(zip(totals.symbols.tolist(), totals.counts.tolist(), strict=True))
    initial = [
        ["Initial", *state_names],
        ["", *(_cell(model, errors, "initial", j) for j in states)],
    ]
    transition = [
        ["Transition to", *state_names],
        *(
            [f"from {i}", *(_cell(model, errors, "transition", i, j) for j in states)]
            for i in states
        ),
    ]
    emission = [
        ["Emission of", *(_name(model.labels[c] if model.labels else c) for c in symbols)],
        *(
            [state_names[i], *(_cell(model, errors, "emission", i, c) for c in symbols)]
            for i in states
        ),
        ["times seen", *(f"{counts.get(c, 0):.12g}" for c in symbols.tolist())],
    ]
    if model.n_states > MOST_STATES_SHOWN:
        notes.append(f"Only the first {MOST_STATES_SHOWN} states are shown.")
    if errors:
        notes = ["Standard errors are in brackets.", *errors.notes, *notes]
    tables = map(_wrapped_table, (initial, transition, emission))
    return "\n\n".join([head, *tables, "\n".join(notes)]).rstrip()
