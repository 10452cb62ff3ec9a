"""`packing.interleave` for the CPU, a square of steps and sequences at a time."""

from typing import Any

from numba import types

from hmrnn_core.kernels.cpu import calling, lanewise, memory
from hmrnn_core.kernels.cpu.transposes import rows_of
from hmrnn_core.kernels.jit import Namespace, compiled

_SIDE = 8
_rows, _cells = rows_of(_SIDE), Namespace(**memory.contiguous(_SIDE))
_square = memory.stack_allocator(types.int32, _SIDE**2)


@compiled
def interleave(slots: int, groups: Any, starts: Any, lengths: Any, flat: Any, out: Any) -> None:
    """Fill `out` with each group's codes. Past a segment's end they are 0, the missing one."""
    by_slot, sizes, codes, packed = calling.as_pointers((starts, lengths, flat, out))
    square = _square()
    for g in range(len(groups)):
        members, target, longest = groups[g, 0], groups[g, 1], groups[g, 2]
        for first in range(0, members, _SIDE):
            used = _cells.lane() < members - first
            start = _cells.load_where(memory.advance(by_slot, g * slots + first), used, 0)
            length = _cells.load_where(memory.advance(sizes, g * slots + first), used, 0)
            for t in range(0, longest, _SIDE):
                _rows.gather(codes, lanewise.where(length > t, start + t, 0), 0, square)
                for step in range(min(_SIDE, longest - t)):
                    code = lanewise.where(length > t + step, _cells.load(square, step), 0)
                    at = target + (t + step) * members + first
                    _cells.store_where(memory.advance(packed, at), used, code)
