"""The simulator catches the faults that it is relied on to catch."""

import threading

import numpy as np
import pytest

from tests.cuda.blocks import Block
from tests.cuda.memory import Memory


def _run(body, n_blocks=1):
    array = np.zeros(4)
    memory = Memory(array, "memory")
    for index in range(n_blocks):
        Block(lambda: body(threading.current_thread(), memory), index, width=4, warp=2).run()
    return array.tolist()


def _swap(first, second):
    def body(thread, memory):
        memory[thread.index] = thread.index
        first(thread)
        value = memory[thread.index ^ 1]
        second(thread)
        memory[thread.index] = value

    return body


def _sync(thread):
    thread.syncthreads()


def _shuffle(thread):
    thread.shuffle(0, 1)


def test_barriers_order_accesses():
    assert _run(_swap(_sync, _sync)) == [1, 0, 3, 2]


@pytest.mark.parametrize("between", [(_shuffle, _sync), (_sync, _shuffle)])
def test_shuffle_is_no_barrier(between):
    with pytest.raises(AssertionError, match="race"):
        _run(_swap(*between))


def test_nothing_orders_blocks():
    with pytest.raises(AssertionError, match="race"):
        _run(_swap(_sync, _sync), n_blocks=2)


@pytest.mark.parametrize("index", [-1, 4])
def test_bounds_are_checked(index):
    with pytest.raises(AssertionError, match="out of bounds"):
        _run(lambda _, memory: memory[index])


def test_barrier_that_some_threads_skip_is_caught():
    with pytest.raises(AssertionError, match="only some threads"):
        _run(lambda thread, _: thread.index and thread.syncthreads())
