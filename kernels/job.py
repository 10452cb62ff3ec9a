"""What a sweep is compiled for (`Spec`) and what it is run on (`Job`)."""

from typing import Literal, NamedTuple

from hmrnn_core.kernels.jit import Pointer

Arithmetic = Literal["scaled", "extended", "max_plus"]
Source = Literal["symbols", "few_symbols", "density"]

# Each call yields a log-likelihood per sequence, and:
Call = Literal[
    "score",  # nothing more; certified by the parameters, so only for chains that mix
    "certify",  # nothing more; certified by a backward sweep
    "transfer",  # nothing more; an uncertified upper bound, for joining chunks
    "filter",  # predicted and filtered states; only for chains that mix
    "track",  # the same for any chain, carrying a bound on the error
    "counts",  # expected counts, which are the gradient
    "smooth",  # smoothed states
    "pairs",  # smoothed pairs of states
    "viterbi",  # the best path, whose log-probability replaces the log-likelihood
]
FORWARD_ONLY = ("score", "transfer", "filter", "track")

MISSING_CODE = 0  # symbol s has code s + 1


def count_parts(arithmetic: str) -> int:
    """Values that make up one number."""
    return 2 if arithmetic == "extended" else 1


class Shape(NamedTuple):
    """How sequences and states are spread over the lanes.

    A *group* of sequences is swept together. Its values for one step form a *tile*: rows of
    cells. In the lanes layout a tile is one row with a cell for each state. In the rows layout
    it has a row for each sequence, and a cell holds `width` consecutive states.
    """

    layout: Literal["lanes", "rows"]
    width: int  # lanes in a cell
    rows: int  # most rows in a tile
    cells: int  # cells in a row, or 0 when that is known only at run time
    block_rows: int = 1  # the rows and cells of a matrix product that are held in registers
    block_cells: int = 1
    pair_rows: int = 1  # the rows so held when transitions are counted; it divides `width`

    @property
    def span(self) -> int:
        """States in a cell."""
        return 1 if self.layout == "lanes" else self.width

    @property
    def slots(self) -> int:
        """Most sequences in a group."""
        return self.width if self.layout == "lanes" else self.rows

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
    linked: bool  # whether the segments may be chunks of longer sequences

    @property
    def parts(self) -> int:
        """Values that make up one number."""
        return count_parts(self.arithmetic)

    @property
    def remembers(self) -> bool:
        """Whether the sweep comes back over its steps."""
        return self.call not in FORWARD_ONLY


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
    tasks: Pointer  # int64: task i sweeps groups tasks[i] to tasks[i + 1]
    groups: Pointer  # int64: see `Group`
    lengths: Pointer  # int32 by slot; 0 for an unused slot
    segments: Pointer  # int64 by slot: the segment's index
    opens: Pointer  # int32 by slot: 1 where the segment starts its sequence
    codes: Pointer  # int32
    # Given by the caller.
    origins: Pointer  # int64 by slot: the step of `density` and the results where it starts
    density: Pointer
    results: Pointer
    predictions: Pointer
    links: Pointer  # float64
    # Given by the launcher.
    weighted: int
    weights: Pointer  # float64 by segment, at most 1 in size
    tables: Pointer  # see tables.py
    scores: Pointer  # float64 by segment; NaN where the sweep cannot vouch for its answers
    partial: Pointer  # float64: each task's initial, transition and emission counts
    scratch: Pointer
