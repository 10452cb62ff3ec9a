"""Compile the shared kernels for the CPU.

A sweep becomes a C function of a job's address and a task number. So each is compiled once, and
one serial and one parallel loop can run them all.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hmrnn_core.kernels import arithmetic, sweep, tables, workspace
from hmrnn_core.kernels.cpu import calling, memory
from hmrnn_core.kernels.cpu.machine import machine
from hmrnn_core.kernels.jit import compiled, inline
from hmrnn_core.kernels.job import Job, Spec, count_parts

# Numba keys its cache by a pickle of a function's closure. The entry points below close over a
# name alone and look their bodies up here, which happens only when the cache misses.
_BODIES: dict[str, Callable[[], Any]] = {}
_LOADED: dict[str, Any] = {}
_LOADING = threading.Lock()


def _body(name: str, arguments: Any) -> Any:
    raise NotImplementedError("only compiled code may call this")


@overload(_body, prefer_literal=True, strict=False, jit_options={"forceinline": True})
def _look_up_body(name: Any, arguments: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None
    body = _BODIES[name.literal_value]()
    return lambda name, arguments: body(*arguments)


def _job_type(spec: Spec) -> types.Type:
    real, io = getattr(types, spec.dtype), getattr(types, spec.io_dtype)
    elements = {
        **dict.fromkeys(("tasks", "groups", "segments", "origins"), types.int64),
        **dict.fromkeys(("lengths", "opens", "codes"), types.int32),
        **dict.fromkeys(("links", "weights", "scores", "partial"), types.float64),
        **dict.fromkeys(("tables", "scratch"), real),
        **dict.fromkeys(("density", "predictions"), io),
        "results": types.int64 if spec.call == "viterbi" else io,
    }
    fields = [types.CPointer(elements[f]) if f in elements else types.int64 for f in Job._fields]
    return types.NamedTuple(fields, Job)


def _task(spec: Spec) -> Any:
    shape, real = spec.shape, getattr(types, spec.dtype)
    m = machine(spec.dtype, shape.width)
    run, read_job = sweep.build(spec, m), calling.reader(_job_type(spec))
    near_ends = workspace.sizing(spec).near_ends
    in_registers = shape.layout == "lanes"
    near_memory = memory.stack_allocator(real, near_ends(shape.cells)[-1] * shape.width)
    block_memory = memory.stack_allocator(real, workspace.count_registers(spec) * shape.width)

    @inline
    def task(address: int, index: int) -> None:
        mode = calling.flush_subnormals()
        job = read_job(address)
        totals = memory.advance(job.partial, index * job.partial_size)
        for i in range(job.partial_size):
            totals[i] = 0.0
        scratch = m.view_of(job.scratch, index * job.scratch_size)
        near = near_memory() if in_registers else scratch
        run(job, index, near, m.onward(scratch, near_ends(job.n_cells)[-1]), block_memory())
        calling.restore_mode(mode)

    return task


def _name(*settings: Any) -> str:
    return "_".join(_name(*s) if isinstance(s, tuple) else str(s) for s in settings)


def sweep_address(spec: Spec) -> int:
    """The address of the compiled sweep for `spec`."""
    name = _name(spec)

    def run_task(address: int, index: int) -> None:
        _body(name, (address, index))

    with _LOADING:
        if name not in _LOADED:
            _BODIES[name] = lambda: _task(spec)
            _LOADED[name] = compiled(run_task, variant=name)
        return c_address(_LOADED[name])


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


@compiled
def transition_spread(moves: Any, n_states: int, logs: bool) -> float:
    """See `tables.SPREAD`."""
    return float(tables.spread(moves, n_states, logs))


def _encode_all(kind: str, dtype: str, logs: bool) -> Any:
    m, parts, real = machine("float64", 1), count_parts(kind), np.dtype(dtype).type
    encoder = tables.encoder(m, arithmetic.build(kind, m, dtype), parts, logs, kind == "scaled")

    @inline
    def encode_all(initial: Any, transition: Any, emission: Any, n_cells: int, span: int) -> Any:
        n_states, n_codes = emission.shape[0], emission.shape[1] + 1
        sizes = (n_states, n_cells, n_codes, span)
        constants = tables.constants_at(n_states, n_cells, n_codes, span * parts)
        buffer = aligned(constants + tables.SHIFTS + n_codes, real)
        out, start = memory.data_of(buffer), memory.data_of(initial)
        moves, columns = memory.data_of(transition), memory.data_of(emission)
        encoder.survey(out, sizes, start, moves)
        for vector in range(tables.count_vectors(n_states, n_codes)):
            encoder.encode(out, sizes, start, moves, columns, vector)
        return buffer, np.int64(buffer.ctypes.data)

    return encode_all


@cache
def table_builder(kind: str, dtype: str, logs: bool) -> Any:
    """`(initial, transition, emission, n_cells, span) -> (tables, address)`."""
    name = _name("tables", kind, dtype, logs)
    _BODIES[name] = lambda: _encode_all(kind, dtype, logs)

    def build_tables(initial: Any, transition: Any, emission: Any, n_cells: int, span: int) -> Any:
        return _body(name, (initial, transition, emission, n_cells, span))

    return compiled(build_tables, variant=name)
