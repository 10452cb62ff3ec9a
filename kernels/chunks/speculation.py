"""Guess what enters and leaves each chunk of a long sequence, and check the guesses afterwards.

Chunks are numbered in order; chunk c follows chunk c - 1 unless `opens[c]`. `boundaries` is
`KernelArgs.boundaries`, with the axes plane, chunk and state. docs/derivation.md says why it works.
"""

import math

from hmrnn_core.kernels.arguments import ENTRY, EXIT, REACHED, RETURNED
from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.signatures import FlagVector, FloatCube, FloatMatrix, FloatVector

SHORTEST_MEMORY = 128  # steps


@inline
def _normalise(source: FloatVector, target: FloatVector, floor: float) -> None:
    """With what is not 0 at or above `floor`."""
    total = 0.0
    for j in range(source.size):
        total += source[j]
    for j in range(source.size):
        target[j] = max(source[j] / total, floor) if source[j] > 0.0 else 0.0


@Kernel
def speculate(
    boundaries: FloatCube, opens: FlagVector, burn_ins: FloatCube, floor: float, both_ways: bool
) -> None:
    """Take each boundary's entry and exit from the two burn-ins that end and start there.

    Negligible entries are raised well above the floor, so that they bound the true ones.
    """
    before = 0
    for c in range(opens.size):
        if not opens[c]:
            _normalise(burn_ins[REACHED, before], boundaries[ENTRY, c], floor**0.75)
            if both_ways:
                _normalise(burn_ins[RETURNED, before + 1], boundaries[EXIT, c - 1], floor**0.75)
            before += 2


@inline
def _covers(given: FloatVector, found: FloatVector, weight: FloatVector, tolerance: float) -> bool:
    """Whether no state of `given` falls short of `found`, once both are scaled to weigh the same.

    Then what `given` has too much of carries next to no weight either.
    """
    mass_given = mass_found = 0.0
    for j in range(given.size):
        mass_given += given[j] * weight[j]
        mass_found += found[j] * weight[j]
    ratio = mass_given / mass_found
    for j in range(given.size):
        if not ratio * found[j] <= given[j] * (1.0 + tolerance):
            return False
    return ratio > 0.0


@Kernel
def verify(boundaries: FloatCube, opens: FlagVector, both_ways: bool, tolerance: float) -> bool:
    """Whether each guess agrees with what the neighbouring chunk found."""
    for c in range(opens.size):
        if opens[c]:
            continue
        entry = boundaries[ENTRY, c]
        reached = boundaries[REACHED, c - 1]
        leave = boundaries[EXIT, c - 1]
        if not _covers(entry, reached, leave, tolerance):
            return False
        if both_ways:
            agreed = _covers(leave, boundaries[RETURNED, c], entry, tolerance)
        else:  # nothing says which states matter, so they all must agree; `leave` is all ones
            agreed = _covers(reached, entry, leave, tolerance)
        if not agreed:
            return False
        for j in range(entry.size):
            if entry[j] > 0.0 and reached[j] == 0.0:  # a state that no path reaches stays at 0
                return False
    return True


@inline
def _probability(rows: FloatMatrix, i: int, j: int, logs: bool) -> float:
    return math.exp(rows[i, j]) if logs else rows[i, j]


@Kernel
def estimate_memory(
    transition: FloatMatrix, transition_logs: bool, emission: FloatMatrix, emission_logs: bool
) -> float:
    """Steps after which a burn-in has probably forgotten its start, to `verify`'s tolerance.

    Two states are forgotten as they move to the same one, or as the data tells them apart, at
    about twice the squared distance between the roots of their emissions. Of many states, only
    near neighbours are compared.
    """
    k = len(transition)
    slowest = 1 / SHORTEST_MEMORY
    for i in range(k):
        for other in range(i + 1, min(i + 2 + 400 // k, k)):
            rate = 0.0
            for j in range(k):
                if rate < slowest:
                    a = _probability(transition, i, j, transition_logs)
                    b = _probability(transition, other, j, transition_logs)
                    rate += min(a, b) / 32
            for c in range(emission.shape[1]):
                if rate >= slowest:
                    break
                a = _probability(emission, i, c, emission_logs)
                b = _probability(emission, other, c, emission_logs)
                rate += 2.0 * (math.sqrt(a) - math.sqrt(b)) ** 2 / 72
            slowest = min(slowest, rate)
    return 1.0 / slowest
