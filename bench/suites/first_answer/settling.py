"""Reading from a run of calls when they reached their final speed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WINDOW_SECONDS = 0.1
EARLY_SECONDS = 0.25
FINAL_SECONDS = 1.0
WITHIN = 1.1


class Settling(NamedTuple):
    early: float  # seconds a call
    final: float
    reached_after: float  # seconds of use


def read(ends: Sequence[float]) -> Settling:
    """From the times at which calls ended, each starting as the last ended and the first at 0.

    Medians over short windows keep one lucky or disturbed call from deciding. The first call, which
    loads the kernel, counts towards `reached_after` alone.
    """
    starts = np.array(ends[:-1])
    times = np.diff(ends)
    early = np.median(times[starts < starts[0] + EARLY_SECONDS])
    final = np.median(times[starts > starts[-1] - FINAL_SECONDS])
    window = (starts - starts[0]) // WINDOW_SECONDS
    reached = ends[-1]
    for calls in np.split(np.arange(len(times)), np.flatnonzero(np.diff(window)) + 1):
        if np.median(times[calls]) <= WITHIN * final:
            reached = starts[calls][times[calls] <= WITHIN * final][0]
            break
    return Settling(float(early), float(final), float(reached))
