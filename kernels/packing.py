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
    first = 0
    for n in range(starts.size):  # sequences that follow each other are one loop
        if n + 1 < starts.size and starts[n + 1] - starts[n] == offsets[n + 1] - offsets[n]:
            continue
        start, offset = np.uint64(starts[first]), np.uint64(offsets[first])
        count, first = np.uint64(offsets[n + 1] - offsets[first]), n + 1
        for t in range(count):
            value = np.float64(values[start + t])
            valid = (value >= -1) & (value <= LARGEST_SYMBOL) & (value == np.floor(value))
            code = np.int32((value if valid else -2.0) + 1.0)
            codes[offset + t] = code if value == value else np.int32(MISSING_CODE)
    least = largest = np.int32(MISSING_CODE)
    for i in range(codes.size):
        least, largest = min(least, codes[i]), max(largest, codes[i])
    return codes, int(largest), bool(least >= 0)


@compiled
def renumber(codes: Any, n_symbols: int) -> tuple[Any, Any]:
    """`codes` with the symbols numbered as they first appear, and each number's old symbol."""
    numbers, renumbered = np.zeros(n_symbols + 1, np.int32), np.empty(codes.size, np.int32)
    used, count = np.empty(min(codes.size, n_symbols), np.int64), 0
    for i in range(codes.size):
        if codes[i] != MISSING_CODE and numbers[codes[i]] == MISSING_CODE:
            used[count], numbers[codes[i]] = codes[i] - 1, count + 1
            count += 1
        renumbered[i] = numbers[codes[i]]
    return renumbered, used[:count]


@compiled
def form_groups(
    ids: Any, sequences: Any, firsts: Any, lengths: Any, order: Any, offsets: Any, rule: Any
) -> tuple[Any, Any, Any, Any]:
    """Cut segments, whose lengths fall in `order`, into groups of up to `fill` in `slots` places.

    A segment does not join a group that is twice as long and `slack` steps longer. Returns the
    groups (see `job.Group`), and by slot: the length, 0 if it is unused; whether it opens its
    sequence; and rows of its id, sequence, first step and place in the codes.
    """
    fill, slots, slack = rule
    groups = np.empty((order.size // fill + 64, 4), np.int64)
    n_groups = first = size = 0
    while first < order.size:
        longest = shortest = lengths[order[first]]
        members = 0
        while members < fill and first + members < order.size:
            length = lengths[order[first + members]]
            if longest - length > max(length, slack):
                break
            shortest = length
            members += 1
        groups[n_groups, 0], groups[n_groups, 1] = members, size
        groups[n_groups, 2], groups[n_groups, 3] = longest, shortest
        n_groups, first, size = n_groups + 1, first + members, size + members * longest
    small, wide = (
        np.empty((2, n_groups * slots), np.int32),
        np.empty((4, n_groups * slots), np.int64),
    )
    first = 0
    for g in range(n_groups):
        for member in range(slots):
            slot, used = g * slots + member, member < groups[g, 0]
            s = order[first + member * used]
            small[0, slot], small[1, slot] = lengths[s] * used, firsts[s] == 0
            wide[0, slot], wide[1, slot], wide[2, slot] = ids[s], sequences[s], firsts[s]
            wide[3, slot] = offsets[sequences[s]] + firsts[s]
        first += groups[g, 0]
    return groups[:n_groups], small[0], small[1], wide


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
    """Pack the codes of group `index // team`: every `team`th step. `starts` is by slot.

    This is for a GPU.
    """
    g = index // team
    members, target = groups[4 * g], groups[4 * g + 1]
    for t in range(index - g * team, groups[4 * g + 2], team):
        for member in range(members):
            slot = g * slots + member
            code = codes[starts[slot] + t] if t < lengths[slot] else MISSING_CODE
            packed[target + t * members + member] = code
