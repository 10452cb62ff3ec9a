"""Sort segments into groups of like length, and pack their codes."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine.inputs import DeviceArray
from hmrnn_core.engine.protocol import Device
from hmrnn_core.kernels.batching import groups
from hmrnn_core.kernels.batching.codes import SPARE_CODES
from hmrnn_core.kernels.config import MISSING_CODE
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array

MOST_TASKS_FOR_A_GROUP = 256  # when its codes are packed


class Segments(NamedTuple):
    """Stretches of a batch's sequences, none of them empty."""

    name: Hashable  # tells them from the batch's others
    are_chunks: bool
    ids: Array  # where each one's score, weight and boundaries are
    sequences: Array
    firsts: Array  # the step of its sequence at which it starts
    lengths: Array

    @staticmethod
    def whole(batch: Batch, sequences: Array, side: str) -> "Segments":
        """The `sequences` that a threshold on the length leaves on one `side`."""
        firsts = np.zeros(sequences.size, np.int64)
        name = side, sequences.size
        return Segments(name, False, sequences, sequences, firsts, batch.lengths[sequences])


class Grouping(NamedTuple):
    """How segments are put in groups."""

    slots: int  # in a group
    fill: int  # how many of them are used at most
    slack: int  # see `kernels.batching.groups.form_groups`


class Schedule:
    """Segments in slots. Its arrays are those that `KernelArgs` names."""

    def __init__(self, batch: Batch, segments: Segments, grouping: Grouping, lasting: bool) -> None:
        self._batch = batch
        self._slots = grouping.slots
        self.size = segments.ids.size
        self.longest = int(segments.lengths.max())
        keys = self.longest - segments.lengths  # NumPy sorts short integers in linear time
        order = (keys.astype(np.uint16) if self.longest < 2**16 else keys).argsort(kind="stable")
        room = np.empty((self.size // grouping.fill + groups.MOST_PARTIAL_GROUPS, 4), np.int64)
        n_groups = groups.form_groups(segments.lengths, order, grouping.fill, grouping.slack, room)
        self.groups = room[:n_groups]
        occupants = np.empty(n_groups * self._slots, np.int64)
        self.lengths = np.empty(occupants.size, np.int32)
        groups.fill_slots(
            self.groups, order, segments.lengths, self._slots, occupants, self.lengths
        )
        self._sequences = segments.sequences[occupants]
        self._segments = segments.ids[occupants] if segments.are_chunks else self._sequences
        self._firsts = segments.firsts[occupants]
        self._opens = (self._firsts == 0).astype(np.int32)
        self.starts = batch.offsets[self._sequences] + self._firsts  # in the flat codes
        members, at, longest, _ = self.groups[-1].tolist()
        self.packed_size = at + members * longest + SPARE_CODES
        if n_groups == self.size:  # nothing to interleave: sweeps read the flat codes
            self.groups[:, groups.CODES] = self.starts[:: self._slots]
            self.packed_size = 0
        self.is_lasting = lasting  # whether its packed codes are worth keeping
        # Schedules with the same `packing` read the same codes. With None, they read the flat ones.
        self.packing = (batch.key, segments.name, grouping) if self.packed_size else None

    def _origins_in(self, room: Array) -> Array:
        origins: Array = (room.cumsum() - room)[self._sequences] + self._firsts
        return origins

    @lazy_property
    def _origins(self) -> Array:
        batch = self._batch
        return self._origins_in(batch.room()) if batch.is_padded else self.starts

    def arrays(self, tasks: Array, pairs: bool) -> dict[str, Array]:
        """By their names in `KernelArgs`."""
        arrays = {
            "tasks": tasks,
            "groups": self.groups,
            "lengths": self.lengths,
            "opens": self._opens,
            "segments": self._segments,
            "sequences": self._sequences,
            "origins": self._origins,
        }
        if pairs:
            arrays["pair_origins"] = self._origins_in(self._batch.room(pairs=True))
        return arrays

    def divide(self, n_tasks: int, unit: int, window: int) -> Array:
        """Bounds of up to `n_tasks` runs of groups that cost alike, `unit` members at a time.

        A group that is longer than the `window` of history is swept again, and misses the cache.
        """
        if n_tasks == 1:
            return np.array([0, len(self.groups)])
        longest = self.groups[:, groups.LONGEST]
        costs = -(-self.groups[:, groups.MEMBERS] // unit) * (longest + 1)
        costs *= 2 + (longest > window)
        middles = costs.cumsum() - costs / 2
        return np.unique(np.searchsorted(middles, np.linspace(0, costs.sum(), n_tasks + 1)))

    def interleave(
        self, device: Device, flat: DeviceArray, arrays: dict[str, DeviceArray]
    ) -> DeviceArray:
        """The codes as this reads them. `arrays` are its own and `starts`, on the device."""
        if not self.packed_size:
            return flat
        packed = device.empty((self.packed_size,), "int32")
        packed[-SPARE_CODES:] = MISSING_CODE
        team = min(self.longest, MOST_TASKS_FOR_A_GROUP) if device.team_size > 1 else 1
        by_slot = arrays["groups"], arrays["starts"], arrays["lengths"]
        n_tasks = len(self.groups) * team
        device.for_each(groups.interleave, n_tasks, team, self._slots, *by_slot, flat, packed)
        return packed
