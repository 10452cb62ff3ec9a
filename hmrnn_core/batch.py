"""Checked sequences, and the arrays that go with them, as the engine takes them."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from hmrnn_core.results import Array

NO_CODES = np.zeros(0, np.int32)


class Batch:
    """The lengths and codes of N sequences, with the plans that were made to sweep them."""

    def __init__(self, lengths: Array, width: int | None) -> None:
        self.lengths, self.size = lengths, lengths.size
        self.width = width  # of padded results; None when results are lists
        self.offsets = np.zeros(self.size + 1, np.int64)  # of each sequence in `codes`
        np.cumsum(lengths, out=self.offsets[1:])
        self.n_steps, self.longest = int(self.offsets[-1]), int(lengths.max(initial=0))
        self.codes = NO_CODES  # stays so for log-densities
        self.cache: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": {}}  # plans hold addresses

    def locate(self, at: int) -> tuple[int, int]:
        """The sequence and step of `codes[at]`."""
        n = int(np.searchsorted(self.offsets, at, side="right")) - 1
        return n, at - int(self.offsets[n])


class Weights:
    """A weight for each sequence, as `scale * shares` with no share above 1 in size."""

    def __init__(self, weights: Array) -> None:
        exponent = min(math.frexp(np.abs(weights).max(initial=0.0))[1], 1023)
        self.scale, self.shares = math.ldexp(1.0, exponent), np.ldexp(weights, -exponent)


class Steps(NamedTuple):
    """The arrays of a call that have an entry for each step. All are C-contiguous."""

    origins: Array  # by sequence: where its first step is
    density: Array | None = None
    results: Array | None = None
    predictions: Array | None = None


def check_fits(n_bytes: int, what: str) -> None:
    """Refuse what the machine cannot hold, which would otherwise get the process killed later."""
    if n_bytes > 2**30 and hasattr(os, "sysconf"):
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if n_bytes > installed:
            raise MemoryError(
                f"{what} needs {n_bytes / 1e9:.1f} GB, and this machine has {installed / 1e9:.1f} "
                "GB; make the job smaller, or pass the sequences a part at a time"
            )
