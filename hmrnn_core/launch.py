"""A compiled sweep bound to a schedule, ready to run with any parameters."""

from typing import Any, NamedTuple

import numpy as np

from hmrnn_core import strategy
from hmrnn_core.batch import Steps, check_fits
from hmrnn_core.kernels.cpu import launch, threads
from hmrnn_core.kernels.cpu.compile import sweep_address
from hmrnn_core.kernels.job import Job, Spec
from hmrnn_core.kernels.workspace import sizing
from hmrnn_core.parameters import Format, Parameters
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule

CountArrays = tuple[Array, Array, Array]
NO_COUNTS = (np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)))
_GIVEN = slice(Job._fields.index("origins"), Job._fields.index("links") + 1)


class Request(NamedTuple):
    """The arrays that one call reads and fills."""

    parameters: Parameters
    scores: Array  # by sequence
    counts: CountArrays  # added to
    weights: Array | None  # by sequence
    steps: Steps | None


def address(array: Array | None) -> int:
    return 0 if array is None else array.ctypes.data


class Launch:
    """Calling it sweeps the schedule's segments, and returns `kernels.cpu.launch.verdict`."""

    def __init__(
        self, spec: Spec, schedule: Schedule, n_states: int, n_symbols: int, n_threads: int
    ) -> None:
        shape, sizes = spec.shape, sizing(spec)
        n_cells, n_codes = shape.count_cells(n_states), n_symbols + 1
        cell_bytes = shape.width * np.dtype(spec.dtype).itemsize
        tile_bytes = cell_bytes * spec.parts * shape.rows * n_cells
        window = strategy.choose_window(tile_bytes, schedule.longest)
        *_, far, checkpoint = sizes.far_ends(n_cells, n_codes, window)
        cells = sizes.near_ends(n_cells)[-1] + far + checkpoint * (schedule.longest // window)
        cells += -cells % 8  # keeps each task's memory on cache lines of its own
        row = n_cells * shape.span
        partial = -(-(1 + n_states + n_codes) * row // 8) * 8 if spec.call == "counts" else 0
        self._schedule, self._tasks = (
            schedule,
            schedule.divide(n_threads, strategy.side_by_side(shape)),
        )
        n_tasks = len(self._tasks) - 1
        self._memory = n_tasks * (cells * cell_bytes // 8 + partial)
        check_fits(8 * self._memory, "the sweep")
        self.format = Format(spec.arithmetic, spec.dtype, n_cells, shape.span)
        self._pool = launch.pool_address() if n_tasks > 1 else 0
        fields: dict[str, Any] = dict.fromkeys(Job._fields, 0)
        fields.update(n_states=n_states, n_cells=n_cells, n_codes=n_codes, window=window)
        fields.update(n_segments=schedule.size, tasks=address(self._tasks))
        fields.update(scratch_size=cells * shape.width, partial_size=partial)
        for name in ("groups", "lengths", "segments", "opens", "codes"):
            fields[name] = address(getattr(schedule, name))
        self._frame = np.array([*fields.values(), sweep_address(spec), n_tasks, row])

    def __call__(self, request: Request, links: Array | None = None) -> int:
        parameters, scores, counts, weights, steps = request
        frame = self._frame
        if steps is not None or links is not None:
            given: list[Any] = [None] * 4
            if steps is not None:
                given = [
                    steps.origins[self._schedule.sequences] + self._schedule.firsts,
                    *steps[1:],
                ]
            frame = frame.copy()
            frame[_GIVEN] = [*map(address, given), address(links)]
        tables = parameters.tables(self.format).address
        memory = launch.working_memory(self._memory)
        shares = 0 if weights is None else address(weights)
        if self._pool and threads.POOL.acquire(blocking=False):
            try:
                return launch.run(frame, memory, self._pool, tables, shares, scores, *counts)
            finally:
                threads.POOL.release()
        return launch.run(frame, memory, 0, tables, shares, scores, *counts)
