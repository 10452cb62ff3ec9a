"""Sort segments into groups of like length, and pack their codes."""

import hashlib
from typing import NamedTuple

import numpy as np

from hmrnn_core.batch import Batch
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
        return Segments(sequences, sequences, np.zeros_like(sequences), batch.lengths[sequences])

    def digest(self) -> bytes:
        """A key that tells these segments from the batch's others."""
        digest = hashlib.sha256()
        for array in self:
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()


class Schedule:
    """Segments in slots. The arrays are those that `kernels.job.Job` names."""

    def __init__(self, batch: Batch, segments: Segments, fill: int, slots: int, slack: int) -> None:
        order = np.argsort(-segments.lengths, kind="stable")
        self.groups, places = packing.form_groups(segments.lengths, order, fill, slots, slack)
        self.size, self.longest = order.size, int(self.groups[0, 2])
        self.lengths = np.where(places < 0, 0, segments.lengths[places]).astype(np.int32)
        self.segments, self.sequences = segments.ids[places], segments.sequences[places]
        self.firsts = segments.firsts[places]
        self.opens = (self.firsts == 0).astype(np.int32)
        self.slots = slots
        self.starts = batch.offsets[self.sequences] + self.firsts
        members, at, longest, _ = self.groups[-1].tolist()
        self.packed_size = at + members * longest + packing.SPARE_CODES
        if len(self.groups) == self.size:  # nothing to interleave: sweeps read the flat codes
            self.groups[:, 1], self.packed_size = self.starts[::slots], 0

    def arrays(self, tasks: Array, room: Array) -> tuple[Array, ...]:
        """A job's fixed arrays, in order, when its per-step arrays give the sequences `room`."""
        origins = (room.cumsum() - room)[self.sequences] + self.firsts
        return tasks, self.groups, self.lengths, self.segments, self.opens, origins

    def divide(self, n_tasks: int, unit: int) -> Array:
        """Bounds of up to `n_tasks` runs of groups that cost alike, `unit` members at a time."""
        if n_tasks == 1:
            return np.array([0, len(self.groups)])
        costs = -(-self.groups[:, 0] // unit) * (self.groups[:, 2] + 1)
        middles = costs.cumsum() - costs / 2
        return np.unique(np.searchsorted(middles, np.linspace(0, costs.sum(), n_tasks + 1)))
