"""Count the steps between times."""

import datetime as dt
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from hmrnn_core.results import Array

# How far, in steps, a float time may be from the grid: a part in a million, or else the times'
# rounding; but never so far that a visit could be taken for another.
SLACK = (1e-6, 0.1)
# Filtering this many takes gigabytes, so a step that makes more is taken for a slip of units.
MOST_MISSED = 10**8


def read_step(step: Any) -> Any:
    """`step` as a positive int, float or timedelta64; or None."""
    if step is None:
        return None
    given = step
    if isinstance(step, dt.timedelta | np.timedelta64):
        step = np.timedelta64(step.to_numpy() if hasattr(step, "to_numpy") else step)
        if np.datetime_data(step.dtype)[0] in ("Y", "M", "generic"):
            raise ValueError(f"step is {given}, which has no fixed length; number the visits")
        valid = step > np.zeros_like(step)
    elif isinstance(step, Real) and not isinstance(step, bool):
        valid = 0 < float(step) < 2**63
        step = int(given) if valid and given % 1 == 0 else float(given)
    else:
        raise TypeError(f"step is {step!r}; give a number, or a datetime.timedelta for dates")
    if not valid:
        raise ValueError(f"step is {given}; it must be finite and above 0")
    return step


def show(step: Any) -> str:
    """A step in words, such as "7 days", whatever unit it is counted in."""
    if isinstance(step, np.timedelta64):
        units = (step.astype(f"timedelta64[{unit}]") for unit in ("D", "h", "m", "s"))
        step = next((rounded for rounded in units if rounded == step), step)
    return str(step)


def is_whole_days(step: Any) -> bool:
    """Such steps follow the local calendar, in which a day may have 23 or 25 hours."""
    return isinstance(step, np.timedelta64) and not step % np.timedelta64(1, "D")


def check_units(times: Array, step: Any) -> None:
    dated = times.dtype.kind in "mM"
    if step is not None and times.size and dated != isinstance(step, np.timedelta64):
        mend = "a datetime.timedelta" if dated else "a number"
        raise TypeError(f"step is {show(step)}, but the times are {times.dtype}; give {mend}")


def elapsed(earlier: Array, later: Array) -> Array:
    """The differences, in a dtype that holds them."""
    wide = {"f": np.float64, "i": np.int64, "u": np.int64}.get(np.result_type(earlier, later).kind)
    return later - earlier if wide is None else later.astype(wide) - earlier.astype(wide)


def count_steps(earlier: Array, later: Array, step: Any) -> Array:
    """The steps from each time to the later one, as floats: NaN if that is not a whole number."""
    gaps = elapsed(earlier, later)
    if gaps.dtype.kind != "f" and not isinstance(step, float):
        steps, rest = np.divmod(gaps, step)
        return np.where(rest.astype(bool), np.nan, steps)
    eps = np.finfo(later.dtype if later.dtype.kind == "f" else np.float64).eps
    with np.errstate(over="ignore", invalid="ignore"):
        exact = gaps / step
        steps = np.rint(exact)
        rounding = 4 * float(eps) * max(float(abs(earlier).max()), float(abs(later).max())) / step
        return np.where(abs(exact - steps) > np.clip(rounding, *SLACK), np.nan, steps)


def check_missed(strides: Array, step: Any, describe: Callable[[int], str]) -> None:
    """Refuse gaps that would fill memory with missed visits. `describe` has words for one."""
    missed = float(strides.sum()) - strides.size
    if missed > MOST_MISSED:
        raise ValueError(
            f"a step of {show(step)} makes {missed:.3g} missed visits, and the limit is "
            f"{MOST_MISSED:,}; give a longer step, or mend the widest gap: "
            f"{describe(int(np.argmax(strides)))}"
        )
