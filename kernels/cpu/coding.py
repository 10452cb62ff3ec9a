"""Turn symbols in host memory into codes, also where each sequence is an array of its own."""

from typing import Any

import numpy as np
from numba import types

from hmrnn_core.kernels.cpu import calling, threads
from hmrnn_core.kernels.cpu.compile import for_each
from hmrnn_core.kernels.cpu.sharing import share_out
from hmrnn_core.kernels.jit import compiled
from hmrnn_core.kernels.packing import LARGEST_SYMBOL, SPARE_CODES, code_share

STEPS_PER_THREAD = 2**16  # about 15 us

# A Python object's header ends with its type. In an array NumPy's documented PyArrayObject follows:
# the data, the number of axes, their lengths, their strides, the base and the dtype.
_HEADER, _FIRST_ITEM = object.__basicsize__, tuple.__basicsize__
_word = calling.reader(types.int64)
_fields = calling.reader(types.Tuple([types.int64, types.int32, *[types.int64] * 4]))


def code_symbols(values: Any, starts: Any, offsets: Any) -> tuple[Any, int, bool]:
    """The codes, the largest of them, and whether all are valid. See `packing.code_share`."""
    n_steps = int(offsets[-1])
    count = n_steps // STEPS_PER_THREAD
    count = min(count, threads.available()) if count > 1 else 1
    codes, found = np.empty(n_steps + SPARE_CODES, np.int32), np.empty(count, np.int64)
    if values.dtype == bool:
        values = values.view(np.uint8)
    arguments = starts.size, values, starts, offsets, codes, found
    if count > 1:
        share_out(code_share, count, *arguments)
    else:
        for_each(code_share, 1, 1, *arguments)
    largest = max(found.tolist())
    return codes, largest, largest <= LARGEST_SYMBOL + 1


@compiled
def _locate(items: int, kind: int, dtype: int, size: int, starts: Any, lengths: Any) -> bool:
    origin = 0
    for n in range(starts.size):
        item = _word(items + 8 * n)
        if _word(item + _HEADER - 8) != kind:
            return False
        data, n_axes, shape, strides, _, own_dtype = _fields(item + _HEADER)
        if n_axes != 1 or own_dtype != dtype or data & (size - 1):
            return False
        if _word(strides) != size and _word(shape) > 1:
            return False
        origin = origin if n else data
        starts[n], lengths[n] = (data - origin) // size, _word(shape)
    return True


def locate(items: tuple[Any, ...]) -> tuple[Any, Any] | None:
    """Where each array starts, in elements from the first, and its length.

    None unless they are all plain contiguous vectors of one dtype. Reading them where they are
    takes a tenth of the time of `numpy.concatenate` if they are short.
    """
    (starts, lengths), dtype = np.empty((2, len(items)), np.int64), items[0].dtype
    kinds = id(np.ndarray), id(dtype), dtype.itemsize
    return (starts, lengths) if _locate(id(items) + _FIRST_ITEM, *kinds, starts, lengths) else None
