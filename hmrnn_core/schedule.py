"""Sort segments into groups of like length, and pack their codes."""

from typing import NamedTuple

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.kernels import packing
from hmrnn_core.results import Array


class Segments(NamedTuple):
    """Stretches of a batch's sequences, none of them empty."""

    ids: Array  # where each one's score, weight and links are
    sequences: Array
    firsts: Array  # the step of its sequence at which it starts
    lengths: Array

    @staticmethod
    def whole(batch: Batch, sequences: Array) -> "Segments":
        return Segments(
            sequences, sequences, np.zeros(sequences.size, np.int64), batch.lengths[sequences]
        )


class Schedule:
    """Segments in slots. The arrays are those that `kernels.job.Job` names."""

    def __init__(self, batch: Batch, segments: Segments, fill: int, slots: int, slack: int) -> None:
        self.size, self.longest, self.slots = segments.ids.size, int(segments.lengths.max()), slots
        keys = self.longest - segments.lengths  # NumPy sorts short integers in linear time
        order = (keys.astype(np.uint16) if self.longest < 2**16 else keys).argsort(kind="stable")
        self.groups, self.lengths, self.opens, by_slot = packing.form_groups(
            *segments, order, batch.offsets, (fill, slots, slack)
        )
        self.segments, self.sequences, self.firsts, self.starts = by_slot
        members, at, longest, _ = self.groups[-1].tolist()
        self.packed_size = at + members * longest + packing.SPARE_CODES
        if len(self.groups) == self.size:  # nothing to interleave: sweeps read the flat codes
            self.groups[:, 1], self.packed_size = self.starts[::slots], 0

    def arrays(self, tasks: Array, batch: Batch, call: str) -> tuple[Array, ...]:
        """A job's fixed arrays, in order."""
        origins = self.starts
        if call == "pairs" or batch.size * (batch.width or 0) > batch.n_steps:
            room = batch.room(call)
            origins = (room.cumsum() - room)[self.sequences] + self.firsts
        return tasks, self.groups, self.lengths, self.segments, self.opens, origins

    def divide(self, n_tasks: int, unit: int, window: int) -> Array:
        """Bounds of up to `n_tasks` runs of groups that cost alike, `unit` members at a time.

        A group that is longer than the `window` of history is swept again, and misses the cache.
        """
        if n_tasks == 1:
            return np.array([0, len(self.groups)])
        costs = -(-self.groups[:, 0] // unit) * (self.groups[:, 2] + 1)
        costs *= 2 + (self.groups[:, 2] > window)
        middles = costs.cumsum() - costs / 2
        return np.unique(np.searchsorted(middles, np.linspace(0, costs.sum(), n_tasks + 1)))
