"""A sweep's kernel bound to a schedule on a GPU. Calling it only queues work."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hmrnn_core.cpu.launch import interleave
from hmrnn_core.cuda import gpu, strategy
from hmrnn_core.data.batch import Codes
from hmrnn_core.kernels import packing
from hmrnn_core.kernels.cuda.compile import sweep_kernel
from hmrnn_core.kernels.job import N_ARRAYS, Arrays, Job, Spec
from hmrnn_core.kernels.workspace import sizing
from hmrnn_core.lazy import lazy_property
from hmrnn_core.plan import Plan, Request, format_for
from hmrnn_core.schedule import Schedule

# Given a flag that says whether any score is NaN, this takes those sequences' counts out again.
# It returns the counts, a row for each vector of states.
Recount = Callable[[Tensor], Tensor]


class Launch:
    def __init__(self, plan: Plan, spec: Spec, schedule: Schedule) -> None:
        self._device, self._spec, self._schedule = plan.kind.workers, spec, schedule
        shape, itemsize = spec.shape, np.dtype(spec.dtype).itemsize
        least, n_multiprocessors = (
            plan.measure(spec, schedule, 0),
            gpu.count_multiprocessors(self._device),
        )
        n_tasks = min(strategy.count_tasks(spec, least, n_multiprocessors), len(schedule.groups))
        self._sizes = sizes = plan.measure(spec, schedule, strategy.MEMORY_BYTES // n_tasks)
        tasks = schedule.divide(n_tasks, shape.slots, schedule.longest)
        self._n_tasks, self._format = len(tasks) - 1, format_for(spec, sizes)
        self._fixed = [
            gpu.upload(self._device, a) for a in schedule.arrays(tasks, plan.batch, spec.call)
        ]
        self._fields = (*sizes, *map(gpu.pointer, self._fixed))
        self._n_rows = plan.count_rows
        near, square, symbols = sizing(spec).region_ends(sizes.n_cells, sizes.n_codes)
        wanted = (symbols - square if shape.layout == "lanes" else near) * shape.width * itemsize
        self._shared_bytes = wanted if wanted <= strategy.SHARED_BYTES else 0
        self._kernel = sweep_kernel(spec, self._shared_bytes > 0)

    @lazy_property
    def _starts(self) -> Tensor:
        return gpu.upload(self._device, self._schedule.starts)

    def _pack(self, codes: Codes) -> Tensor:
        schedule, flat = self._schedule, codes.flat
        key = self._device, schedule if schedule.packed_size else None
        if key not in codes.cache:
            if not isinstance(flat, Tensor):
                packed = gpu.upload(self._device, interleave(flat, schedule))
            elif key[1]:
                packed, team = flat.new_zeros(schedule.packed_size), min(schedule.longest, 256)
                given = schedule.slots, self._fixed[1], self._starts, self._fixed[2], flat, packed
                gpu.for_each(packing.interleave, len(schedule.groups) * team, team, *given)
            else:
                packed = flat
            codes.cache.setdefault(key, packed)
        found: Tensor = codes.cache[key]
        return found

    def __call__(
        self,
        request: Request,
        links: Tensor | None = None,
        again: bool = False,
        partial: Tensor | None = None,
    ) -> Tensor:
        """Queue the sweep. Returns the tasks' counts, in `partial` if that is given."""
        parameters, codes, scores, _, weights, arrays, gate = request
        if partial is None:
            partial = gpu.empty(self._device, self._n_tasks * self._sizes.partial_size, "float64")
        scratch = gpu.empty(
            self._device, self._n_tasks * self._sizes.scratch_size, self._spec.dtype
        )
        given: tuple[Any, ...] = arrays or Arrays()
        packed = self._pack(codes) if codes else None
        tables = parameters.tables(self._format) if parameters else None
        fields = (
            *self._fields,
            *map(gpu.pointer, given[:N_ARRAYS]),
            *given[N_ARRAYS:],
            gpu.pointer(links),
            int(again),
            int(weights is not None),
            *map(gpu.pointer, (weights, packed, tables, scores, partial, scratch)),
        )
        arguments = Job._make(fields), self._n_tasks, int(gate is not None), gpu.pointer(gate)
        gpu.launch(self._kernel, self._device, self._n_tasks, arguments, self._shared_bytes)
        return partial

    def total(self, partial: Tensor) -> Tensor:
        """The tasks' counts added up, in an order that depends only on their shape."""
        row = self._sizes.n_cells * self._spec.shape.span
        rows = partial.view(self._n_tasks, -1).sum(0)[: self._n_rows * row]
        return rows.view(self._n_rows, row)[:, : self._sizes.n_states]

    def start(self, request: Request) -> Recount:
        partial = self(request)
        return lambda doubts: self.total(self(request._replace(gate=doubts), None, True, partial))

    def redo(self, request: Request) -> Tensor | None:
        """As an exact launch: sweep the sequences whose scores are NaN. Returns any counts."""
        size = self._n_tasks * self._sizes.partial_size
        partial = self(
            request, None, True, torch.zeros(size, dtype=torch.float64, device=self._device)
        )
        return self.total(partial) if size else None
