"""Count the steps between times."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hmrnn_core.data import steps
from hmrnn_core.data.steps import Step
from hmrnn_core.results import Array

# How far, in steps, a float time may be from the grid: a part in a million, or else the times'
# rounding; but never so far that a visit could be taken for another.
SLACK = (steps.TOLERANCE, 0.1)
# Filtering this many takes gigabytes, so a step that makes more is taken for a slip of units.
MOST_MISSED = 10**8
MEAN_MONTH = np.timedelta64(2_629_746, "s")
# The fields that follow the year, from the last: each one's base, and its largest value.
DIGIT_DATES = (
    ((10, 4),),  # a quarter: 20204
    ((100, 53),),  # a month or a week: 202011
    ((100, 31), (100, 12)),  # a day and its month: 20201130
)

Describe = Callable[[int], str]  # words for a pair of visits


class Times(NamedTuple):
    """Numbers, durations or dates. The two forms differ only for times with a zone."""

    absolute: Array  # in UTC
    local: Array  # by the wall clock

    def take(self, index: Array) -> "Times":
        return Times(self.absolute[index], self.local[index])

    def for_step(self, step: Step | None) -> Array:
        return self.local if steps.follows_calendar(step) else self.absolute


def check_units(times: Array, step: Step | None) -> None:
    if step is None or not times.size:
        return
    if times.dtype.kind == "M":
        valid = not steps.is_number(step)
        mend = "give a datetime.timedelta, 'month', 'quarter' or 'year'"
    elif times.dtype.kind == "m":
        valid = isinstance(step, np.timedelta64)
        mend = "give a datetime.timedelta"
    else:
        valid = steps.is_number(step)
        mend = "give a number, or convert the times to dates"
    if not valid:
        raise TypeError(f"step is {steps.show(step)}, but the times are {times.dtype}; {mend}")


def _elapsed(earlier: Array, later: Array) -> Array:
    """The differences, in a dtype that holds them."""
    wide = {"f": np.float64, "i": np.int64, "u": np.int64}.get(np.result_type(earlier, later).kind)
    return later - earlier if wide is None else later.astype(wide) - earlier.astype(wide)


def _rounding(earlier: Array, later: Array) -> float:
    """A bound on what the rounding of float times does to a difference."""
    eps = np.finfo(later.dtype if later.dtype.kind == "f" else np.float64).eps
    return float(eps) * max(float(abs(earlier).max()), float(abs(later).max()))


def _calendar_number(dates: Array, unit: str) -> Array:
    """The number of the month, quarter or year in which each date falls."""
    return dates.astype("datetime64[M]").astype(np.int64) // steps.MONTHS_IN[unit]


def count_steps(earlier: Times, later: Times, step: Step) -> Array:
    """The steps from each time to the later one, as floats: NaN if that is not a whole number."""
    first = earlier.for_step(step)
    second = later.for_step(step)
    if isinstance(step, str):
        return (_calendar_number(second, step) - _calendar_number(first, step)).astype(np.float64)
    gaps = _elapsed(first, second)
    if isinstance(step, np.timedelta64) or (gaps.dtype.kind != "f" and isinstance(step, int)):
        counts, rest = np.divmod(gaps, step)
        return np.where(rest.astype(bool), np.nan, counts)
    with np.errstate(over="ignore", invalid="ignore"):
        exact = gaps / step
        counts = np.rint(exact)
        slack = np.clip(4 * _rounding(first, second) / step, *SLACK)
        return np.where(abs(exact - counts) > slack, np.nan, counts)


def step_from_gap(earlier: Times, later: Times, quantile: float) -> Step:
    """One of the gaps, none of which is 0, as a step: 0.1 rather than 0.09999999999999998."""
    gaps = _elapsed(earlier.absolute, later.absolute)
    rank = int(quantile * (gaps.size - 1))
    gap = np.partition(gaps, rank)[rank]
    if gaps.dtype.kind == "f":
        error = min(_rounding(earlier.absolute, later.absolute), 0.01 * gap)
        shortened = (float(f"{gap:.{digits}g}") for digits in range(1, 18))
        gap = next((each for each in shortened if abs(each - gap) <= error), gap)
    step = steps.read_step(gap)
    assert step is not None
    return step


def find_calendar_step(earlier: Times, later: Times) -> str | None:
    """The longest unit of the calendar that all gaps are nearly whole numbers of."""
    if later.local.dtype.kind != "M":
        return None
    gaps = later.local - earlier.local
    if not (gaps % np.timedelta64(7, "D")).any():  # every four weeks is not monthly
        return None
    for unit, months in steps.MONTHS_IN.items():
        counts = count_steps(earlier, later, unit)
        if counts.all() and (abs(gaps / (months * MEAN_MONTH) - counts) < 0.25).all():
            return unit
    return None


def find_anniversary_step(earlier: Times, later: Times) -> str | None:
    """The unit of the calendar that each gap is, if it keeps the day of the month."""
    unit = find_calendar_step(earlier, later)
    if unit is None or (count_steps(earlier, later, unit) != 1).any():
        return None
    before, after = (each.local - each.local.astype("datetime64[M]") for each in (earlier, later))
    return unit if (before == after).all() else None


def check_missed(strides: Array, step: Step, describe: Describe) -> None:
    """Refuse gaps that would fill memory with missed visits."""
    missed = float(strides.sum()) - strides.size
    if missed > MOST_MISSED:
        raise ValueError(
            f"a step of {steps.show(step)} makes {missed:.3g} missed visits, and the limit is "
            f"{MOST_MISSED:,}; give a longer step, or mend the widest gap: "
            f"{describe(int(np.argmax(strides)))}"
        )


def _spells_dates(numbers: Array, fields: tuple[tuple[int, int], ...]) -> bool:
    """Whether all are a year followed by the `fields` of one of `DIGIT_DATES`."""
    valid = numbers % 1 == 0
    for base, largest in fields:
        numbers, field = np.divmod(numbers, base)
        valid &= (field >= 1) & (field <= largest)
    return bool((valid & (numbers >= 1900) & (numbers < 2100)).all())


def refuse_dates_as_digits(
    earlier: Times, later: Times, step: Step | None, describe: Describe
) -> None:
    """Raise if the gaps are those of numbers such as 202012 and 202101, which are not 89 apart."""
    first = earlier.absolute
    second = later.absolute
    if not first.size or first.dtype.kind not in "iuf" or first.min() < 19001:
        return
    for fields in DIGIT_DATES:
        if not (_spells_dates(first, fields) and _spells_dates(second, fields)):
            continue
        for carry in np.cumprod([base for base, _ in fields]):
            jumps = first // carry != second // carry
            if not (isinstance(step, int | float) and step % carry):
                jumps &= first % carry != second % carry  # whole years can be steps as they are
            if jumps.any():
                raise ValueError(
                    f"the times look like dates written as digits: {describe(int(jumps.argmax()))};"
                    " convert them to dates, or if they are counts, subtract the smallest"
                )
