"""What a sweep is run on."""

from typing import Annotated, NamedTuple

from hmrnn_core.kernels.config import KernelConfig
from hmrnn_core.kernels.jit import Pointer
from hmrnn_core.kernels.signatures import (
    NULL,
    BuildPointer,
    FloatPointer,
    Int32Pointer,
    IntPointer,
    Memory,
)

IO_DTYPE = "io"  # stands for `KernelConfig.io_dtype`
IoPointer = Annotated[Pointer, Memory(IO_DTYPE)]

# The planes of `KernelArgs.boundaries`. Each holds one vector of states for every chunk.
ENTRY = 0  # given: the filtered state before the first step, summing to 1
EXIT = 1  # given: the backward vector at the last step
REACHED = 2  # found: the filtered state at the last step
RETURNED = 3  # found: the backward vector before the first step


class KernelArgs(NamedTuple):
    """The arguments of a sweep. A *segment* is a sequence or a chunk of one.

    A group has `Shape.slots` *slots*, each for one segment. Arrays are C-contiguous, and those
    that a call does not need are left out.
    """

    # Settings, which a specialised build takes as constants: see `KernelConfig.constants`.
    call: int = 0
    source: int = 0
    indexed: int = 0
    steady: int = 0
    exclusive: int = 0
    chunked: int = 0
    float32_io: int = 0
    tile_rows: int = 0
    block_rows: int = 0
    block_vectors: int = 0
    pair_rows: int = 0
    pair_depth: int = 0
    pitch: int = 0  # vectors from a row of a tile to the next
    n_vectors: int = 0  # in a row
    n_states: int = 0

    # Sizes.
    n_codes: int = 0
    n_segments: int = 0
    n_transition_rows: int = 0  # in a task's totals
    window: int = 0  # steps of history kept at once; earlier ones are recomputed from checkpoints
    scratch_size: int = 0  # elements for each task
    square_at: int = 0  # where the regions of a task's scratch start, in vectors
    symbols_at: int = 0
    far_at: int = 0
    totals_size: int = 0  # elements for each task

    # The schedule.
    tasks: IntPointer = NULL  # task i sweeps the groups from tasks[i] to tasks[i + 1]
    groups: IntPointer = NULL  # see `Group`
    lengths: Int32Pointer = NULL  # by slot; 0 for an unused one
    opens: Int32Pointer = NULL  # by slot: 1 where the segment starts its sequence
    segments: IntPointer = NULL  # by slot: the segment's number
    sequences: IntPointer = NULL  # by slot: its sequence's number
    origins: IntPointer = NULL  # by slot: the step of the caller's arrays at which it starts
    pair_origins: IntPointer = NULL  # the same in `states`, for the call "pairs"

    # A shared chain, or an indexed one.
    chain_table: BuildPointer = NULL  # see tables/places.py
    initial: IoPointer = NULL  # (N, K) logs
    matrices: IoPointer = NULL  # (G, K, K) logs
    # By sequence if steady; else by step, for the transition that leaves it.
    matrix_index: IntPointer = NULL

    # Symbols, or densities.
    emission_table: BuildPointer = NULL
    codes: Int32Pointer = NULL  # see `Group`
    densities: IoPointer = NULL  # (steps, K) logs

    # For derivatives. A tangent is shaped as what it is the tangent of.
    initial_tangent: IoPointer = NULL
    matrices_tangent: IoPointer = NULL
    densities_tangent: IoPointer = NULL
    predicted_cotangent: IoPointer = NULL  # a loss's derivatives by the normalised states
    filtered_cotangent: IoPointer = NULL

    # Results.
    scores: FloatPointer = NULL  # by segment; NaN where the sweep cannot vouch for its answers
    states: IoPointer = NULL  # the call's; for a gradient, that by `densities`, not weighted
    predicted: IoPointer = NULL
    path: IntPointer = NULL
    initial_counts: IoPointer = NULL  # (N, K) for an indexed chain, not weighted
    matrix_counts: IoPointer = NULL  # (G, K, K) for an exclusive one, not weighted
    # Each task's weighted counts, in rows of states: initial, transitions, then one for each code.
    totals: FloatPointer = NULL

    # This launch.
    writes_predicted: int = 0
    weighted: int = 0
    weights: FloatPointer = NULL  # by segment
    boundaries: FloatPointer = NULL  # (4, n_segments, K)
    retry: int = 0  # 1 if `scores` holds a first sweep's: scaled skips the NaNs, extended the rest
    scratch: BuildPointer = NULL


def settings_of(config: KernelConfig) -> KernelArgs:
    """Arguments that have only what `config` fixes."""
    return KernelArgs._make((KernelArgs._field_defaults | config.constants()).values())


class Group(NamedTuple):
    """A group's first slot, followed by its row of `KernelArgs.groups`."""

    first: int
    members: int
    codes: int  # member m's code at step t is at `codes + t * members + m`
    longest: int
    shortest: int
