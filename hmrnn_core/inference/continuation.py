"""Match the subjects of a stream's next table to those of its earlier ones."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from hmrnn_core.data import steps
from hmrnn_core.data.steps import Step
from hmrnn_core.data.tables import grid
from hmrnn_core.data.tables.grid import Times
from hmrnn_core.data.tables.table import Table
from hmrnn_core.data.text import spelling
from hmrnn_core.results import Array


class Known(NamedTuple):
    """Where some subjects of earlier tables were left."""

    ids: list[Hashable]
    times: Times | None  # of their last rows
    log_next: Array

    def take(self, places: Array) -> "Known":
        times = None if self.times is None else self.times.take(places)
        return Known([self.ids[place] for place in places], times, self.log_next[places])

    def joined(self, other: "Known") -> "Known":
        if not (self.ids and other.ids):
            return self if self.ids else other
        times = None
        if self.times is not None and other.times is not None:
            times = Times(*map(np.concatenate, zip(self.times, other.times, strict=True)))
        return Known(self.ids + other.ids, times, np.concatenate([self.log_next, other.log_next]))


def check_same_layout(old: Table, new: Table) -> None:
    """Raise unless the two tables tell their subjects and times in the same way."""
    if old.subjects.n_columns != new.subjects.n_columns:
        raise ValueError(
            f"this table has {new.subjects.n_columns} id columns, but the earlier one had "
            f"{old.subjects.n_columns}; give each table the same id"
        )
    if (old.first_times is None) != (new.first_times is None):
        raise ValueError("only one of this table and the earlier one has times; give both a time")
    numbered_by_row = not new.subjects.n_columns and (old.waves or new.waves)
    if numbered_by_row and old.subjects.ids.size != new.subjects.ids.size:
        raise ValueError(
            f"this table has {new.subjects.ids.size} sequences, but the earlier one had "
            f"{old.subjects.ids.size}; give each table an id"
        )


def common_step(*candidates: Step | None) -> Step | None:
    """The one step among those that are known, earliest first."""
    known = [step for step in candidates if step is not None]
    for step in known[1:]:
        if not steps.are_equal(step, known[0]):
            raise ValueError(
                f"the step is {steps.show(step)}, but was {steps.show(known[0])}; give each table "
                "the same step"
            )
    return known[0] if known else None


def find_subjects(known: Known, table: Table) -> Array:
    """The place in `known` of each of the table's subjects, or -1 for a new one."""
    ids = table.subjects.ids
    places = {subject: place for place, subject in enumerate(known.ids)}
    found = np.fromiter((places.get(subject, -1) for subject in ids), np.int64, ids.size)
    if (found < 0).any():
        _refuse_respelt(known.ids, ids[found < 0], table.subjects.declared)
    return found


def _refuse_respelt(known: list[Hashable], new: Array, declared: bool) -> None:
    if new.dtype.kind in "iuf" and not any(isinstance(subject, str) for subject in known):
        return
    forms = {spelling.plain_form(subject): subject for subject in known}
    for subject in new:
        earlier = forms.get(spelling.plain_form(subject))
        if earlier is not None and not (declared and _types(earlier) == _types(subject)):
            raise ValueError(
                f"the id {spelling.quote(subject)} was {spelling.quote(earlier)} in an earlier "
                "table, in another type or spelling; give the ids one type and spelling in all "
                "tables, or if these are two subjects, make the id column categorical"
            )


def _types(subject: object) -> list[type]:
    return [type(part) for part in (subject if isinstance(subject, tuple) else [subject])]


def count_missed(known: Known, first: Times | None, step: Step | None) -> Array:
    """The steps without a row between the `known` subjects' last times and their `first` new."""
    if known.times is None or first is None:
        return np.zeros(len(known.ids), np.int64)
    if step is None:
        raise ValueError("give from_frame a step, so that visits missed between tables are counted")
    last = known.times
    grid.check_units(last.absolute, step)
    grid.check_units(first.absolute, step)

    def describe(n: int) -> str:
        return (
            f"id {known.ids[n]} was last seen at time {last.local[n]} and continues at "
            f"{first.local[n]}"
        )

    grid.refuse_dates_as_digits(last, first, step, describe)
    strides = grid.count_steps(last, first, step)
    if not (strides >= 1).all():
        raise ValueError(
            f"{describe(int(np.argmin(strides >= 1)))}; its new rows must start a whole number of "
            f"steps of {steps.show(step)} later"
        )
    grid.check_missed(strides, step, describe)
    return strides.astype(np.int64) - 1
