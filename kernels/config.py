"""Which sweep is meant: what it computes, from what, in which numbers and in which shape."""

from typing import Literal, NamedTuple, get_args

SemiringName = Literal["scaled", "extended", "max_plus"]
LayoutName = Literal["across_sequences", "across_states", "across_models"]
Source = Literal["symbols", "few_symbols", "buffered_symbols", "densities"]

# Each call yields a log-likelihood for each sequence, and:
Call = Literal[
    "score",  # nothing more; certified if no state comes near the floor
    "certify",  # nothing more; certified by a backward sweep
    "transfer",  # nothing more; an uncertified upper bound without shifts, for joining chunks
    "filter",  # predicted and filtered states; certified as "score" is
    "track",  # the same for any chain, carrying a bound on the error
    "last",  # the logs of each sequence's last filtered state; bounded as "track" is
    "logs",  # the logs of every filtered state; only in the extended semiring
    "counts",  # expected counts, which are the gradient
    "filter_vjp",  # the gradient of a loss on what "track" yields; the chain must be indexed
    "smooth",  # smoothed states
    "pairs",  # smoothed pairs of states
    "viterbi",  # the best path, whose log-probability replaces the log-likelihood
]
COUNTING: tuple[Call, ...] = ("counts", "filter_vjp")
BOTH_WAYS: tuple[Call, ...] = (*COUNTING, "certify", "smooth", "pairs", "viterbi")

CALL_BITS = {call: 1 << place for place, call in enumerate(get_args(Call))}
SOURCE_NUMBERS = {source: place for place, source in enumerate(get_args(Source))}

MISSING_CODE = 0  # symbol s has the code s + 1


class ChainKind(NamedTuple):
    """How the transitions are given. All false is one matrix that everything shares."""

    indexed: bool = False  # an index picks among matrices, and each sequence has its own start
    steady: bool = False  # the index is by sequence, not by step
    exclusive: bool = False  # no matrix is picked twice, so its counts need no summing


class Shape(NamedTuple):
    """How sequences and states are spread over the lanes.

    A *group* of sequences is swept together. Its values for one step form a *tile*: rows of
    vectors. Across sequences, a tile is one row with a vector for each state. Across states, it
    has a row for each sequence, and a vector holds `width` consecutive states. Across models it is
    as across sequences, with one sequence in a group and a model in each lane.
    """

    layout: LayoutName
    width: int  # lanes in a vector
    rows: int  # the most rows in a tile
    vectors: int  # vectors in a row, or 0 if the build serves any number
    block_rows: int = 1  # the rows and vectors of a matrix product that are held in registers
    block_vectors: int = 1
    pair_rows: int = 1  # the same when transitions are counted; across states it divides `width`

    @property
    def span(self) -> int:
        """States in a vector."""
        return self.width if self.layout == "across_states" else 1

    @property
    def slots(self) -> int:
        """The most sequences in a group."""
        return self.width if self.layout == "across_sequences" else self.rows

    @property
    def n_models(self) -> int:
        """Models that are swept at once."""
        return self.width if self.layout == "across_models" else 1

    @property
    def pair_depth(self) -> int:
        """Steps whose transition counts are added at once, as one matrix product."""
        if self.layout == "across_states":
            return max(1, 128 // self.rows)
        return 16 if self.block_vectors > 1 else 1

    def count_vectors(self, n_states: int) -> int:
        """Vectors in a row for `n_states`, padding included."""
        n_blocks = -(-n_states // (self.span * self.block_vectors))
        return self.vectors or n_blocks * self.block_vectors


def count_parts(semiring: SemiringName, tangent: bool = False) -> int:
    """Values that make up one number."""
    return (2 if semiring == "extended" else 1) * (2 if tangent else 1)


class Variant(NamedTuple):
    """What decides the types in a sweep, so that Numba must know it."""

    layout: LayoutName
    width: int
    semiring: SemiringName
    dtype: str
    tangent: bool

    @property
    def span(self) -> int:
        """States in a vector."""
        return self.width if self.layout == "across_states" else 1

    @property
    def parts(self) -> int:
        return count_parts(self.semiring, self.tangent)


class KernelConfig(NamedTuple):
    """Everything that a specialised build of the sweep takes as constant."""

    call: Call
    source: Source
    semiring: SemiringName
    shape: Shape
    dtype: str  # of the arithmetic
    io_dtype: str  # of the caller's logs and per-step results
    chunked: bool = False  # whether the segments may be chunks of longer sequences
    chain: ChainKind = ChainKind()
    tangent: bool = False  # whether each result is replaced by its derivative along a direction

    @property
    def variant(self) -> Variant:
        return Variant(self.shape.layout, self.shape.width, self.semiring, self.dtype, self.tangent)

    @property
    def counts(self) -> bool:
        return self.call in COUNTING

    @property
    def stores_history(self) -> bool:
        """Whether the sweep comes back over its steps."""
        return self.call in BOTH_WAYS

    def constants(self) -> dict[str, int]:
        """The first fields of `KernelArgs`, in order: those that this fixes."""
        shape = self.shape
        fixed = {
            "call": CALL_BITS[self.call],
            "source": SOURCE_NUMBERS[self.source],
            "indexed": int(self.chain.indexed),
            "steady": int(self.chain.steady),
            "exclusive": int(self.chain.exclusive),
            "chunked": int(self.chunked),
            "float32_io": int(self.io_dtype == "float32"),
            "tile_rows": shape.rows,
            "block_rows": shape.block_rows,
            "block_vectors": shape.block_vectors,
            "pair_rows": shape.pair_rows,
            "pair_depth": shape.pair_depth,
        }
        if shape.vectors:
            fixed["pitch"] = fixed["n_vectors"] = shape.vectors
        if shape.layout != "across_states":
            fixed["n_states"] = shape.vectors
        return fixed
