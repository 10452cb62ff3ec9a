"""Send small inputs down each CUDA strategy, on a GPU or in the simulator."""

import os
from collections.abc import Callable
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch

from hmrnn_core.bindings.torch import devices
from hmrnn_core.engine import cache, chunks, plan
from hmrnn_core.engine.cuda import gpu, launch, strategy
from hmrnn_core.engine.devices import engine_on
from hmrnn_core.kernels.cuda import compile as kernels
from hmrnn_core.kernels.cuda import device
from tests.support import cases

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
DEVICE = torch.device("cpu" if SIMULATED else "cuda")
WARP = 2 if SIMULATED else device.WARP
# Enough sequences for several groups, the last of them not full.
LENGTHS = (5, 0, 1, 9, 2, 7, 3, 4) if SIMULATED else cases.RAGGED * 2


class Strategy(NamedTuple):
    n_states: int  # which random models need to get it
    is_used: Callable  # on a sweep's configuration, and whether it has shared memory
    settings: dict


_FEW_TASKS = {(strategy, "WARPS_PER_MULTIPROCESSOR"): 1}
_NO_LANES = {(strategy, "MOST_STATES_IN_LANES"): dict.fromkeys(strategy.MOST_STATES_IN_LANES, 0)}
_CHUNKS = {(strategy, "CHUNK_GAIN"): 0, (strategy, "LEAST_CHUNK_STEPS"): 2, (chunks, "FAN_OUT"): 2}
_SCARCE = {(plan, "WINDOW_STEPS"): (3, 3), (strategy, "SHARED_BYTES"): 0}


def _across_states(warps, rows, vectors, shares=True):
    def is_used(config, shared):
        shape = config.shape
        found = shape.layout, shape.width / device.WARP, shape.rows, shape.vectors, shared
        return found == ("across_states", warps, rows, vectors, shares)

    return is_used


def _across_sequences(shares):
    """Only counts of symbols are kept in shared memory."""

    def is_used(config, shared):
        counts_symbols = config.counts and config.source != "densities"
        return config.shape.layout == "across_sequences" and shared == (shares and counts_symbols)

    return is_used


def _chunks(layout):
    return lambda config, _: config.chunked and config.shape.layout == layout


STRATEGIES = {
    "thread": Strategy(3, _across_sequences(shares=True), _FEW_TASKS),
    "thread_in_windows_unshared": Strategy(3, _across_sequences(shares=False), _SCARCE),
    "warp": Strategy(2, _across_states(1, 1, 1), _NO_LANES),
    "warp_of_two_vectors": Strategy(WARP + 1, _across_states(1, 1, 2), _NO_LANES),
    "block": Strategy(2 * WARP + 1, _across_states(4, 1, 1), _NO_LANES),
    "four_rows": Strategy(WARP + 1, _across_states(1, 4, 2), _NO_LANES | _FEW_TASKS),
    "any_vectors_in_windows_unshared": Strategy(
        2 * WARP + 1,
        _across_states(2, 4, 0, shares=False),
        _NO_LANES | _FEW_TASKS | _SCARCE | {(strategy, "MOST_WARPS_IN_BLOCK"): 2},
    ),
    "chunks_by_thread": Strategy(3, _chunks("across_sequences"), _CHUNKS),
    "chunks_by_warp": Strategy(2, _chunks("across_states"), _CHUNKS | _NO_LANES),
}


def _forget():
    """Drop what was made under other settings."""
    cache.plans.clear()
    if SIMULATED:
        devices.engine_for.cache_clear()
        for build in (kernels.sweep_kernel, kernels.table_kernel, kernels.loop_kernel):
            build.cache_clear()


@contextmanager
def forced(name, warp=WARP, sweeps=True):
    """Tensors on `DEVICE` go by the strategy `name` in here, and some must if it `sweeps`.

    `warp` is the simulator's. Yields a record, whose `doubted` has, for each exact sweep, the
    flags of the sequences that it was left to do.
    """
    chosen, used, record = STRATEGIES[name], [], SimpleNamespace(doubted=[])
    redo = launch.Launch.redo

    def watch_kernel(config, shares):
        used.append((config, shares))
        return kernels.sweep_kernel(config, shares)

    def watch_redo(self, request):
        record.doubted.append(request.scores.isnan())
        return redo(self, request)

    with pytest.MonkeyPatch.context() as patch:
        for place, value in ({(strategy, "CHUNK_GAIN"): np.inf} | chosen.settings).items():
            patch.setattr(*place, value)
        patch.setattr(gpu, "count_multiprocessors", lambda _: 2)
        patch.setattr(launch, "sweep_kernel", watch_kernel)
        patch.setattr(launch.Launch, "redo", watch_redo)
        if SIMULATED:
            patch.setattr(device, "WARP", warp)
            engine = engine_on("cuda")
            patch.setattr(devices, "engine_on", lambda _: engine)
        _forget()
        try:
            yield record
        finally:
            _forget()
        fast = [each for each in used if each[0].semiring != "extended"]
        assert not sweeps or any(chosen.is_used(*each) for each in fast), f"not {name}: {fast}"
