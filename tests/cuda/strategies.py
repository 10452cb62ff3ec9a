"""Send small inputs down each CUDA strategy, on a GPU or in the simulator."""

import functools
import os
from collections.abc import Callable
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch

from hmrnn_core import chunks, plan
from hmrnn_core.bindings.torch import devices
from hmrnn_core.cuda import gpu, launch, strategy
from hmrnn_core.data import batch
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
    is_used: Callable  # on a sweep's spec, its shape, and whether it has shared memory
    settings: dict


_FEW_TASKS = {(strategy, "WARPS_PER_MULTIPROCESSOR"): 1}
_ROWS = {(strategy, "MOST_STATES_IN_LANES"): dict.fromkeys(strategy.MOST_STATES_IN_LANES, 0)}
_CHUNKS = {(strategy, "CHUNK_GAIN"): 0, (strategy, "LEAST_CHUNK_STEPS"): 2, (chunks, "FAN_OUT"): 2}
_SCARCE = {(plan, "WINDOW_STEPS"): (3, 3), (strategy, "SHARED_BYTES"): 0}


def _rows(warps, rows, cells, shares=True):
    wanted = "rows", warps, rows, cells, shares
    return lambda _, s, shared: (s.layout, s.width / device.WARP, s.rows, s.cells, shared) == wanted


def _lanes(shares):
    """Only counts of symbols are kept in shared memory."""
    return lambda spec, shape, shared: (
        shape.layout == "lanes" and shared == (shares and spec.counts and spec.source != "density")
    )


def _chunks(layout):
    return lambda spec, shape, _: spec.linked and shape.layout == layout


STRATEGIES = {
    "thread": Strategy(3, _lanes(shares=True), _FEW_TASKS),
    "thread_in_windows_unshared": Strategy(3, _lanes(shares=False), _SCARCE),
    "warp": Strategy(2, _rows(1, 1, 1), _ROWS),
    "warp_of_two_cells": Strategy(WARP + 1, _rows(1, 1, 2), _ROWS),
    "block": Strategy(2 * WARP + 1, _rows(4, 1, 1), _ROWS),
    "four_rows": Strategy(WARP + 1, _rows(1, 4, 2), _ROWS | _FEW_TASKS),
    "any_cells_in_windows_unshared": Strategy(
        2 * WARP + 1,
        _rows(2, 4, 0, shares=False),
        _ROWS | _FEW_TASKS | _SCARCE | {(strategy, "MOST_WARPS_IN_BLOCK"): 2},
    ),
    "chunks_by_thread": Strategy(3, _chunks("lanes"), _CHUNKS),
    "chunks_by_warp": Strategy(2, _chunks("rows"), _CHUNKS | _ROWS),
}


def _forget():
    """Drop what was made under other settings."""
    batch.forget_batches()
    if SIMULATED:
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

    def watch_kernel(spec, shares):
        used.append((spec, spec.shape, shares))
        return kernels.sweep_kernel(spec, shares)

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
            patch.setattr(devices, "engine_for", functools.cache(devices.Cuda))
        _forget()
        try:
            yield record
        finally:
            _forget()
        fast = [each for each in used if each[0].arithmetic != "extended"]
        assert not sweeps or any(chosen.is_used(*each) for each in fast), f"not {name}: {fast}"
