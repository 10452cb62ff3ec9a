"""Turn observations into codes, and lay the codes out group by group."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Pointer, compiled, compiled_by_types, inline
from hmrnn_core.kernels.job import MISSING_CODE

LARGEST_SYMBOL = 2**31 - 2
SPARE_CODES = 128  # past the end, where the unused lanes of the last group read


@compiled_by_types
def code_symbols(values: Any, starts: Any, offsets: Any) -> tuple[Any, int, bool]:
    """Sequence n's symbols, from `values[starts[n]:]`, as codes from `offsets[n]` on.

    Also returns the largest code, and whether every value was a symbol, -1 or NaN.
    A value that was none of these gets the code -1.
    """
    codes = np.empty(offsets[-1] + SPARE_CODES, np.int32)
    codes[offsets[-1] :].fill(MISSING_CODE)
    for n in range(starts.size):
        start, offset = np.uint64(starts[n]), np.uint64(offsets[n])
        for t in range(np.uint64(offsets[n + 1] - offsets[n])):
            value = np.float64(values[start + t])
            valid = (value >= -1) & (value <= LARGEST_SYMBOL) & (value == np.floor(value))
            code = np.int32((value if valid else -2.0) + 1.0)
            codes[offset + t] = code if value == value else np.int32(MISSING_CODE)
    least = largest = np.int32(MISSING_CODE)
    for i in range(codes.size):
        least, largest = min(least, codes[i]), max(largest, codes[i])
    return codes, int(largest), bool(least >= 0)


@compiled
def form_groups(lengths: Any, order: Any, fill: int, slots: int, slack: int) -> tuple[Any, Any]:
    """Cut `order`, in which the lengths fall, into groups of up to `fill` segments.

    A segment does not join a group that is twice as long and `slack` steps longer. Returns the
    groups (see `job.Group`) and each slot's place in `lengths`, -1 for an unused slot.
    """
    groups = np.empty((order.size // fill + 64, 4), np.int64)
    places = np.full(groups.shape[0] * slots, -1)
    n_groups = first = size = 0
    while first < order.size:
        longest = shortest = lengths[order[first]]
        members = 0
        while members < fill and first + members < order.size:
            length = lengths[order[first + members]]
            if longest - length > max(length, slack):
                break
            places[n_groups * slots + members] = order[first + members]
            shortest = length
            members += 1
        groups[n_groups, 0], groups[n_groups, 1] = members, size
        groups[n_groups, 2], groups[n_groups, 3] = longest, shortest
        n_groups, first, size = n_groups + 1, first + members, size + members * longest
    return groups[:n_groups], places[: n_groups * slots]


@inline
def interleave(
    index: int,
    team: int,
    slots: int,
    groups: Pointer,
    starts: Pointer,
    lengths: Pointer,
    codes: Pointer,
    packed: Pointer,
) -> None:
    """Pack the codes of group `index // team`: every `team`th step. `starts` is by slot."""
    g = index // team
    members, target = groups[4 * g], groups[4 * g + 1]
    for t in range(index - g * team, groups[4 * g + 2], team):
        for member in range(members):
            slot = g * slots + member
            code = codes[starts[slot] + t] if t < lengths[slot] else MISSING_CODE
            packed[target + t * members + member] = code
