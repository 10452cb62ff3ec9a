"""Compile the shared kernels for the CPU.

A sweep becomes a C function of a job's address and a task number. So each is compiled once, and
one serial and one parallel loop can run them all.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels import sweep, workspace
from hmrnn_core.kernels.cpu import calling, memory
from hmrnn_core.kernels.cpu.machine import machine
from hmrnn_core.kernels.jit import (
    as_body,
    call_body,
    compiled,
    compiled_by_types,
    inline,
    name_body,
)
from hmrnn_core.kernels.job import Spec, job_type

_TASKS: list[Any] = []  # keeps their code alive


def _task(spec: Spec) -> Any:
    shape, real = spec.shape, getattr(types, spec.dtype)
    m = machine(spec.dtype, shape.width)
    run, read_job = sweep.build(spec, m), calling.reader(job_type(spec))
    regions, sizes = workspace.carver(spec, m).regions, workspace.sizing(spec)
    in_registers = shape.layout != "rows"
    near_memory, square_memory, block_memory = (
        memory.stack_allocator(real, cells * shape.width)
        for cells in (
            sizes.near_ends(shape.cells)[-1],
            sizes.square_ends(shape.cells)[-1],
            workspace.count_registers(spec),
        )
    )

    def task(name: str, arguments: tuple[int, int]) -> None:
        address, index = arguments
        mode = calling.flush_subnormals()
        job = read_job(address)
        scratch = m.view_of(job.scratch, index * job.scratch_size)
        near, square, symbols, far = regions(scratch, job.n_cells, job.n_codes)
        if in_registers:
            near, square = near_memory(), square_memory()
        run(job, index, (near, square, symbols, far, block_memory()))
        calling.restore_mode(mode)

    return task


def task_address(build: Callable[[], Any], *settings: Any) -> int:
    """The address of the body that `build` returns, which takes a frame's address and a task."""
    name = name_body(build, *settings)

    def run_task(address: int, index: int) -> None:
        call_body(name, (address, index))

    _TASKS.append(dispatcher := compiled(run_task, variant=name))
    return c_address(dispatcher)


@cache
def sweep_address(spec: Spec) -> int:
    """The address of the compiled sweep for `spec`."""
    return task_address(lambda: _task(spec), spec)


def c_address(dispatcher: Any) -> int:
    """The address of a compiled function's entry point as `void(int64, int64)`."""
    signature = (types.int64, types.int64)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


@inline
def aligned(size: int, dtype: Any) -> Any:
    """An uninitialised array that starts on a cache line."""
    spare = np.empty(size + 16, dtype)
    skip = (-np.int64(spare.ctypes.data) & 63) // spare.itemsize
    return spare[skip : skip + size]


@cache
def _loop(function: Any, variant: str) -> Any:
    name = name_body(lambda: as_body(function), function.__name__, variant)

    def loop(count: int, *arguments: Any) -> None:
        pointers = calling.as_pointers(arguments)
        for index in range(count):
            call_body(name, (index,) + pointers)  # noqa: RUF005

    return compiled_by_types(loop, variant=name)


def for_each(function: Any, count: int, *arguments: Any, variant: str = "") -> None:
    """Call `function(index, *arguments)` for `count` indices, on numbers and contiguous arrays.

    `variant` tells closures of one function apart.
    """
    _loop(function, variant)(count, *arguments)
