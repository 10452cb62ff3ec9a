"""What an engine is given: a chain, and the emissions of the sequences.

Arrays are the engine's own kind (see `Engine.asarray`), and have been checked. Nobody may change
them while they are in use. They need not be normalised.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hmrnn_core.data.batch import Codes
from hmrnn_core.engine.cache import Memo

DeviceArray = Any  # a NumPy array on the CPU, and a tensor on a GPU


@dataclass(eq=False, slots=True)
class SharedChain:
    """One start and one transition matrix for all sequences and steps."""

    initial: DeviceArray  # (K,)
    transition: DeviceArray  # (K, K)
    logs: bool  # whether they are log-probabilities
    derived: Memo = field(default_factory=Memo)  # such as its tables


class IndexedChain(NamedTuple):
    """A start for each sequence, and a choice among transition matrices. Both are logs."""

    initial: DeviceArray  # (N, K)
    matrices: DeviceArray  # (G, K, K)
    # int64. By sequence if `steady`; else by step, for the transition that leaves it.
    index: DeviceArray
    steady: bool
    exclusive: bool  # whether no matrix is picked by two sequences, or by two steps


@dataclass(eq=False, slots=True)
class EmissionTable:
    """Each symbol's emissions."""

    matrix: DeviceArray  # (K, C)
    logs: bool
    lasting: bool = (
        False  # whether later calls will use it too, so that it pays to prepare it whole
    )
    derived: Memo = field(default_factory=Memo)


class Symbols(NamedTuple):
    table: EmissionTable
    codes: Codes


class Densities(NamedTuple):
    logs: DeviceArray  # (steps, K), where the steps are padded if the batch is


class Inputs(NamedTuple):
    chain: SharedChain | IndexedChain
    emission: Symbols | Densities
    dtype: str  # the precision that is asked for; also that of an indexed chain and of densities

    @property
    def n_states(self) -> int:
        return int(self.chain.initial.shape[-1])

    @property
    def has_logs(self) -> bool:
        """Whether any of it is in logs, among which a huge mask can pass for a zero."""
        chain, emission, _ = self
        if isinstance(chain, SharedChain) and isinstance(emission, Symbols):
            return chain.logs or emission.table.logs
        return True


class Tangent(NamedTuple):
    """A direction in the logs of an indexed chain and of densities, in their shapes."""

    initial: DeviceArray
    matrices: DeviceArray
    densities: DeviceArray


class Cotangent(NamedTuple):
    """A loss's derivatives by a filter's states, each (steps, K)."""

    predicted: DeviceArray
    filtered: DeviceArray
