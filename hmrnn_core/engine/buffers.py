"""The arrays by sequence or by step that a call reads and fills, named as in `KernelArgs`."""

import math

import numpy as np

from hmrnn_core.data.batch import Batch, check_fits
from hmrnn_core.engine.inputs import (
    Cotangent,
    Densities,
    DeviceArray,
    IndexedChain,
    Inputs,
    Tangent,
)
from hmrnn_core.engine.protocol import NO_COUNTS, Counts, Device, Outputs
from hmrnn_core.kernels.config import COUNTING, Call

Buffers = dict[str, DeviceArray]

_WITH_STATES = ("filter", "track", "logs", "smooth")


def gather_buffers(
    device: Device,
    call: Call,
    inputs: Inputs,
    batch: Batch,
    tangent: Tangent | None = None,
    cotangent: Cotangent | None = None,
    predicted: bool = False,
) -> Buffers:
    """Those that are given, and new ones for the results."""
    chain, emission, dtype = inputs
    buffers: Buffers = {}
    if isinstance(chain, IndexedChain):
        buffers |= {
            "initial": chain.initial,
            "matrices": chain.matrices,
            "matrix_index": chain.index,
        }
        if call in COUNTING:
            buffers |= _counts_of_chain(device, chain, batch, dtype)
    has_densities = isinstance(emission, Densities)
    if isinstance(emission, Densities):
        buffers["densities"] = emission.logs
    if tangent:
        buffers |= {f"{name}_tangent": array for name, array in tangent._asdict().items()}
    if cotangent:
        buffers |= {f"{name}_cotangent": array for name, array in cotangent._asdict().items()}
    for name, array in buffers.items():  # a kernel gets only their addresses
        wanted = "int64" if name == "matrix_index" else dtype
        if array.itemsize != np.dtype(wanted).itemsize:
            raise TypeError(f"{name} has the dtype {array.dtype}, but the sweep needs {wanted}")
    if call in _WITH_STATES or (has_densities and call in COUNTING):
        buffers["states"] = _by_step(device, batch, (inputs.n_states,), dtype)
        if predicted:
            buffers["predicted"] = _by_step(device, batch, (inputs.n_states,), dtype)
    elif call == "viterbi":
        buffers["path"] = _by_step(device, batch, (), "int64", padding=-1)
    elif call == "pairs":
        buffers["states"] = _by_step(device, batch, (inputs.n_states,) * 2, dtype, pairs=True)
    elif call == "last":
        buffers["states"] = device.full((batch.size, inputs.n_states), -np.inf, dtype)
    return buffers


def _blank(
    device: Device, n_rows: int, n_filled: int, row: tuple[int, ...], dtype: str, padding: int = 0
) -> DeviceArray:
    """An array of which the sweep fills `n_filled` rows."""
    shape = n_rows, *row
    if device.is_synchronous:
        check_fits(math.prod(shape) * (4 if dtype == "float32" else 8), "the result")
    return device.empty(shape, dtype) if n_filled == n_rows else device.full(shape, padding, dtype)


def _by_step(
    device: Device,
    batch: Batch,
    row: tuple[int, ...],
    dtype: str,
    padding: int = 0,
    pairs: bool = False,
) -> DeviceArray:
    return _blank(device, *batch.count_room(pairs), row, dtype, padding)


def _counts_of_chain(device: Device, chain: IndexedChain, batch: Batch, dtype: str) -> Buffers:
    n_matrices, k, _ = chain.matrices.shape
    buffers = {"initial_counts": _blank(device, batch.size, batch.n_started, (k,), dtype)}
    if chain.exclusive:
        n_picked = batch.n_started if chain.steady else batch.n_steps - batch.n_started
        buffers["matrix_counts"] = _blank(device, n_matrices, n_picked, (k, k), dtype)
    return buffers


def as_outputs(
    call: Call, inputs: Inputs, buffers: Buffers, scores: DeviceArray, finite: bool, sums: Counts
) -> Outputs:
    """`sums` are the totals of the sweep's tasks, with the transitions' matrices stacked."""
    if call not in COUNTING:
        steps = buffers.get("path" if call == "viterbi" else "states")
        return Outputs(scores, finite, NO_COUNTS, steps, buffers.get("predicted"))
    if not buffers:
        return Outputs(scores, finite, sums)
    initial, transition, emission = sums
    if isinstance(chain := inputs.chain, IndexedChain):
        initial = buffers["initial_counts"]
        if chain.exclusive:
            transition = buffers["matrix_counts"]
        else:
            transition = transition.reshape(chain.matrices.shape)
    return Outputs(scores, finite, Counts(initial, transition, buffers.get("states", emission)))
