"""Checked sequences, and the arrays that go with them, as the engine takes them."""

import math
import os
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from hmrnn_core.results import Array


class Batch:
    """The lengths of N sequences, with the plans that were made to sweep them."""

    def __init__(self, lengths: Array, width: int | None) -> None:
        self.lengths, self.size = lengths, lengths.size
        self.width = width  # of padded results; None when results are lists
        self.offsets = np.zeros(self.size + 1, np.int64)  # of each sequence in the codes
        lengths.cumsum(out=self.offsets[1:])
        self.n_steps, self.longest = int(self.offsets[-1]), int(lengths.max(initial=0))
        self.length_list = lengths.tolist() if width is None else []  # as torch.compile can read it
        self.cache: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": {}}  # plans hold addresses

    @property
    def padded_width(self) -> int:
        """T, when the sequences are laid out as an (N, T) array."""
        return self.longest if self.width is None else self.width

    def locate(self, at: int) -> tuple[int, int]:
        """The sequence and step of the code at `at`."""
        n = int(np.searchsorted(self.offsets, at, side="right")) - 1
        return n, at - int(self.offsets[n])

    def count_room(self, call: str) -> tuple[int, int]:
        """The steps in the per-step arrays of `call`, and how many of them are not padding."""
        less = int(call == "pairs")
        real = self.n_steps - (less and int(np.count_nonzero(self.lengths)))
        return real if self.width is None else self.size * max(self.width - less, 0), real

    def room(self, call: str) -> Array:
        """The steps that each sequence takes up in the per-step arrays of `call`."""
        room = self.lengths if self.width is None else np.full(self.size, self.width)
        return np.maximum(room - 1, 0) if call == "pairs" else room


class _Lengths(bytes):
    """Hashed by their ends alone: all of them would take longer than coding short sequences."""

    def __hash__(self) -> int:
        return hash((len(self), self[:256], self[-256:]))


# Batches of the same lengths share their plans: the last few, and any that someone still holds.
_LIVING: WeakValueDictionary[Any, Batch] = WeakValueDictionary()


@lru_cache(maxsize=8)
def _remembered(lengths: bytes | tuple[int, int], width: int | None) -> Batch:
    if (living := _LIVING.get((lengths, width))) is not None:
        return living
    if isinstance(lengths, tuple):
        return _LIVING.setdefault((lengths, width), Batch(np.full(*lengths), width))
    given = np.frombuffer(lengths, np.int64).copy()
    if width is not None and given.min(initial=width) == width:
        return unpadded_batch(given.size, width)
    return _LIVING.setdefault((lengths, width), Batch(given, width))


def forget_batches() -> None:
    """Make new batches plan afresh, as they must once a strategy's thresholds have changed."""
    _remembered.cache_clear()
    _LIVING.clear()


def batch_of(lengths: Array, width: int | None) -> Batch:
    """A batch of these int64 `lengths`."""
    return _remembered(_Lengths(np.ascontiguousarray(lengths).data), width)


def unpadded_batch(n_sequences: int, width: int) -> Batch:
    return _remembered((n_sequences, width), width)


class Codes:
    """A batch's codes, sequence after sequence, and the forms that they have been packed in."""

    def __init__(self, flat: Any) -> None:
        self.flat = flat  # int32, followed by `packing.SPARE_CODES` valid codes
        self.cache: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "cache": {}}


class Weights:
    """A weight for each sequence, as `scale * shares` so that no share is above 1 in size."""

    def __init__(self, weights: Array, rescale: bool = True) -> None:
        largest = np.maximum.reduce(np.abs(weights), initial=0.0) if rescale else 0.5
        self.scale = math.ldexp(1.0, min(max(math.frexp(largest)[1], -1022), 1023))
        self.shares = np.divide(weights, self.scale, dtype=np.float64)


def check_fits(
    n_bytes: int,
    what: str,
    mend: str = "pass the sequences a part at a time, or as a list if they are mostly padding",
) -> None:
    """Refuse what the machine cannot hold, which would otherwise get the process killed later."""
    if n_bytes > 2**30 and hasattr(os, "sysconf"):
        installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if n_bytes > installed:
            raise MemoryError(
                f"{what} needs {n_bytes / 1e9:.1f} GB, and this machine has {installed / 1e9:.1f} "
                f"GB; {mend}"
            )
