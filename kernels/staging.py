"""Move `Work.staged`, a vector of states for each sequence, from and to memory.

stage(job, work, pointer, at, active, fill)    read it, as the layout's `read` does a cell
stage_table(job, work, index, cell)            the same for `look_up`
unstage(job, work, pointer, at, active)        the same for `write`
add_staged(job, work, at, offset)              add it to the task's counts at `offset + at`
"""

from typing import Any

from hmrnn_core.kernels.jit import Namespace, Pointer, Value, inline
from hmrnn_core.kernels.job import Job, Spec
from hmrnn_core.kernels.workspace import Work


def _by_cell(m: Namespace, own: Namespace) -> list[Any]:
    @inline
    def stage(job: Job, work: Work, pointer: Pointer, at: Value, active: Value, fill: Any) -> None:
        for j in range(own.cells(job)):
            m.store(work.staged, j, own.read(job, pointer, at, j, active, fill))

    @inline
    def stage_table(job: Job, work: Work, index: Value, cell: int) -> None:
        for j in range(own.cells(job)):
            m.store(work.staged, j, own.look_up(job, index, cell + j))

    @inline
    def unstage(job: Job, work: Work, pointer: Pointer, at: Value, active: Value) -> None:
        for j in range(own.cells(job)):
            own.write(job, pointer, at, j, active, m.load(work.staged, j))

    @inline
    def add_staged(job: Job, work: Work, at: Value, offset: int) -> None:
        for j in range(own.cells(job)):
            own.add_all(job.partial, at + offset, j, m.load(work.staged, j))

    return [stage, stage_table, unstage, add_staged]


def _by_transposing(m: Namespace, k: int) -> list[Any]:
    rows = m.rows_of(k)

    @inline
    def stage(_: Job, work: Work, pointer: Pointer, at: Value, active: Value, fill: Any) -> None:
        rows.gather(pointer, m.where(active, at, 0), 0, work.staged)
        for j in range(k):
            m.store(work.staged, j, m.where(active, m.load(work.staged, j), fill))

    @inline
    def stage_table(job: Job, work: Work, index: Value, cell: int) -> None:
        rows.gather(job.tables, index, cell, work.staged)

    @inline
    def unstage(_: Job, work: Work, pointer: Pointer, at: Value, active: Value) -> None:
        rows.scatter(pointer, at, work.staged, active)

    @inline
    def add_staged(job: Job, work: Work, at: Value, offset: int) -> None:
        rows.scatter_add(job.partial, at, offset, work.staged)

    return [stage, stage_table, unstage, add_staged]


def build(spec: Spec, m: Namespace, layout: Namespace) -> list[Any]:
    if spec.shape.layout == "lanes" and hasattr(m, "rows_of"):
        return _by_transposing(m, spec.shape.cells)
    return _by_cell(m, layout)
