"""A sweep's kernel bound to a schedule on a GPU. Calling it only queues work."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from hmrnn_core.data.batch import Codes
from hmrnn_core.engine import cache
from hmrnn_core.engine.cpu.arrays import HOST
from hmrnn_core.engine.cuda import gpu, strategy, tables
from hmrnn_core.engine.cuda.arrays import Gpu
from hmrnn_core.engine.inputs import SharedChain, Symbols
from hmrnn_core.engine.plan import Chunked, Plan, Request, table_format
from hmrnn_core.engine.schedule import Schedule
from hmrnn_core.kernels.config import KernelConfig
from hmrnn_core.kernels.cuda.compile import given_fields, sweep_kernel
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array

# Given a flag that says whether any score is NaN, this takes those sequences' counts out again.
# It returns the totals, a row for each vector of states.
Recount = Callable[[Tensor], Tensor]


class Launch:
    def __init__(
        self, on: Gpu, plan: "Plan[Launch, Chunked]", config: KernelConfig, schedule: Schedule
    ) -> None:
        self._on = on
        self._config = config
        self._schedule = schedule
        self._n_total_rows = plan.n_total_rows
        shape = config.shape
        least = plan.measure(config, schedule, 0)
        n_tasks = min(strategy.count_tasks(config, least, plan.key.workers), len(schedule.groups))
        self._args = args = plan.measure(config, schedule, strategy.MEMORY_BYTES // n_tasks)
        self._format = table_format(config, args)
        bounds = schedule.divide(n_tasks, shape.slots, schedule.longest)
        self._n_tasks = len(bounds) - 1
        arrays = schedule.arrays(bounds, pairs=config.call == "pairs")
        self._arrays = {name: on.asarray(array) for name, array in arrays.items()}
        self._fixed = {name: getattr(args, name) for name in given_fields(config)}
        n_shared = (
            args.far_at - args.symbols_at if shape.layout == "across_sequences" else args.square_at
        )
        wanted = n_shared * shape.width * np.dtype(config.dtype).itemsize
        self._shared_bytes = wanted if wanted <= strategy.SHARED_BYTES else 0
        self._kernel = sweep_kernel(config, self._shared_bytes > 0)

    @lazy_property
    def _starts(self) -> Tensor:
        return self._on.asarray(self._schedule.starts)

    def _interleave(self, flat: Array | Tensor) -> Tensor:
        """Codes on the host are packed there, so that every stream finds them complete."""
        schedule = self._schedule
        if not schedule.packed_size:
            return self._on.asarray(flat)
        if isinstance(flat, Tensor):
            packed = schedule.interleave(self._on, flat, self._arrays | {"starts": self._starts})
        else:
            arrays = {
                "groups": schedule.groups,
                "starts": schedule.starts,
                "lengths": schedule.lengths,
            }
            packed = schedule.interleave(HOST, flat, arrays)
        return self._on.asarray(packed)

    def _pack(self, codes: Codes) -> Tensor:
        packing = self._schedule.packing if self._schedule.packed_size else None
        kept = cache.derived_from(codes)
        return kept.once((self._on.device, packing), lambda: self._interleave(codes.flat))

    def __call__(
        self,
        request: Request,
        boundaries: Tensor | None = None,
        retry: bool = False,
        totals: Tensor | None = None,
    ) -> Tensor:
        """Queue the sweep. Returns the tasks' totals, in `totals` if that is given."""
        (chain, emission, _), buffers, scores, weights, _, gate = request
        on = self._on
        if totals is None:
            totals = on.empty((self._n_tasks * self._args.totals_size,), "float64")
        tensors = {
            **self._arrays,
            **buffers,
            "scores": scores,
            "weights": weights,
            "boundaries": boundaries,
            "totals": totals,
            "scratch": on.empty((self._n_tasks * self._args.scratch_size,), self._config.dtype),
        }
        if isinstance(chain, SharedChain):
            tensors["chain_table"] = tables.chain_table(on, chain, self._format)
        if isinstance(emission, Symbols):
            tensors["emission_table"] = tables.emission_table(on, emission.table, self._format)
            tensors["codes"] = self._pack(emission.codes)
        fields = self._fixed | {name: gpu.pointer(tensor) for name, tensor in tensors.items()}
        fields["writes_predicted"] = int("predicted" in buffers)
        fields["weighted"] = int(weights is not None)
        fields["retry"] = int(retry)
        arguments = tuple(fields.values()), self._n_tasks, int(gate is not None), gpu.pointer(gate)
        on.launch(self._kernel, self._n_tasks, arguments, self._shared_bytes)
        return totals

    def add_up(self, totals: Tensor) -> Tensor:
        """The tasks' totals added up, in an order that depends only on their shape."""
        row = self._args.n_vectors * self._config.shape.span
        rows = totals.view(self._n_tasks, -1).sum(0)[: self._n_total_rows * row]
        return rows.view(self._n_total_rows, row)[:, : self._args.n_states]

    def start(self, request: Request) -> Recount:
        totals = self(request)
        return lambda doubts: self.add_up(self(request._replace(gate=doubts), None, True, totals))

    def redo(self, request: Request) -> Tensor | None:
        """As an exact launch: sweep the sequences whose scores are NaN. Returns any totals."""
        size = self._n_tasks * self._args.totals_size
        totals = self(request, None, True, self._on.full((size,), 0.0, "float64"))
        return self.add_up(totals) if size else None
