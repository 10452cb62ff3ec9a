"""How one kind of call sweeps a batch, as far as that is the same on every device."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from hmrnn_core.data.batch import Batch, Codes
from hmrnn_core.kernels.job import COUNTING, Arithmetic, Arrays, Call, Chain, Shape, Source, Spec
from hmrnn_core.kernels.tables import Format
from hmrnn_core.kernels.workspace import sizing
from hmrnn_core.results import Array
from hmrnn_core.schedule import Schedule, Segments

# float32's rounding builds up in a chain that hardly mixes. A step rounds once for each state, and
# its emissions by as much as so many more. A sequence with more roundings in all gets float64.
ROUNDINGS_OF_EMISSIONS = 16
MOST_ROUNDINGS_IN_FLOAT32 = 56_000
WINDOW_STEPS = (128, 32_768)
# A forward sweep alone can vouch for a chain that mixes. Other chains get these calls instead.
WITHOUT_MIXING: dict[Call, Call] = {"score": "certify", "filter": "track"}
WITHOUT_STATES = ("score", "certify", "transfer", "counts", "viterbi")


class Model(NamedTuple):
    """What a plan needs to know of the parameters."""

    dtype: str  # as asked for
    n_states: int
    n_symbols: int = 0  # none for log-densities
    chain: Chain = "shared"
    tangent: bool = False


class Kind(NamedTuple):
    """What a plan depends on, besides its sequences."""

    call: Call
    arithmetic: Arithmetic
    model: Model
    workers: Any  # a number of threads, or a GPU


class Request(NamedTuple):
    """What one call reads and fills."""

    parameters: Any  # those of the device, or None if the chain varies
    codes: Codes | None
    scores: Any  # by sequence
    counts: Any  # added to: initial, transition and emission, as `Plan.count_shapes` says
    weights: Any  # by sequence, or None
    arrays: Arrays | None
    gate: Any = None  # on a GPU: a flag without which the sweeps do nothing


class Footprint(NamedTuple):
    """The integer fields of a `Job` that a schedule fixes."""

    n_states: int
    n_cells: int
    n_codes: int
    n_segments: int
    window: int
    scratch_size: int
    partial_size: int


def choose_dtype(model: Model, arithmetic: Arithmetic, longest: int) -> str:
    """Tangents always get float64: they are small differences of sums that grow with the steps."""
    short = longest * (model.n_states + ROUNDINGS_OF_EMISSIONS) <= MOST_ROUNDINGS_IN_FLOAT32
    return model.dtype if arithmetic == "scaled" and short and not model.tangent else "float64"


class Plan(ABC):
    """The `parts` that sweep some of a batch's sequences: whole, or the long ones in chunks."""

    def __init__(self, batch: Batch, kind: Kind, sequences: Array | None = None) -> None:
        self.batch, self.kind = batch, kind
        # Plans for the whole batch share their schedules. Others are used once.
        self._schedules = batch.cache if sequences is None else {}
        if sequences is None:
            sequences = batch.lengths.nonzero()[0]
        self.dtype = choose_dtype(kind.model, kind.arithmetic, batch.longest)
        self.count_shapes = self._find_count_shapes()
        # Rows in `Job.partial`; that of the missing observation's code is not used.
        self.count_rows = (
            2 + self.count_shapes[1][0] + kind.model.n_symbols if self.count_shapes else 0
        )
        self.parts: list[Any] = []
        short, long = sequences, sequences[:0]
        if sequences.size and kind.arithmetic != "extended" and kind.model.chain == "shared":
            chosen = self.find_long(batch.lengths[sequences])
            if chosen is not None:
                short, long = sequences[~chosen], sequences[chosen]
        if short.size:
            self.parts.append(self.launch(Segments.whole(batch, short), ("short", short.size)))
        if long.size:
            self.parts.append(self.in_chunks(long))

    @classmethod
    def of(cls, batch: Batch, kind: tuple[Any, ...]) -> Self:
        """The plan for a whole batch, which keeps it."""
        found: Self | None = batch.cache.get((cls, kind))
        return found or batch.cache.setdefault((cls, kind), cls(batch, Kind(*kind)))

    def _find_count_shapes(self) -> tuple[tuple[int, ...], ...]:
        """Those of the counts that are summed over sequences; none if there are none."""
        _, k, n_symbols, chain, _ = self.kind.model
        if self.kind.call not in COUNTING or chain in ("by_sequence", "by_both"):
            return ()
        n_matrices = 1 if chain == "shared" else (self.batch.width or 1) - 1
        return (k,), (n_matrices * k, k), (k, n_symbols)

    @abstractmethod
    def find_long(self, lengths: Array) -> Array | None:
        """Which sequences to cut into chunks, if any."""

    @abstractmethod
    def in_chunks(self, sequences: Array) -> Any:
        """The part that sweeps long `sequences`."""

    @abstractmethod
    def choose(self, lengths: Array) -> tuple[Shape, Source, int, int]:
        """For segments of these lengths: a shape, a source, and `Schedule`'s fill and slack."""

    @abstractmethod
    def bind(self, spec: Spec, schedule: Schedule) -> Any:
        """The launch of `spec` on `schedule`."""

    def launch(self, segments: Segments, name: tuple[Any, ...], call: Call | None = None) -> Any:
        """A launch over `segments`, for the plan's call unless another is given.

        `name` tells them from the batch's others. It starts with "short" or "long" for whole
        sequences, of which a threshold on the length leaves so many on either side.
        """
        kind, model, linked = self.kind, self.kind.model, name[0] not in ("short", "long")
        shape, source, fill, slack = self.choose(segments.lengths)
        key = fill, shape.slots, slack, name
        if key not in self._schedules:
            self._schedules[key] = Schedule(self.batch, segments, fill, shape.slots, slack)
        call = call or kind.call
        # Where no array has the model's dtype, both dtypes share a build.
        io_dtype = self.dtype if model.n_symbols and call in WITHOUT_STATES else model.dtype
        how = kind.arithmetic, shape, self.dtype, io_dtype, linked, model.chain, model.tangent
        return self.bind(Spec(call, source, *how), self._schedules[key])

    def measure(self, spec: Spec, schedule: Schedule, history_bytes: int) -> Footprint:
        """The memory of a task whose history may take about `history_bytes`."""
        shape, sizes, k = spec.shape, sizing(spec), self.kind.model.n_states
        n_cells, n_codes = shape.count_cells(k), self.kind.model.n_symbols + 1
        tile_bytes = shape.rows * n_cells * shape.width * spec.parts * np.dtype(spec.dtype).itemsize
        least, most = WINDOW_STEPS
        window = min(schedule.longest, most, max(least, history_bytes // tile_bytes))
        *_, far, checkpoint = sizes.far_ends(n_cells, window)
        cells = sizes.region_ends(n_cells, n_codes)[-1] + far
        cells += checkpoint * ((schedule.longest - 1) // window)
        partial = self.count_rows * n_cells * shape.span * shape.n_models if spec.counts else 0
        # Whole cells and cache lines, so that tasks share neither.
        scratch, partial = (
            size + -size % (2 * shape.width) for size in (cells * shape.width, partial)
        )
        return Footprint(k, n_cells, n_codes, schedule.size, window, scratch, partial)


def format_for(spec: Spec, footprint: Footprint) -> Format:
    return Format(spec.arithmetic, spec.dtype, footprint.n_cells, spec.shape.span)
