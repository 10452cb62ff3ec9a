"""The optimisers' compiled loop, bound to a sweep of some sequences on one thread."""

import ctypes
from time import perf_counter
from typing import NamedTuple

import numpy as np

from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.engine.cpu import strategy
from hmrnn_core.engine.cpu.engine import Plan, split_weights
from hmrnn_core.engine.cpu.launch import Launch
from hmrnn_core.engine.plan import ModelShape, PlanKey
from hmrnn_core.engine.schedule import Grouping
from hmrnn_core.kernels.compile.frames import address
from hmrnn_core.kernels.config import Shape, Source
from hmrnn_core.kernels.cpu.encoders import Table, encoder_for
from hmrnn_core.kernels.cpu.launch import Aligned
from hmrnn_core.kernels.optimize import loop
from hmrnn_core.kernels.optimize.runs import RunArrays
from hmrnn_core.kernels.signatures import pointer_to
from hmrnn_core.results import Array


class _ModelsPlan(Plan):
    """A sweep under several models at once."""

    def choose(self, lengths: Array) -> tuple[Shape, Source, Grouping]:
        shape = Shape("across_models", strategy.count_models(), 1, self.key.model.n_states)
        return shape, "symbols", Grouping(slots=1, fill=1, slack=0)


def launch_for(batch: Batch, model: ModelShape, across_models: bool) -> Launch | None:
    """The launch that a loop needs; None where the sequences are better swept in chunks."""
    key = PlanKey("counts", "scaled", model, workers=1, chunks=not across_models)
    plan = (_ModelsPlan if across_models else Plan).of(batch, key)
    return None if plan.in_chunks else plan.whole


class _Memory(NamedTuple):
    """What one thread's loop writes to."""

    scores: Array
    chain_table: loop.Table
    emission_table: loop.Table
    scratch: loop.Scratch
    owners: list[Aligned]


class CompiledLoop:
    """`entries` are those of the sets of symbols, if the data has any."""

    def __init__(self, launch: Launch, codes: Codes, weights: Array, entries: Array | None) -> None:
        self.n_models = launch.config.shape.n_models
        self._launch = launch
        self._packed, self._codes = launch.pack(codes)
        shares, self._weight_scale = split_weights(weights)
        self._weights = shares.repeat(self.n_models)
        self._entries = np.empty((0, 3), np.int64) if entries is None else entries
        self._n_columns = launch.args.n_codes - 1
        self._idle: list[_Memory] = []

    def _new_table(self, table: Table, size: int, owners: list[Aligned]) -> loop.Table:
        joined = Aligned.of(8 * size * self.n_models)
        joined.owner.fill(0)  # lanes without a model read it too
        single = Aligned.of(8 * size) if self.n_models > 1 else joined
        owners += [single, joined]
        encoder = encoder_for(table, self._launch.format).address
        return loop.Table(encoder, size, pointer_to(single.address), pointer_to(joined.address))

    def _new_memory(self, arrays: RunArrays) -> _Memory:
        k = self._launch.args.n_states
        form = self._launch.format
        n_set_entries = k * self._n_columns if len(self._entries) else 0
        scratch = loop.Scratch(
            chosen=np.empty(self.n_models, np.int64),
            counts=np.empty(arrays.vectors.shape[2]),
            spare=np.empty(0),
            extended=np.empty((self.n_models, n_set_entries)),
            column_counts=np.empty(n_set_entries),
        )
        owners: list[Aligned] = []
        chain = self._new_table("chain", form.count_chain_elements(k), owners)
        emission = self._new_table(
            "emissions", form.count_emission_elements(self._n_columns), owners
        )
        return _Memory(np.zeros(self._weights.size), chain, emission, scratch, owners)

    def __call__(self, arrays: RunArrays, own: Array, until: int, most_sweeps: int) -> None:
        """See `kernels.optimize.loop.optimize`. Threads may call it at once, on different runs."""
        launch = self._launch
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._new_memory(arrays)
        frame, _working_memory = launch.new_frame()
        frame.chain_table = memory.chain_table.joined
        frame.emission_table = memory.emission_table.joined
        frame.codes = self._codes
        frame.scores = address(memory.scores)
        frame.weighted = 1
        frame.weights = address(self._weights)
        sweep = loop.BoundSweep(
            function=frame.function,
            frame=pointer_to(ctypes.addressof(frame)),
            n_models=self.n_models,
            n_columns=self._n_columns,
            n_vectors=launch.format.n_vectors,
            span=launch.format.span,
            scores=memory.scores,
            weights=self._weights,
            weight_scale=self._weight_scale,
            totals=frame.totals,
            entries=self._entries,
        )
        tables = memory.chain_table, memory.emission_table
        scratch = memory.scratch._replace(spare=np.empty(arrays.vectors.shape[1]))
        start = perf_counter()
        loop.optimize(arrays, own, until, most_sweeps, sweep, *tables, scratch)
        launch.sweep.charge(perf_counter() - start)
        self._idle.append(memory)
