"""A compiled sweep bound to a schedule, ready to run with any parameters."""

import numpy as np

from hmrnn_core.cpu import strategy
from hmrnn_core.data.batch import Codes, check_fits
from hmrnn_core.kernels import packing
from hmrnn_core.kernels.cpu import interleaving, launch, threads, totals
from hmrnn_core.kernels.cpu.compile import sweep_address
from hmrnn_core.kernels.cpu.sharing import address, share_out
from hmrnn_core.kernels.job import MISSING_CODE, Arrays, Job, Spec
from hmrnn_core.plan import Plan, Request, format_for
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule

CHUNKINGS_KEPT = 4  # copies of the codes: the chunks and probes of two cuts
_FIRST_GIVEN, _NO_ARRAYS = Job._fields.index(Arrays._fields[0]), Arrays()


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
        window = sizes.window if spec.remembers else schedule.longest
        tasks = schedule.divide(plan.kind.workers, strategy.side_by_side(spec.shape), window)
        n_tasks, scratch_bytes = len(tasks) - 1, sizes.scratch_size * np.dtype(spec.dtype).itemsize
        self.memory = n_tasks * (scratch_bytes // 8 + sizes.partial_size)
        check_fits(8 * self.memory, "the sweep")
        self._schedule, self.format = schedule, format_for(spec, sizes)
        self._linked = spec.linked
        self._packing = schedule if schedule.packed_size else None
        self._pool = launch.pool_address() if n_tasks > 1 else 0
        _, k, n_symbols, *_ = plan.kind.model
        self._many_symbols = spec.counts and strategy.has_many_emissions(plan.kind.model)
        self._totals = n_tasks, sizes.partial_size, sizes.n_cells * spec.shape.span, k, n_symbols
        self._fixed = schedule.arrays(tasks, plan.batch, spec.call)
        rest = [0] * (len(Job._fields) - _FIRST_GIVEN)
        extras = sweep_address(spec), n_tasks, sizes.n_cells * spec.shape.span
        self.frame = np.array([*sizes, *map(address, self._fixed), *rest, *extras])

    def pack(self, codes: Codes) -> tuple[Array, int]:
        """`codes` as the sweep reads them, and their address, which lasts as long as they do."""
        found: tuple[Array, int] | None = codes.cache.get(self._packing)
        if found is None:
            packed = interleave(codes.flat, self._schedule)
            found = codes.cache.setdefault(self._packing, (packed, address(packed)))
            if self._linked:  # chunks change with the parameters, so only the last few are kept
                recent = codes.cache.setdefault("chunks", [])
                recent.append(self._packing)
                while len(recent) > CHUNKINGS_KEPT:
                    codes.cache.pop(recent.pop(0), None)
        return found

    def __call__(self, request: Request, links: Array | None = None, again: bool = False) -> int:
        parameters, codes, scores, counts, weights, arrays, _ = request
        frame, packed = self.frame, 0
        if codes:
            _held, packed = codes.cache.get(self._packing) or self.pack(codes)
        if arrays or again or links is not None:
            frame = frame.copy()
            for at, given in enumerate((*(arrays or _NO_ARRAYS), links, int(again)), _FIRST_GIVEN):
                if given is not None:
                    frame[at] = given if type(given) is int else address(given)
        tables = parameters.tables(self.format) if parameters else 0
        shares = 0 if weights is None else address(weights)
        memory = launch.working_memory(self.memory)
        if not (self._pool or self._many_symbols):
            return launch.run(frame, memory, 0, tables, packed, shares, scores, *counts)
        n_tasks, *sizes = self._totals
        if self._many_symbols:
            emission, counts = counts[2], (*counts[:2], np.empty((len(counts[2]), 0)))
        with threads.borrow_pool(n_tasks) as lent:
            pool = self._pool if lent else 0
            verdict: int = launch.run(frame, memory, pool, tables, packed, shares, scores, *counts)
        if self._many_symbols:
            share_out(totals.share_of_symbols, n_tasks, memory, *sizes, emission)
        return verdict
