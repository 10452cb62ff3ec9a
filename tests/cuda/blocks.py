"""A simulated block, whose threads run one at a time from barrier to barrier.

The order is reversed at every barrier, so threads meet each other's writes both ways round.
"""

import threading
from collections import defaultdict, deque
from types import SimpleNamespace

import numpy as np


class Running:
    """The thread that has the processor, as (block, block-wide barriers passed, thread)."""

    who = None


class _Abandoned(BaseException):
    """Unwinds a thread when another has failed."""


class _Thread(threading.Thread):
    def __init__(self, block, index):
        super().__init__(daemon=True)
        self.block, self.index = block, index
        self.blockIdx, self.threadIdx = SimpleNamespace(x=block.index), SimpleNamespace(x=index)
        self.turn = threading.Lock()
        self.turn.acquire()

    def wait(self):
        self.turn.acquire()
        if self.block.error:
            raise _Abandoned
        Running.who = self.block.index, self.block.barriers, self.index

    def run(self):
        try:
            self.wait()
            with np.errstate(all="ignore"):  # a GPU does not trap
                self.block.body()
        except _Abandoned:
            pass
        except Exception as error:
            error.add_note(f"in thread {self.index} of block {self.block.index}")
            self.block.error = error
        self.block.pass_on()

    def syncthreads(self):
        self.block.meet(self, "block", self.block.width, None)

    def shuffle(self, value, lane_mask):
        """As on a GPU, this is no barrier for memory."""
        warp = self.block.warp
        assert 0 < lane_mask < warp
        return self.block.meet(self, self.index // warp, warp, value)[self.index ^ lane_mask]


class Block:
    def __init__(self, body, index, width, warp):
        self.body, self.index, self.width, self.warp = body, index, width, warp
        self.barriers, self.error = 0, None
        self._threads = [_Thread(self, thread) for thread in range(width)]
        self._ready = deque(self._threads[:: -1 if index % 2 else 1])
        self._meetings = defaultdict(dict)

    def meet(self, thread, scope, size, value):
        """Wait for `size` threads to come to `scope`. Returns the value that each brought."""
        values = self._meetings[scope]
        values[thread.index] = value
        if len(values) == size:
            del self._meetings[scope]
            self.barriers += scope == "block"
            # A warp that is ahead stays ahead, as far as the block's next barrier.
            self._ready.extendleft(self._threads[index] for index in values)
        self.pass_on()
        thread.wait()
        return values

    def pass_on(self):
        if self._meetings and not self._ready:
            self.error = self.error or AssertionError("only some threads came to a barrier")
            waiting = self._meetings.popitem()[1]
            self._ready.extend(self._threads[index] for index in waiting)
        if self._ready:
            self._ready.popleft().turn.release()

    def run(self):
        for thread in self._threads:
            thread.start()
        self.pass_on()
        for thread in self._threads:
            thread.join()
        if self.error:
            raise self.error
