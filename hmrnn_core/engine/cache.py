"""What the engines keep between calls, so that data and models need hold nothing of theirs."""

from collections.abc import Callable, Hashable
from itertools import count
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from hmrnn_core.data.batch import Batch, Codes

Value = TypeVar("Value")

# The plans of about so many sequences are kept, which take some 100 MB. A batch counts as at least
# `LEAST_WEIGHT`, and the last few stay whatever their size.
MOST_WEIGHT = 2**20
LEAST_WEIGHT = 1024
ALWAYS_KEPT = 2
STEPS_PER_WEIGHT = 256  # a long sequence has a chunk or a burn-in for about so many steps


class Memo(dict[Hashable, Any]):
    """Things that are derived from its owner, each made once. A copy or pickle starts empty."""

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Threads that ask at once may each make it; all get the one that was stored first."""
        found: Value = self[key] if key in self else self.setdefault(key, make())
        return found

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()


class _Entry:
    def __init__(self, batch: Batch) -> None:
        self.memo = Memo()
        self.weight = max(batch.size + batch.n_steps // STEPS_PER_WEIGHT, LEAST_WEIGHT)
        self.last_use = 0


class PlanCache:
    """A `Memo` for each of the recent batches, by their lengths, so that minibatches share one.

    It takes no lock, which a fork could leave held. Threads can at worst make a plan twice.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._weight = 0
        self._clock = count()

    def of(self, batch: Batch) -> Memo:
        entry = self._entries.get(batch.key)
        if entry is None:
            entry = _Entry(batch)
            self._weight += entry.weight
            if self._weight > MOST_WEIGHT:
                self._make_room(entry.weight)
            self._entries[batch.key] = entry
        entry.last_use = next(self._clock)
        return entry.memo

    def _make_room(self, needed: int) -> None:
        """Drop those that were used longest ago, and enough that this is seldom necessary."""
        newest_first = sorted(self._entries.copy().items(), key=lambda item: -item[1].last_use)
        total = kept = needed
        for rank, (key, entry) in enumerate(newest_first, 1):
            total += entry.weight
            if rank < ALWAYS_KEPT or total <= MOST_WEIGHT * 3 // 4:
                kept += entry.weight
            else:
                self._entries.pop(key, None)
        self._weight = kept

    def clear(self) -> None:
        self._entries.clear()
        self._weight = 0


plans = PlanCache()

_by_codes: WeakKeyDictionary[Codes, Memo] = WeakKeyDictionary()


def derived_from(codes: Codes) -> Memo:
    """Other forms of `codes`, which last as long as they do."""
    found = _by_codes.get(codes)
    return _by_codes.setdefault(codes, Memo()) if found is None else found
