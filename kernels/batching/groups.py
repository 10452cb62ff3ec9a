"""Cut segments into groups of like length, and lay their codes out group by group."""

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.config import MISSING_CODE
from hmrnn_core.kernels.cpu.tasks import TaskKernel
from hmrnn_core.kernels.signatures import Int32Pointer, IntMatrix, IntPointer, IntVector

# The columns of `KernelArgs.groups`.
MEMBERS, CODES, LONGEST, SHORTEST = range(4)
# Each group that ends early is twice as long as the next, so there are no more of them than this.
MOST_PARTIAL_GROUPS = 64


@Kernel
def form_groups(
    lengths: IntVector, order: IntVector, fill: int, slack: int, groups: IntMatrix
) -> int:
    """Fill `groups` with up to `fill` segments each, and return how many there are.

    The `lengths` fall in `order`. A segment does not join a group that is twice as long as it and
    `slack` steps longer.
    """
    n_groups = first = n_codes = 0
    while first < order.size:
        longest = shortest = lengths[order[first]]
        members = 0
        while members < fill and first + members < order.size:
            length = lengths[order[first + members]]
            if longest - length > max(length, slack):
                break
            shortest = length
            members += 1
        groups[n_groups, MEMBERS] = members
        groups[n_groups, CODES] = n_codes
        groups[n_groups, LONGEST] = longest
        groups[n_groups, SHORTEST] = shortest
        n_groups += 1
        first += members
        n_codes += members * longest
    return n_groups


@Kernel
def fill_slots(
    groups: IntMatrix,
    order: IntVector,
    segment_lengths: IntVector,
    n_slots: int,
    occupants: IntPointer,
    lengths: Int32Pointer,
) -> None:
    """Give each slot its segment and length. An unused one has its group's first, and length 0."""
    first = 0
    for g in range(len(groups)):
        for member in range(n_slots):
            used = member < groups[g, MEMBERS]
            segment = order[first + member * used]
            occupants[g * n_slots + member] = segment
            lengths[g * n_slots + member] = segment_lengths[segment] * used
        first += groups[g, MEMBERS]


@TaskKernel
def interleave(
    task: int,
    team: int,
    n_slots: int,
    groups: IntPointer,
    starts: IntPointer,
    lengths: Int32Pointer,
    codes: Int32Pointer,
    packed: Int32Pointer,
) -> None:
    """Pack the codes of group `task // team`: every `team`th step. `starts` is by slot."""
    g = task // team
    members = groups[4 * g + MEMBERS]
    target = groups[4 * g + CODES]
    longest = groups[4 * g + LONGEST]
    first = task - g * team
    for member in range(members):
        start = starts[g * n_slots + member]
        length = lengths[g * n_slots + member]
        t = first
        while t < length:  # `range` would divide by `team`
            packed[target + t * members + member] = codes[start + t]
            t += team
        while t < longest:
            packed[target + t * members + member] = MISSING_CODE
            t += team
