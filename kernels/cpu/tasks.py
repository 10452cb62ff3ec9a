"""Run a kernel once for each of some tasks: one after another, or on Numba's thread pool."""

import struct
from collections.abc import Callable
from typing import Concatenate, Generic, NamedTuple, ParamSpec

import numpy as np

from hmrnn_core.kernels.compile import frames
from hmrnn_core.kernels.compile.builds import Program
from hmrnn_core.kernels.compile.kernel import entry_of, program_of
from hmrnn_core.kernels.cpu import calling, threads
from hmrnn_core.kernels.jit import Pointer, inline
from hmrnn_core.kernels.signatures import IntPointer, Memory

Arguments = ParamSpec("Arguments")


class Tasks(NamedTuple):
    function: int  # the address of a kernel's entry
    n_tasks: int
    n_threads: int  # the rest matters only if this is above 1
    parallel_for: int
    pool_worker: int


@inline
def run_tasks(tasks: Tasks, frame: Pointer) -> None:
    if tasks.n_threads == 1:
        for task in range(tasks.n_tasks):
            calling.call(tasks.function, frame, task)
        return
    # The pool treats three words as the addresses of arrays, and moves each on by its step for
    # every task. So the first counts the tasks, and the others stay as they are.
    words = calling.as_frame((0, tasks.function, frame))
    steps = calling.as_frame((1, 0, 0))
    count = calling.as_frame((tasks.n_tasks,))
    calling.call(
        tasks.parallel_for, tasks.pool_worker, words, count, steps, 0, 0, 3, tasks.n_threads
    )


def _pool_worker(count_at: int, first: int, function: int, frame: IntPointer) -> None:
    """What the pool calls: with its words as the frame, and the address of a count as the index."""
    for task in range(first, first + calling.as_pointer(count_at)[0]):
        calling.call(function, frame, task)


def _run(frame_at: int, tasks: Tasks) -> None:
    run_tasks(tasks, calling.as_pointer(frame_at))


_POOL_WORKER = program_of(_pool_worker, indexed=True)
_RUN = program_of(_run, indexed=True)


def pool_for(n_threads: int) -> tuple[int, int]:
    """The last two fields of `Tasks`, for threads that have been borrowed."""
    return (threads.start_pool(), _POOL_WORKER.address) if n_threads > 1 else (0, 0)


def run_program(
    program: Program, n_tasks: int, arguments: tuple[object, ...], parallel: bool
) -> None:
    """Run an indexed program's tasks. Which thread runs which task changes no result."""
    frame = program.pack(arguments)
    if n_tasks == 1:
        entry_of(program)(frame, 0)
        return
    frame_at = frames.address(np.frombuffer(frame, np.int64))
    if not parallel or threads.available() == 1:
        entry_of(_RUN)(struct.pack(_RUN.format, program.address, n_tasks, 1, 0, 0), frame_at)
        return
    with threads.borrow_pool() as n_threads:
        tasks = Tasks(program.address, n_tasks, n_threads, *pool_for(n_threads))
        entry_of(_RUN)(struct.pack(_RUN.format, *tasks), frame_at)


class TaskKernel(Generic[Arguments]):
    """A function whose first argument is a task's number. One on bare pointers also runs on a GPU.

    It has a build for each of `dtypes`, which its `BuildPointer`s then point to.
    """

    def __init__(
        self, function: Callable[Concatenate[int, Arguments], None], dtypes: tuple[str, ...] = ()
    ) -> None:
        self.function = function
        self.__doc__ = function.__doc__
        parameters = list(frames.parameters_of(function).values())[1:]
        self._deciding = parameters.index(Memory(None)) if dtypes else None
        self._programs: dict[object, Program] = {
            np.dtype(dtype): program_of(function, {None: dtype}, indexed=True) for dtype in dtypes
        } or {None: program_of(function, indexed=True)}

    def _program_for(self, arguments: tuple[object, ...]) -> Program:
        if self._deciding is None:
            return self._programs[None]
        return self._programs[getattr(arguments[self._deciding], "dtype", None)]

    def for_each(self, n_tasks: int, *arguments: Arguments.args, **_: Arguments.kwargs) -> None:
        """On this thread."""
        run_program(self._program_for(arguments), n_tasks, arguments, parallel=False)

    def share_out(self, n_tasks: int, *arguments: Arguments.args, **_: Arguments.kwargs) -> None:
        """On as many threads as may be used."""
        run_program(self._program_for(arguments), n_tasks, arguments, parallel=True)


def task_kernel_for(
    *dtypes: str,
) -> Callable[[Callable[Concatenate[int, Arguments], None]], TaskKernel[Arguments]]:
    """A decorator for a `TaskKernel` with a build for each of `dtypes`."""
    return lambda function: TaskKernel(function, dtypes)
