"""The parts that a sweep is put together from."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hmrnn_core.kernels import arithmetic, lanes, models, rows, staging, tables
from hmrnn_core.kernels.jit import Namespace, Number, Pointer, Value, View, inline
from hmrnn_core.kernels.job import Group, Job, Spec
from hmrnn_core.kernels.tangents import with_tangents
from hmrnn_core.kernels.workspace import Work, sizing


class Kit(NamedTuple):
    m: Namespace  # the machine
    numbers: Namespace  # the arithmetic
    layout: Namespace  # that of lanes.py, rows.py or models.py, with the functions below


def _places(spec: Spec, own: Namespace) -> list[Any]:
    """Where a row's things are."""
    stride, cell_size = sizing(spec).pitch, spec.shape.span * spec.parts

    @inline
    def pitch(job: Job) -> int:
        return stride(job.n_cells)

    @inline
    def length(job: Job, group: Group, row: int) -> Value:
        return own.each(job.lengths, group.first, row)

    @inline
    def opens(job: Job, group: Group, row: int) -> Value:
        return own.each(job.opens, group.first, row)

    @inline
    def segment(job: Job, group: Group, row: int) -> Value:
        return own.each(job.segments, group.first, row)

    @inline
    def step(job: Job, group: Group, row: int, t: int) -> Value:
        """Step t's place among the steps of the caller's arrays."""
        return own.each(job.origins, group.first, row) + t

    @inline
    def link_at(job: Job, group: Group, row: int, plane: int) -> Value:
        return (segment(job, group, row) + plane * job.n_segments) * own.states(job)

    @inline
    def constant(job: Job, which: int) -> Value:
        """One of the constants of the tables."""
        at = tables.constants_at(own.states(job), own.cells(job), job.n_codes, cell_size)
        return own.common(job.tables, at + which)

    return [constant, pitch, length, opens, segment, step, link_at]


def _rows_of_numbers(spec: Spec, m: Namespace, numbers: Namespace, own: Namespace) -> list[Any]:
    real, tangent = np.dtype(spec.dtype).type, spec.tangent
    never, always, nought = real(-np.inf), real(np.inf), real(0)

    @inline
    def clear(job: Job, view: View, first: int) -> None:
        for j in range(own.cells(job)):
            numbers.store(view, first + j, numbers.zero())

    @inline
    def row_sum(job: Job, view: View, first: int) -> Number:
        total = numbers.load(view, first)
        for j in range(1, own.cells(job)):
            total = numbers.add(total, numbers.load(view, first + j))
        return own.across(total)

    @inline
    def peak_of_logs(job: Job, work: Work, logs: Pointer, at: Value, active: Value) -> Value:
        """Stage a vector of logs. Returns the largest in each lane, or +inf if any is NaN."""
        own.stage(job, work, logs, at, active, never)
        peak = m.real(never)
        for j in range(own.cells(job)):
            peak = m.maximum(m.minimum(m.load(work.staged, j), always), peak)
        return peak

    @inline
    def shift_for(peak: Value) -> Value:
        peak = own.peak(peak)
        return m.where(peak > never, peak, nought)

    @inline
    def read_logs(job: Job, work: Work, tangents: Pointer, handle: Any, cell: int) -> Number:
        """A cell of the staged logs, as numbers. `handle` is their place, activity and shift."""
        at, active, shift = handle
        x = m.load(work.staged, cell)
        if tangent:
            return numbers.from_log(x, shift, own.read(job, tangents, at, cell, active, nought))
        return numbers.from_log(x, shift)

    return [clear, row_sum, peak_of_logs, shift_for, read_logs]


def assemble(spec: Spec, m: Namespace) -> Kit:
    """The kit for `spec`. Sweeps that differ only in what they do with it share its compiling."""
    plain = Spec("counts", "symbols", spec.arithmetic, spec.shape, spec.dtype, spec.dtype)
    return _assemble(plain._replace(tangent=spec.tangent), m)


@cache
def _assemble(spec: Spec, m: Namespace) -> Kit:
    numbers = arithmetic.build(spec.arithmetic, m, spec.dtype)
    if spec.tangent:
        numbers = with_tangents(m, numbers)
    layout = {"lanes": lanes, "rows": rows, "models": models}[spec.shape.layout].layout(
        spec, m, numbers
    )
    layout.extend(*staging.build(spec, m, layout))
    layout.extend(*_places(spec, layout), *_rows_of_numbers(spec, m, numbers, layout))
    return Kit(m, numbers, layout)
