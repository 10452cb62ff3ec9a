"""The time from one step of a chain to the next: a number, a duration, or a calendar's unit."""

import datetime as dt
from numbers import Real
from typing import Any

import numpy as np

Step = int | float | np.timedelta64 | str

MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
# Float steps that differ by less than this share are the same step, rounded differently.
TOLERANCE = 1e-6

_CALENDAR_STEPS = "'month', 'quarter' or 'year'"
_UNITS = {
    "D": "days",
    "h": "hours",
    "m": "minutes",
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
}


def _read_duration(given: Any) -> np.timedelta64:
    """`given` in the longest unit that counts it exactly."""
    step = np.timedelta64(given.to_numpy() if hasattr(given, "to_numpy") else given)
    if np.datetime_data(step.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(f"step is {given}, which has no fixed length; give {_CALENDAR_STEPS}")
    if not step > np.zeros_like(step):
        raise ValueError(f"step is {given}; it must be finite and above 0")
    rounded = (step.astype(f"timedelta64[{unit}]") for unit in _UNITS)
    return next((each for each in rounded if each == step), step)


def read_step(given: object) -> Step | None:
    """`given` as a positive int, float or timedelta64, or one of `MONTHS_IN`; or None."""
    if given is None:
        return None
    if isinstance(given, str) and given in MONTHS_IN:
        return str(given)
    if isinstance(given, dt.timedelta | np.timedelta64):
        return _read_duration(given)
    if not isinstance(given, Real) or isinstance(given, bool):
        raise TypeError(
            f"step is {given!r}; give a number, or for dates a datetime.timedelta, "
            f"{_CALENDAR_STEPS}"
        )
    number: Any = given  # `Real` has too few operations for a type checker
    if not 0 < number < 2**63:
        raise ValueError(f"step is {given}; it must be finite and above 0")
    return int(number) if number % 1 == 0 else float(number)


def show(step: Step) -> str:
    """A step in words, such as "7 days"."""
    return f"1 {step}" if isinstance(step, str) else str(step)


def as_argument(step: Step) -> str:
    """What a user would type to give this step."""
    if not isinstance(step, np.timedelta64):
        return f"step={step!r}"
    unit = np.datetime_data(step.dtype)[0]
    count = step.astype(np.int64)
    if unit in _UNITS:
        return f"step=datetime.timedelta({_UNITS[unit]}={count})"
    return f"step=numpy.timedelta64({count}, {unit!r})"


def is_number(step: Step) -> bool:
    return isinstance(step, int | float)


def are_equal(first: Step, second: Step) -> bool:
    if isinstance(first, int | float) and isinstance(second, int | float):
        rounded = isinstance(first, float) or isinstance(second, float)
        return abs(first - second) <= (TOLERANCE * second if rounded else 0)
    return type(first) is type(second) and bool(first == second)


def follows_calendar(step: Step | None) -> bool:
    """Whether it goes by the local calendar, in which a day may have 23 or 25 hours."""
    if isinstance(step, np.timedelta64):
        return np.datetime_data(step.dtype)[0] == "D"
    return isinstance(step, str)
