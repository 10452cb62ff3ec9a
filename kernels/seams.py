"""Guess what enters and leaves each chunk of a long sequence, and check the guesses afterwards.

Chunks are numbered in order; chunk c follows chunk c - 1 unless `opens[c]`. `links` is
`Job.links`, with the axes plane, chunk and state. docs/derivation.md says why it works.
"""

import math
from typing import Any

from hmrnn_core.kernels.jit import compiled, inline
from hmrnn_core.kernels.job import ENTRY, EXIT, REACHED, RETURNED


@inline
def _settle(source: Any, target: Any, floor: float) -> None:
    """Normalise `source` into `target`, with what is not 0 at or above `floor`."""
    total = 0.0
    for j in range(source.size):
        total += source[j]
    for j in range(source.size):
        target[j] = max(source[j] / total, floor) if source[j] > 0.0 else 0.0


@compiled
def guess(links: Any, opens: Any, probes: Any, floor: float, both_ways: bool) -> None:
    """Take each seam's entry and exit from the two probes that end and start there.

    Negligible entries are raised well above the floor, so that they bound the true ones.
    """
    probe = 0
    for c in range(opens.size):
        if not opens[c]:
            _settle(probes[REACHED, probe], links[ENTRY, c], floor**0.75)
            if both_ways:
                _settle(probes[RETURNED, probe + 1], links[EXIT, c - 1], floor**0.75)
            probe += 2


@inline
def _covers(given: Any, found: Any, weight: Any, tolerance: float) -> bool:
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


@compiled
def verify(links: Any, opens: Any, both_ways: bool, tolerance: float) -> bool:
    """Whether each guess agrees with what the neighbouring chunk found."""
    for c in range(opens.size):
        if opens[c]:
            continue
        entry, reached = links[ENTRY, c], links[REACHED, c - 1]
        leave, returned = links[EXIT, c - 1], links[RETURNED, c]
        if not _covers(entry, reached, leave, tolerance):
            return False
        if both_ways:
            agreed = _covers(leave, returned, entry, tolerance)
        else:  # nothing says which states matter, so they all must agree; `leave` is all ones
            agreed = _covers(reached, entry, leave, tolerance)
        if not agreed:
            return False
        for j in range(entry.size):
            if entry[j] > 0.0 and reached[j] == 0.0:  # a state that no path reaches stays at 0
                return False
    return True


@inline
def _share(rows: Any, i: int, j: int, logs: bool) -> float:
    return math.exp(rows[i, j]) if logs else rows[i, j]


@compiled
def estimate_memory(transition: Any, emission: Any, logs: bool) -> float:
    """Steps after which a probe has probably forgotten where it started, to `verify`'s tolerance.

    Two states are forgotten as they move to the same one, or as the data tells them apart, at
    about twice the squared distance between the roots of their emissions. Log-densities are
    assumed to tell them apart quickly. Of many states, only near neighbours are compared.
    """
    k, slowest = len(transition), 1 / 128
    for i in range(k if emission.shape[1] else 0):
        for other in range(i + 1, min(i + 2 + 400 // k, k)):
            rate = 0.0
            for j in range(k):
                if rate < slowest:
                    rate += (
                        min(_share(transition, i, j, logs), _share(transition, other, j, logs)) / 32
                    )
            for c in range(emission.shape[1]):
                if rate >= slowest:
                    break
                a, b = _share(emission, i, c, logs), _share(emission, other, c, logs)
                rate += 2.0 * (math.sqrt(a) - math.sqrt(b)) ** 2 / 72
            slowest = min(slowest, rate)
    return 1.0 / slowest
