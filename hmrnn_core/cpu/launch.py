"""A compiled sweep bound to a schedule, ready to run with any parameters."""

from typing import Any

import numpy as np

from hmrnn_core.batch import Codes, check_fits
from hmrnn_core.cpu import strategy
from hmrnn_core.kernels import packing
from hmrnn_core.kernels.cpu import interleaving, launch, threads
from hmrnn_core.kernels.cpu.compile import sweep_address
from hmrnn_core.kernels.job import MISSING_CODE, Arrays, Job, Spec
from hmrnn_core.plan import Plan, Request, format_for
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule

_GIVEN = slice(Job._fields.index(Arrays._fields[0]), launch.AGAIN + 1)


def address(array: Any) -> int:
    """Where a NumPy array or a tensor starts; 0 for None."""
    if array is None:
        return 0
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data_ptr())


def interleave(flat: Array, schedule: Schedule) -> Array:
    """The codes as `schedule` reads them."""
    if not schedule.packed_size:
        return flat
    packed = np.empty(schedule.packed_size, np.int32)
    packed[-packing.SPARE_CODES :] = MISSING_CODE
    given = schedule.slots, schedule.groups, schedule.starts, schedule.lengths
    interleaving.interleave(*given, flat, packed)
    return packed


class Launch:
    """Calling it sweeps the schedule's segments, and returns `kernels.cpu.launch.verdict`."""

    def __init__(self, plan: Plan, spec: Spec, schedule: Schedule) -> None:
        sizes = plan.measure(spec, schedule, strategy.WINDOW_BYTES)
        tasks = schedule.divide(plan.kind.workers, strategy.side_by_side(spec.shape))
        n_tasks, scratch_bytes = len(tasks) - 1, sizes.scratch_size * np.dtype(spec.dtype).itemsize
        self.memory = n_tasks * (scratch_bytes // 8 + sizes.partial_size)
        check_fits(8 * self.memory, "the sweep")
        self._schedule, self.format = schedule, format_for(spec, sizes)
        self._packing = schedule if schedule.packed_size else None
        self._pool = launch.pool_address() if n_tasks > 1 else 0
        self._fixed = schedule.arrays(tasks, plan.batch, spec.call)
        rest = [0] * (len(Job._fields) - _GIVEN.start)
        extras = sweep_address(spec), n_tasks, sizes.n_cells * spec.shape.span
        self.frame = np.array([*sizes, *map(address, self._fixed), *rest, *extras])

    def pack(self, codes: Codes) -> int:
        """The address of `codes` as the sweep reads them."""
        found = codes.cache.get(self._packing)
        if found is None:
            packed = interleave(codes.flat, self._schedule)
            found = codes.cache.setdefault(self._packing, (packed, address(packed)))
        return int(found[1])

    def __call__(self, request: Request, links: Array | None = None, again: bool = False) -> int:
        parameters, codes, scores, counts, weights, arrays, _ = request
        frame, packed = self.frame, self.pack(codes) if codes else 0
        if arrays or again or links is not None:
            *given, stride = arrays or Arrays()
            frame = frame.copy()
            frame[_GIVEN] = [*map(address, given), stride, address(links), again]
        tables = parameters.tables(self.format) if parameters else 0
        shares = 0 if weights is None else address(weights)
        memory = launch.working_memory(self.memory)
        if self._pool:
            with threads.borrow_pool() as lent:
                pool = self._pool if lent else 0
                return launch.run(frame, memory, pool, tables, packed, shares, scores, *counts)
        return launch.run(frame, memory, 0, tables, packed, shares, scores, *counts)
