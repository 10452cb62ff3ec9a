"""What a model's calls return.

A per-step result is indexed `[sequence][step]`: a list of arrays if the observations were a list
of sequences, and otherwise one array, padded past each length with 0 (paths with -1).

`Filtered` and `BestPath` also hold the tensors of the torch interface, so their fields are untyped.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
PerStep = Any  # an array or a list of them. A union would make every caller prove which it has


class Counts(NamedTuple):
    """Expected counts, summed over the sequences with their weights.

    Each is also the gradient of the total log-likelihood by the log of its parameter.
    """

    log_likelihood: Array  # (N,), not weighted
    initial: Array  # (K,)
    transition: Array  # (K, K)
    emission: Array  # (K, C)


class Filtered(NamedTuple):
    """Each step's state given the observations before it, and given those up to it."""

    log_likelihood: Any  # (N,)
    predicted: Any  # (N, T, K): the paper's h1, normalised
    filtered: Any  # (N, T, K): the paper's h3, normalised


class Forecast(NamedTuple):
    """The steps that follow each sequence's last, given all of its observations."""

    states: Array  # (N, n_steps, K)
    symbols: Array  # (N, n_steps, C)


class BestPath(NamedTuple):
    """The most probable states, and their log-probability jointly with the observations."""

    path: Any  # (N, T)
    log_probability: Any  # (N,)


class Sample(NamedTuple):
    """Sequences drawn from a model."""

    observations: PerStep  # (N, T)
    states: PerStep  # (N, T)


def read_only_copy(array: Array) -> Array:
    """What to hand out of an array that must not change: torch writes even to a read-only view."""
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def cut(flat: Array, lengths: Array, width: int | None) -> PerStep:
    """A padded array or a list, from results that are already padded to `width`, or end to end."""
    if width is not None:
        return flat.reshape(lengths.size, width, *flat.shape[1:])
    stops = lengths.cumsum().tolist()
    return [flat[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
