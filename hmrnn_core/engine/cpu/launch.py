"""A sweep bound to a schedule, ready to run on any inputs of its shape."""

import ctypes
from time import perf_counter

import numpy as np

from hmrnn_core.data.batch import Codes, check_fits
from hmrnn_core.engine import cache
from hmrnn_core.engine.cpu import strategy, tables
from hmrnn_core.engine.cpu.arrays import HOST
from hmrnn_core.engine.inputs import SharedChain, Symbols
from hmrnn_core.engine.plan import Chunked, Plan, Request, table_format
from hmrnn_core.engine.schedule import Schedule
from hmrnn_core.kernels.compile.frames import address
from hmrnn_core.kernels.compile.kernel import entry_of
from hmrnn_core.kernels.config import KernelConfig
from hmrnn_core.kernels.cpu import launch, tasks, threads, totals
from hmrnn_core.kernels.cpu.launch import Frame
from hmrnn_core.kernels.cpu.sweeps import sweep_for
from hmrnn_core.kernels.signatures import pointer_to
from hmrnn_core.results import Array

CHUNKINGS_KEPT = 4  # copies of the codes: the chunks and burn-ins of two cuts


class Launch:
    """Calling it sweeps the schedule's segments, and returns `kernels.cpu.launch.verdict`."""

    def __init__(
        self, plan: "Plan[Launch, Chunked]", config: KernelConfig, schedule: Schedule
    ) -> None:
        model = plan.key.model
        self.config = config
        self.args = args = plan.measure(config, schedule, strategy.WINDOW_BYTES)
        self.format = table_format(config, args)
        self._schedule = schedule
        window = args.window if config.stores_history else schedule.longest
        bounds = schedule.divide(plan.key.workers, strategy.side_by_side(config.shape), window)
        self._n_tasks = len(bounds) - 1
        # Working memory holds every task's totals, then every task's scratch.
        self._totals_bytes = 8 * self._n_tasks * args.totals_size
        scratch_bytes = self._n_tasks * args.scratch_size * np.dtype(config.dtype).itemsize
        self._memory_bytes = self._totals_bytes + scratch_bytes
        check_fits(self._memory_bytes, "the sweep")
        self._sums = args.totals_size > 0
        self._many_symbols = self._sums and strategy.has_many_emissions(model)
        row_size = args.n_vectors * config.shape.span
        self._totals_shape = totals.TotalsShape(
            model.n_states, args.n_transition_rows, model.n_symbols, row_size, stride=1
        )
        self._arrays = schedule.arrays(bounds, pairs=config.call == "pairs")
        self._template = Frame(
            **args._asdict() | {name: address(array) for name, array in self._arrays.items()},
            n_tasks=self._n_tasks,
            n_threads=1,
            n_summed_symbols=0 if self._many_symbols else model.n_symbols,
            row_size=row_size,
        )
        self.sweep = sweep_for(config)
        self._run = entry_of(launch.RUN_SWEEP)

    def pack(self, codes: Codes) -> tuple[Array, int]:
        """`codes` as the sweep reads them, and their address."""
        schedule = self._schedule
        kept = cache.derived_from(codes) if schedule.is_lasting else cache.Memo()
        found: tuple[Array, int] | None = kept.get(schedule.packing)
        if found is None:
            packed = schedule.interleave(
                HOST, codes.flat, self._arrays | {"starts": schedule.starts}
            )
            found = kept.setdefault(schedule.packing, (packed, address(packed)))
            if (
                self.config.chunked and schedule.packing
            ):  # chunks change with the parameters, so only a few are kept
                recent = kept.setdefault("chunkings", [])
                recent.append(schedule.packing)
                while len(recent) > CHUNKINGS_KEPT:
                    kept.pop(recent.pop(0), None)
        return found

    def new_frame(self) -> tuple[Frame, launch.Aligned]:
        """A frame with the schedule filled in, and the working memory that it points to."""
        frame = Frame.from_buffer_copy(self._template)
        memory = launch.working_memory(self._memory_bytes)
        frame.totals = memory.address
        frame.scratch = memory.address + self._totals_bytes
        frame.function = self.sweep.address
        return frame, memory

    def __call__(
        self, request: Request, boundaries: Array | None = None, retry: bool = False
    ) -> int:
        (chain, emission, _), buffers, scores, weights, sums, _ = request
        frame, memory = self.new_frame()
        if isinstance(chain, SharedChain):
            frame.chain_table = tables.chain_table(chain, self.format)
        if isinstance(emission, Symbols):
            frame.emission_table = tables.emission_table(emission.table, self.format)
            _packed, frame.codes = self.pack(emission.codes)
        for name, array in buffers.items():
            setattr(frame, name, address(array))
            frame.writes_predicted |= name == "predicted"
        frame.scores = address(scores)
        frame.n_scores = scores.size
        if retry:
            frame.retry = 1
        if weights is not None:
            frame.weighted = 1
            frame.weights = address(weights)
        if boundaries is not None:
            frame.boundaries = address(boundaries)
        if self._sums:
            frame.initial_sum = address(sums.initial)
            frame.transition_sum = address(sums.transition)
            frame.emission_sum = address(sums.emission)
        verdict = self._launch(frame)
        if self._many_symbols:
            n_tasks = self._n_tasks
            size = self.args.totals_size
            totals.add_many_symbols.share_out(
                n_tasks,
                n_tasks,
                pointer_to(memory.address),
                size,
                self._totals_shape,
                sums.emission,
            )
        return verdict

    def _launch(self, frame: Frame) -> int:
        at = ctypes.addressof(frame)
        start = perf_counter()
        if self._n_tasks == 1:
            verdict = self._run(at, at)
        else:
            with threads.borrow_pool() as frame.n_threads:
                frame.parallel_for, frame.pool_worker = tasks.pool_for(frame.n_threads)
                verdict = self._run(at, at)
        if not self.sweep.is_specialised:
            self.sweep.charge(perf_counter() - start)
        return int(verdict)
