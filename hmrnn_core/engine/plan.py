"""How one kind of call sweeps a batch, as far as that is the same on every device."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine import cache
from hmrnn_core.engine.buffers import Buffers
from hmrnn_core.engine.inputs import DeviceArray, Inputs, SharedChain, Symbols
from hmrnn_core.engine.protocol import Counts
from hmrnn_core.engine.schedule import Grouping, Schedule, Segments
from hmrnn_core.kernels.arguments import KernelArgs, settings_of
from hmrnn_core.kernels.config import (
    COUNTING,
    Call,
    ChainKind,
    KernelConfig,
    SemiringName,
    Shape,
    Source,
)
from hmrnn_core.kernels.sweep.workspace import measure_workspace
from hmrnn_core.kernels.tables.places import TableFormat
from hmrnn_core.results import Array

Launch = TypeVar("Launch")
Chunked = TypeVar("Chunked")

# float32's rounding builds up in a chain that hardly mixes. A step rounds once for each state, and
# its emissions by as much as so many more. A sequence with more roundings in all gets float64.
ROUNDINGS_OF_EMISSIONS = 16
MOST_ROUNDINGS_IN_FLOAT32 = 56_000
WINDOW_STEPS = (128, 32_768)  # the least and the most
# A forward sweep alone can vouch for a chain that mixes. Other chains get these calls instead.
WITHOUT_MIXING: dict[Call, Call] = {"score": "certify", "filter": "track"}
WITHOUT_STATES = ("score", "certify", "transfer", "counts", "viterbi")
# Neither a bound on the filter's error nor a logarithm crosses the boundary of a chunk.
NEVER_CHUNKED = ("last", "logs", "filter_vjp")

_SHARED = ChainKind()


class ModelShape(NamedTuple):
    """What a plan needs to know of the inputs."""

    dtype: str  # as asked for
    n_states: int
    n_symbols: int = 0  # none for log-densities
    chain: ChainKind = _SHARED
    n_summed_matrices: int = 1  # transition matrices whose counts are summed over the sequences
    tangent: bool = False


def shape_of(inputs: Inputs, tangent: bool = False) -> ModelShape:
    chain, emission, dtype = inputs
    n_symbols = emission.table.matrix.shape[1] if isinstance(emission, Symbols) else 0
    if isinstance(chain, SharedChain):
        return ModelShape(dtype, len(chain.initial), n_symbols, _SHARED, 1, tangent)
    n_matrices, k, _ = chain.matrices.shape
    kind = ChainKind(indexed=True, steady=chain.steady, exclusive=chain.exclusive)
    return ModelShape(dtype, k, n_symbols, kind, 0 if chain.exclusive else n_matrices, tangent)


class PlanKey(NamedTuple):
    """What a plan depends on, besides its sequences."""

    call: Call
    semiring: SemiringName
    model: ModelShape
    workers: int  # threads, or a GPU's multiprocessors
    chunks: bool = True  # whether long sequences may be cut
    device: Hashable = None  # for a GPU


class Request(NamedTuple):
    """What one call's launches read and fill."""

    inputs: Inputs
    buffers: Buffers
    scores: DeviceArray  # by segment
    weights: DeviceArray  # by segment, or None
    sums: Counts  # on the CPU: added to, in the shapes of `Plan.sum_shapes`
    gate: DeviceArray = None  # on a GPU: a flag without which the sweeps do nothing


def choose_dtype(model: ModelShape, semiring: SemiringName, longest: int) -> str:
    """Tangents always get float64: they are small differences of sums that grow with the steps."""
    short = longest * (model.n_states + ROUNDINGS_OF_EMISSIONS) <= MOST_ROUNDINGS_IN_FLOAT32
    return model.dtype if semiring == "scaled" and short and not model.tangent else "float64"


def _may_cut(key: PlanKey) -> bool:
    model = key.model
    if not key.chunks or key.semiring == "extended" or model.tangent or key.call in NEVER_CHUNKED:
        return False
    # Several chunks would write the counts of one matrix.
    return not (key.call == "counts" and model.chain.steady and model.chain.exclusive)


class Plan(ABC, Generic[Launch, Chunked]):
    """The parts that sweep some of a batch's sequences: `whole`, or the long ones `in_chunks`."""

    def __init__(self, batch: Batch, key: PlanKey, sequences: Array | None = None) -> None:
        self.batch = batch
        self.key = key
        self.dtype = choose_dtype(key.model, key.semiring, batch.longest)
        self.sum_shapes = self._find_sum_shapes()
        # Plans for the whole batch share their schedules. Others are used once.
        self.is_lasting = sequences is None
        if sequences is None:
            sequences = batch.lengths.nonzero()[0]
        is_long = np.zeros(sequences.size, bool)
        if sequences.size and _may_cut(key):
            is_long = self.find_long(batch.lengths[sequences])
        short = sequences[~is_long]
        self.whole = self.launch(Segments.whole(batch, short, "short")) if short.size else None
        self.in_chunks = self.cut(sequences[is_long]) if short.size < sequences.size else None

    @classmethod
    def of(cls, batch: Batch, key: PlanKey) -> Self:
        """The plan for a whole batch, which is kept."""
        memo = cache.plans.of(batch)
        found: Self = memo.get((cls, key)) or memo.setdefault((cls, key), cls(batch, key))
        return found

    def _find_sum_shapes(self) -> tuple[tuple[int, ...], ...]:
        """Those of the counts that are summed over sequences; none if there are none."""
        model = self.key.model
        k = model.n_states
        if self.key.call not in COUNTING or not (model.n_summed_matrices or model.n_symbols):
            return ()
        return (k,), (model.n_summed_matrices * k, k), (k, model.n_symbols)

    @property
    def n_total_rows(self) -> int:
        """Rows in a task's `KernelArgs.totals`; that of the missing observation is not used."""
        return 2 + self.sum_shapes[1][0] + self.key.model.n_symbols if self.sum_shapes else 0

    @abstractmethod
    def find_long(self, lengths: Array) -> Array:
        """Which sequences to cut into chunks."""

    @abstractmethod
    def cut(self, sequences: Array) -> Chunked:
        """The part that sweeps long `sequences`."""

    @abstractmethod
    def choose(self, lengths: Array) -> tuple[Shape, Source, Grouping]:
        """For segments of these lengths."""

    @abstractmethod
    def bind(self, config: KernelConfig, schedule: Schedule) -> Launch:
        """The launch of `config` on `schedule`."""

    def launch(self, segments: Segments, call: Call | None = None) -> Launch:
        """A launch over `segments`, for the plan's call unless another is given."""
        call = call or self.key.call
        model = self.key.model
        shape, source, grouping = self.choose(segments.lengths)
        schedules = cache.plans.of(self.batch) if self.is_lasting else cache.Memo()
        schedule = schedules.once(
            (segments.name, grouping),
            lambda: Schedule(self.batch, segments, grouping, self.is_lasting),
        )
        # Where no array has the model's dtype, both dtypes share a build.
        has_io = call not in WITHOUT_STATES or model.chain.indexed or not model.n_symbols
        config = KernelConfig(
            call=call,
            source=source,
            semiring=self.key.semiring,
            shape=shape,
            dtype=self.dtype,
            io_dtype=model.dtype if has_io else self.dtype,
            chunked=segments.are_chunks,
            chain=model.chain,
            tangent=model.tangent,
        )
        return self.bind(config, schedule)

    def measure(self, config: KernelConfig, schedule: Schedule, history_bytes: int) -> KernelArgs:
        """A launch's settings and sizes, if a task's history may take about `history_bytes`."""
        model = self.key.model
        shape = config.shape
        variant = config.variant
        n_vectors = shape.count_vectors(model.n_states)
        pitch = shape.vectors or n_vectors | 1  # an odd one spreads long rows over the cache's sets
        vector_bytes = shape.width * np.dtype(config.dtype).itemsize
        row_bytes = n_vectors * variant.parts * vector_bytes
        least, most = WINDOW_STEPS
        window = min(schedule.longest, most, max(least, history_bytes // (shape.rows * row_bytes)))
        args = settings_of(config)._replace(
            pitch=pitch,
            n_vectors=n_vectors,
            n_states=model.n_states,
            n_codes=model.n_symbols + 1,
            n_segments=schedule.size,
            n_transition_rows=model.n_summed_matrices * model.n_states,
            window=window,
        )
        sizes = measure_workspace(variant, args)
        n_checkpoints = (schedule.longest - 1) // window if config.stores_history else 0
        far_at = sizes.near + sizes.square + sizes.symbols
        n_scratch = far_at + sizes.far + n_checkpoints * shape.rows * pitch * variant.parts
        n_totals = self.n_total_rows * n_vectors * shape.span * shape.n_models
        return args._replace(
            square_at=sizes.near,
            symbols_at=sizes.near + sizes.square,
            far_at=far_at,
            scratch_size=_rounded_up(n_scratch * shape.width, shape),
            totals_size=_rounded_up(n_totals, shape) if config.counts else 0,
        )


def _rounded_up(size: int, shape: Shape) -> int:
    """To whole vectors and cache lines, so that tasks share neither."""
    return size + -size % (2 * shape.width)


def table_format(config: KernelConfig, args: KernelArgs) -> TableFormat:
    return TableFormat(config.semiring, config.dtype, args.n_vectors, config.shape.span)
