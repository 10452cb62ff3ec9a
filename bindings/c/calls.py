"""The functions of hmrnn.h, over the NumPy interface.

Each checks its pointers first and writes through them last, so a failure changes no output.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

import hmrnn_core as hmrnn
from hmrnn_core.bindings.c.boundary import Pointer, ffi
from hmrnn_core.data.values import check_count, read_lengths
from hmrnn_core.results import Array, PerStep, cut

# Padded results spare a Python object for each sequence, but must not dwarf the data.
MOST_ROOM_A_STEP = 3


class Data:
    """What a `hmrnn_data *` stands for."""

    def __init__(self, symbols: Array, lengths: Array, weights: Array | None) -> None:
        lengths = read_lengths(lengths)
        if lengths.sum() != symbols.size:
            raise ValueError(f"lengths add up to {lengths.sum()}, but n_steps is {symbols.size}")
        self.n_steps = symbols.size
        if lengths.size * int(lengths.max(initial=0)) <= MOST_ROOM_A_STEP * self.n_steps:
            self.sequences = hmrnn.Sequences(symbols, lengths, weights)
        else:
            self.sequences = hmrnn.Sequences(cut(symbols, lengths, None), weights=weights)

    def join(self, steps: PerStep, out: Array) -> None:
        """Write a per-step result to `out`, end to end."""
        if isinstance(steps, list):
            np.concatenate(steps, out=out)
            return
        flat = steps.reshape(-1, *out.shape[1:])
        if len(flat) == len(out):
            out[...] = flat
        else:
            real = np.arange(steps.shape[1]) < self.sequences.lengths[:, None]
            out[...] = flat.compress(real.ravel(), axis=0)


# A handle is a number that is never used again, so a freed one is recognised.
_handles = itertools.count(1)
_living: dict[int, Data] = {}


def _present(pointer: Pointer, name: str) -> Pointer:
    if not pointer:
        raise ValueError(f"{name} is NULL")
    return pointer


def _array(pointer: Pointer, name: str, *shape: int, dtype: DTypeLike = np.float64) -> Array:
    """The caller's memory, not a copy."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if not n_bytes:
        return np.empty(shape, dtype)
    if not pointer:
        raise ValueError(f"{name} is NULL; give an array of {math.prod(shape)}")
    return np.ndarray(shape, dtype, ffi.buffer(pointer, n_bytes))


def _parameters(k: int, c: int, prefix: str, *pointers: Pointer) -> list[Array]:
    shapes = {"initial": (k,), "transition": (k, k), "emission": (k, c)}
    named = zip(pointers, shapes.items(), strict=True)
    return [_array(pointer, prefix + name, *shape) for pointer, (name, shape) in named]


def _model(given: Pointer, name: str = "model") -> hmrnn.HMM:
    k = check_count(_present(given, name).n_states, f"{name}->n_states", 1)
    c = check_count(given.n_symbols, f"{name}->n_symbols", 1)
    arrays = _parameters(k, c, f"{name}->", given.initial, given.transition, given.emission)
    return hmrnn.HMM(*arrays, normalize=bool(given.normalize))


def _data(handle: Pointer, find: Callable[[int, None], Data | None] = _living.get) -> Data:
    found = find(int(ffi.cast("uintptr_t", _present(handle, "data"))), None)
    if found is None:
        raise ValueError("data has been freed, or did not come from hmrnn_data_new")
    return found


def _write(outputs: list[Array], *results: Array) -> None:
    for out, result in zip(outputs, results, strict=True):
        out[...] = result


def data_new(
    symbols: Pointer, n_steps: int, lengths: Pointer, n: int, weights: Pointer, out: Pointer
) -> None:
    _present(out, "data")
    data = Data(
        _array(symbols, "symbols", check_count(n_steps, "n_steps", 0), dtype=np.int32),
        _array(lengths, "lengths", check_count(n, "n_sequences", 0), dtype=np.int32),
        _array(weights, "weights", n) if weights else None,
    )
    _living[handle := next(_handles)] = data
    out[0] = ffi.cast("hmrnn_data *", handle)


def data_free(handle: Pointer) -> None:
    if handle:
        _data(handle, _living.pop)


def log_likelihood(given: Pointer, handle: Pointer, scores: Pointer) -> None:
    model = _model(given)
    sequences = _data(handle).sequences
    out = _array(scores, "log_likelihood", len(sequences))
    out[...] = model.log_likelihood(sequences)


def expected_counts(given: Pointer, handle: Pointer, scores: Pointer, *counts: Pointer) -> None:
    model = _model(given)
    sequences = _data(handle).sequences
    outputs = [
        _array(scores, "log_likelihood", len(sequences)),
        *_parameters(model.n_states, model.n_symbols, "", *counts),
    ]
    _write(outputs, *model.expected_counts(sequences))


def smooth(given: Pointer, handle: Pointer, posterior: Pointer) -> None:
    model = _model(given)
    data = _data(handle)
    out = _array(posterior, "posterior", data.n_steps, model.n_states)
    data.join(model.smooth(data.sequences), out)


def viterbi(given: Pointer, handle: Pointer, path: Pointer, scores: Pointer) -> None:
    model = _model(given)
    data = _data(handle)
    states = _array(path, "path", data.n_steps, dtype=np.int32)
    log_probability = _array(scores, "log_probability", len(data.sequences))
    best = model.viterbi(data.sequences)
    data.join(best.path, states)
    log_probability[...] = best.log_probability


def fit(given: Pointer, handle: Pointer, max_iter: int, tol: float, *pointers: Pointer) -> None:
    start = _model(given, "start")
    sequences = _data(handle).sequences
    outputs = _parameters(start.n_states, start.n_symbols, "", *pointers[:3])
    report = _present(pointers[3], "report")
    found = hmrnn.fit(
        sequences, start=start, method="baum-welch", max_iter=max_iter, tol=tol, progress=False
    )
    _write(outputs, found.model.initial, found.model.transition, found.model.emission)
    report[0] = found.log_likelihood, found.n_iter, int(found.converged)


# In the order of the table in start.h.
ENTRIES = (data_new, data_free, log_likelihood, expected_counts, smooth, viterbi, fit)
