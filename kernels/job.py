"""What a sweep is compiled for (`Spec`) and what it is run on (`Job`)."""

from typing import Any, Literal, NamedTuple

from numba import types

from hmrnn_core.kernels.jit import Pointer

Arithmetic = Literal["scaled", "extended", "max_plus"]
Source = Literal["symbols", "few_symbols", "tallied_symbols", "density"]
# What the transitions vary with. A chain that is not shared also has an initial distribution for
# each sequence, takes log-densities, and is never cut into chunks.
Chain = Literal["shared", "by_sequence", "by_step", "by_both"]

# Each call yields a log-likelihood per sequence, and:
Call = Literal[
    "score",  # nothing more; certified if no state comes near the floor
    "certify",  # nothing more; certified by a backward sweep
    "transfer",  # nothing more; an uncertified upper bound without shifts, for joining chunks
    "filter",  # predicted and filtered states; certified as "score" is
    "track",  # the same for any chain, carrying a bound on the error
    "last",  # the logs of the last filtered state, by segment; bounded as "track" is
    "logs",  # the logs of every filtered state; only in the extended arithmetic
    "counts",  # expected counts, which are the gradient
    "filter_gradient",  # the gradient of a loss on what "track" yields; chain not shared
    "smooth",  # smoothed states
    "pairs",  # smoothed pairs of states
    "viterbi",  # the best path, whose log-probability replaces the log-likelihood
]
COUNTING = ("counts", "filter_gradient")
FORWARD_ONLY = ("score", "transfer", "filter", "track", "last", "logs")

MISSING_CODE = 0  # symbol s has code s + 1


def count_parts(arithmetic: str) -> int:
    """Values that make up one number."""
    return 2 if arithmetic == "extended" else 1


class Shape(NamedTuple):
    """How sequences and states are spread over the lanes.

    A *group* of sequences is swept together. Its values for one step form a *tile*: rows of
    cells. In the lanes layout a tile is one row with a cell for each state. In the rows layout
    it has a row for each sequence, and a cell holds `width` consecutive states. The models
    layout is as the lanes layout, with one sequence in a group and a model in each lane.
    """

    layout: Literal["lanes", "rows", "models"]
    width: int  # lanes in a cell
    rows: int  # most rows in a tile
    cells: int  # cells in a row, or 0 when that is known only at run time
    block_rows: int = 1  # the rows and cells of a matrix product that are held in registers
    block_cells: int = 1
    pair_rows: int = 1  # the rows so held when transitions are counted; it divides `width`

    @property
    def span(self) -> int:
        """States in a cell."""
        return self.width if self.layout == "rows" else 1

    @property
    def slots(self) -> int:
        """Most sequences in a group."""
        return self.width if self.layout == "lanes" else self.rows

    @property
    def n_models(self) -> int:
        """Models that are swept at once."""
        return self.width if self.layout == "models" else 1

    def count_cells(self, n_states: int) -> int:
        """Cells in a row for `n_states`, padding included."""
        return self.cells or -(-n_states // (self.span * self.block_cells)) * self.block_cells


class Spec(NamedTuple):
    """Everything that a sweep knows when it is compiled."""

    call: Call
    source: Source
    arithmetic: Arithmetic
    shape: Shape
    dtype: str  # of the arithmetic
    io_dtype: str  # of log-densities and per-step results
    linked: bool = False  # whether the segments may be chunks of longer sequences
    chain: Chain = "shared"
    tangent: bool = False  # whether each result is replaced by its derivative; chain not shared

    @property
    def parts(self) -> int:
        """Values that make up one number."""
        return count_parts(self.arithmetic) * (1 + self.tangent)

    @property
    def remembers(self) -> bool:
        """Whether the sweep comes back over its steps."""
        return self.call not in FORWARD_ONLY

    @property
    def counts(self) -> bool:
        """Whether the sweep finds a gradient."""
        return self.call in COUNTING

    @property
    def keeps_clear(self) -> bool:
        """Whether it vouches for its answers only if no state comes near the floor."""
        return self.call in ("score", "filter") and self.arithmetic == "scaled"


class Group(NamedTuple):
    """A group's first slot, followed by its row of `Job.groups`."""

    first: int
    members: int
    codes: int  # member m's code at step t is at `codes + t * members + m`
    longest: int
    shortest: int


# The planes of `Job.links`. Each holds one vector of states for every segment.
ENTRY = 0  # given: the filtered state before the first step, summing to 1
EXIT = 1  # given: the backward message at the last step
REACHED = 2  # found: the filtered state at the last step
RETURNED = 3  # found: the backward message before the first step


class Job(NamedTuple):
    """The arguments of a sweep. A *segment* is a sequence or a chunk of one."""

    # Fixed by the schedule.
    n_states: int
    n_cells: int
    n_codes: int
    n_segments: int
    window: int  # steps of history kept at once; earlier windows are recomputed from checkpoints
    scratch_size: int  # elements for each task
    partial_size: int
    tasks: Pointer  # task i sweeps groups tasks[i] to tasks[i + 1]
    groups: Pointer  # see `Group`
    lengths: Pointer  # by slot; 0 for an unused slot
    segments: Pointer  # by slot: the segment's index
    opens: Pointer  # by slot: 1 where the segment starts its sequence
    origins: Pointer  # by slot: the step of the caller's arrays at which it starts
    # Given by the caller, where the spec needs them: see `Arrays`.
    density: Pointer
    results: Pointer
    predictions: Pointer
    initial: Pointer
    moves: Pointer
    initial_counts: Pointer
    move_counts: Pointer
    initial_tangent: Pointer
    moves_tangent: Pointer
    density_tangent: Pointer
    by_predicted: Pointer
    by_filtered: Pointer
    moves_stride: int
    filtered_only: int
    # Given by the launcher.
    links: Pointer
    again: int  # 1 if `scores` holds a first sweep's: scaled skips the NaNs, extended the rest
    weighted: int
    weights: Pointer  # by segment
    codes: Pointer
    tables: Pointer  # see tables.py
    scores: Pointer  # by segment; NaN where the sweep cannot vouch for its answers
    partial: Pointer  # each task's counts, in rows of states: initial, transitions, emissions
    scratch: Pointer


class Arrays(NamedTuple):
    """The arrays of a call that belong to single sequences or steps. All are C-contiguous."""

    density: Any = None  # (steps, K) logs
    results: Any = None  # the call's; for a gradient, that by `density`, not weighted
    predictions: Any = None
    # For a varying chain.
    initial: Any = None  # (N, K) logs
    moves: Any = None  # (N or 1, T - 1 or 1, K, K) logs
    initial_counts: Any = None  # (N, K), not weighted
    move_counts: Any = None  # (N, T - 1 or 1, K, K), not weighted
    initial_tangent: Any = None  # each shaped as what it is the tangent of
    moves_tangent: Any = None
    density_tangent: Any = None
    by_predicted: Any = None  # a loss's derivatives by the normalised states
    by_filtered: Any = None
    moves_stride: int = 0  # elements of `moves` from a sequence to the next
    filtered_only: int = 0  # 1 if a filter is to leave `predictions` alone

    @staticmethod
    def filling(results: Any, predicted: bool = False) -> "Arrays":
        """For one array of results. A filter's `predicted` states would overwrite the filtered."""
        return Arrays(None, results, results if predicted else None, filtered_only=1 - predicted)


N_ARRAYS = Arrays._fields.index("moves_stride")  # the other fields are integers


def job_type(spec: Spec) -> types.NamedTuple:
    """Numba's type for a job: the pointers below, and int64."""
    elements = {
        **dict.fromkeys(Arrays._fields[:N_ARRAYS], spec.io_dtype),
        **dict.fromkeys(("tasks", "groups", "segments", "origins"), "int64"),
        **dict.fromkeys(("lengths", "opens", "codes"), "int32"),
        **dict.fromkeys(("links", "weights", "scores", "partial"), "float64"),
        **dict.fromkeys(("tables", "scratch"), spec.dtype),
        "results": "int64" if spec.call == "viterbi" else spec.io_dtype,
    }
    pointers = {name: types.CPointer(getattr(types, dtype)) for name, dtype in elements.items()}
    return types.NamedTuple([pointers.get(name, types.int64) for name in Job._fields], Job)
