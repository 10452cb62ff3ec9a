"""Which CPU kernel suits which job. The thresholds come from bench/."""

import numpy as np

from hmrnn_core.batch import Batch
from hmrnn_core.kernels.cpu import threads
from hmrnn_core.kernels.cpu.machine import register_bytes
from hmrnn_core.kernels.job import Arithmetic, Shape, Source
from hmrnn_core.plan import Kind, Model
from hmrnn_core.results import Array

FIRST_TRY: Arithmetic = "scaled"
MOST_STATES_IN_LANES = 8  # half as many when all lanes but one would be idle
# Work is steps * (K + 2) ** 2. This much takes about 10 us, which repays waking a thread.
WORK_PER_THREAD = 200_000
# Chunks: the shortest sequence that repays them, their least and most steps, and a probe's.
SHORTEST_CHUNKED = 2048
IMBALANCE = 1.5  # a sequence is chunked when it is this many times a lane's fair share
CHUNK_STEPS = (512, 4096)
PROBE_STEPS = (128, 256)
# The history of a window should stay in the cache, but recomputing it costs a third of a pass.
WINDOW_BYTES = 2**23


def count_threads(n_steps: int, n_states: int) -> int:
    """Threads for a job. A small one does not even start the pool."""
    wanted = n_steps * (n_states + 2) ** 2 // WORK_PER_THREAD
    return min(wanted, threads.available()) if wanted > 1 else 1


def choose_shape(kind: Kind, dtype: str, per_thread: float) -> Shape:
    """The shape for `per_thread` segments that can be swept side by side on each thread."""
    n_states, width = kind.model.n_states, register_bytes() // np.dtype(dtype).itemsize
    if kind.arithmetic == "extended":  # bound by arithmetic, so blocks would gain nothing
        return Shape("rows", width, rows=1, cells=0)
    if n_states <= MOST_STATES_IN_LANES // (2 if per_thread < 2 else 1):
        return Shape("lanes", width, rows=1, cells=n_states)
    if kind.model.chain != "shared":
        return Shape("rows", width, rows=1, cells=0)
    block_rows = register_bytes() // 8  # CPUs with wider registers have twice as many, too
    cells = -(-n_states // width)
    if per_thread < block_rows / 2:
        if cells <= 4:
            return Shape("rows", width, 4, cells, 1, cells, block_rows // 2)
        return Shape("rows", width, 4, 0, 1, 4, block_rows // 2)
    if cells <= 3:
        return Shape("rows", width, 8, cells, block_rows, cells, block_rows)
    return Shape("rows", width, 16, 0, block_rows, 2, block_rows)


def count_models() -> int:
    """Models in a sweep of the models layout."""
    return register_bytes() // 8


def models_pay(model: Model, batch: Batch, n_runs: int) -> bool:
    """Whether lanes are better filled with a fit's runs than with sequences or their chunks."""
    if model.n_states > MOST_STATES_IN_LANES or batch.n_steps > 4 * batch.longest:
        return False
    return n_runs > (1 if batch.longest < SHORTEST_CHUNKED else 2)


def side_by_side(shape: Shape) -> int:
    """Segments that one thread needs to run at full speed."""
    return shape.width if shape.layout == "lanes" else shape.block_rows


def choose(kind: Kind, dtype: str, lengths: Array) -> tuple[Shape, Source, int, int]:
    """See `Plan.choose`."""
    shape = choose_shape(kind, dtype, lengths.sum() / lengths.max() / kind.workers)
    in_lanes, n_symbols, unit = shape.layout == "lanes", kind.model.n_symbols, side_by_side(shape)
    source: Source = "few_symbols" if in_lanes and n_symbols < shape.width else "symbols"
    # Groups are as full as they can be without leaving a thread short.
    fill = min(shape.slots, -(-lengths.size // (kind.workers * unit)) * unit)
    slack = 65_536 if in_lanes else 8  # an idle lane costs only memory; an idle row costs time
    return shape, source if n_symbols else "density", fill, slack


def count_lanes(kind: Kind, dtype: str) -> int:
    """Segments that it takes to keep every lane of every thread busy."""
    return side_by_side(choose_shape(kind, dtype, np.inf)) * int(kind.workers)


def find_long(kind: Kind, dtype: str, lengths: Array) -> Array:
    """Which sequences would still be running long after the others have ended."""
    share = lengths.sum() / count_lanes(kind, dtype)
    long = lengths >= max(SHORTEST_CHUNKED, IMBALANCE * share)
    if kind.call == "viterbi" and long.any():  # there is no guessing its seams
        return long & transfers_pay(kind, dtype, lengths[long])
    return long & (kind.call != "track")  # its bound on the error does not cross seams


def choose_chunks(n_steps: int, capacity: int) -> tuple[int, int]:
    """Steps in a chunk and in a probe, so that the chunks fill `capacity` lanes evenly."""
    rounds = -(-n_steps // (capacity * CHUNK_STEPS[1]))
    chunk = max(CHUNK_STEPS[0], -(-n_steps // (capacity * rounds)))
    return chunk, min(max(chunk // 4, PROBE_STEPS[0]), PROBE_STEPS[1])


def transfers_pay(kind: Kind, dtype: str, lengths: Array) -> bool:
    """Whether K more forward sweeps in chunks beat sweeping these sequences whole."""
    shape = choose_shape(kind, dtype, np.inf)
    lanes = kind.workers * (shape.width if shape.layout == "lanes" else 2)
    return bool((kind.model.n_states + 3) / 4 < lanes * lengths.max() / lengths.sum())
