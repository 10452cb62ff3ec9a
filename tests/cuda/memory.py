"""Memory as one simulated launch sees it, with every access checked for bounds and races."""

from tests.cuda.blocks import Running


def _unordered(one, other):
    """Whether no barrier of a block lies between the accesses of two threads."""
    return one[0] != other[0] or (one[1] == other[1] and one[2] != other[2])


class Memory:
    __slots__ = "_array", "_name", "_readers", "_size", "_writers"

    def __init__(self, array, name):
        self._array, self._size, self._name = array, len(array), name
        self._readers, self._writers = {}, {}

    def _fail(self, index, fault):
        raise AssertionError(f"{self._name}[{index}], of {self._size}, {fault}")

    def __getitem__(self, index):
        if not 0 <= index < self._size:
            self._fail(index, "is out of bounds")
        who = Running.who
        writer = self._writers.get(index, who)
        if writer is not who and _unordered(writer, who):
            self._fail(index, f"is read in a race with a write by {writer}")
        reader = self._readers.setdefault(index, who)
        if reader is not who:  # several at once count as a block or thread that is no writer's
            if reader[0] != who[0]:
                who = None, None, None
            elif _unordered(reader, who):
                who = *who[:2], None
            self._readers[index] = who
        return self._array[index]

    def __setitem__(self, index, value):
        if not 0 <= index < self._size:
            self._fail(index, "is out of bounds")
        who = Running.who
        for other in (self._writers.get(index, who), self._readers.get(index, who)):
            if other is not who and _unordered(other, who):
                self._fail(index, f"is written in a race with an access by {other}")
        self._writers[index] = who
        self._array[index] = value
