"""Turn observations into codes, and lay the codes out group by group."""

from typing import Any

import numpy as np

from hmrnn_core.kernels.jit import Pointer, compiled, inline
from hmrnn_core.kernels.job import MISSING_CODE

LARGEST_SYMBOL = 2**31 - 2
SPARE_CODES = 128  # past the end, where the unused lanes of the last group read


@inline
def code_share(
    index: int,
    count: int,
    n_sequences: int,
    values: Pointer,
    starts: Pointer,
    offsets: Pointer,
    codes: Pointer,
    largest: Pointer,
) -> None:
    """Code one of `count` shares of the steps. A value that is no symbol, -1 or NaN gets -1.

    Sequence n goes from `values[starts[n]:]` to `codes[offsets[n]:]`. `largest[index]` gets the
    largest code, read without its sign.
    """
    n_steps, top = offsets[n_sequences], np.uint32(MISSING_CODE)
    at, end, n = n_steps * index // count, n_steps * (index + 1) // count, 0
    while at < end:
        while offsets[n + 1] <= at:
            n += 1
        gap = starts[n] - offsets[n]
        while offsets[n + 1] < end and starts[n + 1] - offsets[n + 1] == gap:
            n += 1  # sequences that follow each other are one loop
        stop = min(offsets[n + 1], end)
        for t in range(at, stop):
            value = values[gap + t]
            symbol = np.int32(value) if (value >= -1) & (value <= LARGEST_SYMBOL) else np.int32(-2)
            code = np.int32(symbol + 1 if symbol == value else -1)
            code = code if value == value else np.int32(MISSING_CODE)
            codes[t], top = code, max(top, np.uint32(code))
        at = stop
    for t in range(SPARE_CODES if index == 0 else 0):
        codes[n_steps + t] = MISSING_CODE
    largest[index] = top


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
