"""Checked sequences, as the engine takes them."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np

from hmrnn_core.kernels.batching import codes as coding
from hmrnn_core.kernels.batching.codes import SPARE_CODES as SPARE_CODES
from hmrnn_core.kernels.config import MISSING_CODE as MISSING_CODE
from hmrnn_core.kernels.cpu import threads
from hmrnn_core.results import Array

STEPS_PER_THREAD = 2**16  # about 15 us of coding


class Batch:
    """The lengths of N sequences. `width` is that of padded results, or None if they are lists."""

    def __init__(self, lengths: Array, width: int | None) -> None:
        self.lengths = np.array(lengths, np.int64)
        self.width = width
        self.size = self.lengths.size
        self.offsets = np.zeros(self.size + 1, np.int64)  # of each sequence in the codes
        self.lengths.cumsum(out=self.offsets[1:])
        self.n_steps = int(self.offsets[-1])
        self.n_started = int(np.count_nonzero(self.lengths))  # sequences that are not empty
        self.length_list = self.lengths.tolist() if width is None else []  # for torch.compile
        # Equal for batches that are swept alike.
        self.key: Hashable
        if width is not None and self.n_steps == self.size * width:
            self.longest = width if self.size else 0
            self.key = width, self.size
        else:
            self.longest = int(self.lengths.max(initial=0))
            self.key = width, self.lengths.tobytes()

    @property
    def padded_width(self) -> int:
        """T, when the sequences are laid out as an (N, T) array."""
        return self.longest if self.width is None else self.width

    @property
    def is_padded(self) -> bool:
        """Whether per-step results have room for steps that do not exist."""
        return self.size * (self.width or 0) > self.n_steps

    def locate(self, at: int) -> tuple[int, int]:
        """The sequence and step of the code at `at`."""
        n = int(np.searchsorted(self.offsets, at, side="right")) - 1
        return n, at - int(self.offsets[n])

    def count_room(self, pairs: bool = False) -> tuple[int, int]:
        """The steps in a per-step result, and how many of them are not padding.

        A result for `pairs` of steps has one less for each sequence.
        """
        real = self.n_steps - pairs * self.n_started
        return real if self.width is None else self.size * max(self.width - pairs, 0), real

    def room(self, pairs: bool = False) -> Array:
        """The steps that each sequence takes up in a per-step result."""
        room = self.lengths if self.width is None else np.full(self.size, self.width)
        return np.maximum(room - 1, 0) if pairs else room


def unpadded_batch(n_sequences: int, width: int) -> Batch:
    return Batch(np.full(n_sequences, width), width)


class Codes:
    """A batch's codes, sequence after sequence. Symbol s has the code s + 1."""

    def __init__(self, flat: Any) -> None:
        self.flat = flat  # int32, followed by `SPARE_CODES` valid codes; an array or a tensor


def code_symbols(values: Array, starts: Array, offsets: Array) -> tuple[Array, int, bool]:
    """The flat codes, the largest of them, and whether all are valid. Invalid ones are negative.

    Sequence n starts at `values[starts[n]]`, and at `offsets[n]` among the codes.
    """
    n_steps = int(offsets[-1])
    n_tasks = n_steps // STEPS_PER_THREAD
    n_tasks = min(n_tasks, threads.available()) if n_tasks > 1 else 1
    if values.dtype == bool:
        values = values.view(np.uint8)
    codes = np.empty(n_steps + SPARE_CODES, np.int32)
    found = np.empty(n_tasks, np.int64)
    coding.code_symbols.share_out(
        n_tasks, n_tasks, starts.size, values, starts, offsets, codes, found
    )
    largest = max(found.tolist())
    return codes, largest, largest <= coding.LARGEST_SYMBOL + 1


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
