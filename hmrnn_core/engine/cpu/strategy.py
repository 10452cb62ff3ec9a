"""Which CPU kernel suits which job. The thresholds come from bench/."""

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine.plan import ModelShape, PlanKey
from hmrnn_core.engine.schedule import Grouping
from hmrnn_core.kernels.compile.target import host_target
from hmrnn_core.kernels.config import SemiringName, Shape, Source
from hmrnn_core.kernels.cpu import threads
from hmrnn_core.results import Array

FIRST_TRY: SemiringName = "scaled"
# Half as many when all lanes but one would be idle, and a quarter more when `CROWD` fill them.
MOST_STATES_IN_LANES = 8
CROWD = 256  # segments for each thread
# By register size and K: the rows of transition counts that are summed at once, if not all can be.
PAIR_ROWS = {64: {5: 5, 6: 3, 8: 2, 9: 2, 10: 2}, 32: {4: 2, 5: 2, 6: 2, 7: 1, 8: 1}}
# By register size and vectors in a row: the rows and vectors of a block, where they are tuned.
BLOCKS = {
    64: {1: (8, 1), 2: (8, 2), 3: (8, 3)},
    32: {1: (4, 1), 2: (4, 2), 3: (4, 3), 4: (4, 2), 5: (2, 5), 6: (4, 3), 8: (4, 2)},
}
# Work is steps * (K + 2) ** 2. This much takes about 10 us, which repays waking a thread.
WORK_PER_THREAD = 200_000
# Chunks: the shortest sequence that repays them, and their least and most steps.
SHORTEST_CHUNKED = 2048
IMBALANCE = 1.5  # a sequence is chunked when it is this many times a lane's fair share
LEAST_SHARE = 0.25  # or so many times this part of it, if it also stands out from its group
CHUNK_STEPS = (512, 4096)
LONGEST_BURN_IN = 2**24
STEPS_PER_BURN_IN = 8
# So many emission counts are added up by all threads, straight into the dtype that was asked for.
MANY_EMISSIONS = 2**15
# A state that so many others lead to is hardly ever left without weight.
WAYS_IN = 16
# The history of a window should stay in the cache, but recomputing it costs a third of a pass.
WINDOW_BYTES = 2**23


def register_bytes() -> int:
    return host_target().register_bytes


def count_threads(n_steps: int, n_states: int) -> int:
    """Threads for a job. A small one does not even start the pool."""
    wanted = n_steps * (n_states + 2) ** 2 // WORK_PER_THREAD
    return min(wanted, threads.available()) if wanted > 1 else 1


def has_many_emissions(model: ModelShape) -> bool:
    return model.n_states * model.n_symbols >= MANY_EMISSIONS


def choose_shape(key: PlanKey, dtype: str, per_thread: float) -> Shape:
    """The shape for `per_thread` segments that can be swept side by side on each thread."""
    n_states = key.model.n_states
    width = register_bytes() // np.dtype(dtype).itemsize
    if key.semiring == "extended":  # bound by arithmetic, so blocks would gain nothing
        return Shape("across_states", width, rows=1, vectors=0)
    crowded = CROWD <= per_thread < np.inf and register_bytes() == 64
    if n_states <= MOST_STATES_IN_LANES * (0.5 if per_thread < 2 else 1.25 if crowded else 1):
        height = PAIR_ROWS[register_bytes()].get(n_states)
        if height and key.call == "counts" and not key.model.chain.indexed:
            return Shape(
                "across_sequences", width, 1, n_states, block_vectors=n_states, pair_rows=height
            )
        return Shape("across_sequences", width, rows=1, vectors=n_states)
    if key.model.chain.indexed:
        return Shape("across_states", width, rows=1, vectors=0)
    block_rows = register_bytes() // 8  # CPUs with wider registers have twice as many, too
    vectors = -(-n_states // width)
    if per_thread < block_rows / 2:
        if vectors <= 3:
            return Shape("across_states", width, 4, vectors, 1, vectors, block_rows // 2)
        if vectors <= 8 and per_thread <= 1.5:  # enough sums to hide their latency
            vectors += vectors % 2
            return Shape("across_states", width, 4, vectors, 1, vectors, block_rows // 4)
        return Shape("across_states", width, 4, 0, 1 + (per_thread > 1.5), 4, block_rows // 2)
    for fixed, (height, breadth) in BLOCKS[register_bytes()].items():
        if vectors <= fixed:
            return Shape("across_states", width, 8, fixed, height, breadth, height)
    return Shape("across_states", width, 16, 0, block_rows, 2, block_rows)


def count_models() -> int:
    """Models in a sweep across models."""
    return register_bytes() // 8


def models_pay(model: ModelShape, batch: Batch, n_runs: int) -> bool:
    """Whether lanes are better filled with a fit's runs than with sequences or their chunks."""
    if model.n_states > MOST_STATES_IN_LANES or batch.n_steps > 4 * batch.longest:
        return False
    if batch.longest < SHORTEST_CHUNKED:
        return n_runs > 1
    # Chunks fill lanes and threads too, and unlike whole sequences they stay in the cache.
    return n_runs > (2 if batch.longest < 2**16 else 5 * threads.available())


def side_by_side(shape: Shape) -> int:
    """Segments that one thread needs to run at full speed."""
    return shape.width if shape.layout == "across_sequences" else shape.block_rows


def choose(key: PlanKey, dtype: str, lengths: Array) -> tuple[Shape, Source, Grouping]:
    """See `Plan.choose`."""
    shape = choose_shape(key, dtype, lengths.sum() / lengths.max() / key.workers)
    in_lanes = shape.layout == "across_sequences"
    n_symbols = key.model.n_symbols
    unit = side_by_side(shape)
    source: Source = "few_symbols" if in_lanes and n_symbols < shape.width else "symbols"
    # Groups are as full as they can be while the threads' shares stay alike.
    share = -(-lengths.size // (key.workers * unit)) * unit
    fill = min(shape.slots, share)
    if key.workers > 1 and -share % fill > share / 8:
        fill = unit
    slack = 65_536 if in_lanes else 8  # an idle lane costs only memory; an idle row costs time
    return shape, source if n_symbols else "densities", Grouping(shape.slots, fill, slack)


def count_lanes(key: PlanKey, dtype: str) -> int:
    """Segments that it takes to keep every lane of every thread busy."""
    return side_by_side(choose_shape(key, dtype, np.inf)) * key.workers


def find_long(key: PlanKey, dtype: str, lengths: Array) -> Array:
    """Which sequences would still be running long after the others have ended."""
    if lengths.max() < SHORTEST_CHUNKED:
        return np.zeros(lengths.size, bool)
    lanes = count_lanes(key, dtype)
    share = lengths.sum() / lanes
    place = max(lengths.size - lanes, 0)
    share = min(share, max(np.partition(lengths, place)[place], LEAST_SHARE * share))
    long = lengths >= max(SHORTEST_CHUNKED, IMBALANCE * share)
    if key.call == "viterbi" and long.any():
        return long & transfers_pay(key, dtype, lengths[long])
    return long & (key.call != "track")  # its bound on the error does not cross boundaries


def choose_chunks(key: PlanKey, dtype: str, lengths: Array, memory: int) -> tuple[int, int]:
    """Steps in a chunk, so that chunks fill the lanes evenly; and in a burn-in, or 0 for none."""
    n_steps = int(lengths.sum())
    capacity = count_lanes(key, dtype)

    def fit_evenly(least: int, most: int) -> int:
        rounds = -(-n_steps // (capacity * most))
        return max(least, -(-n_steps // (capacity * rounds)))

    if key.call == "viterbi":  # there is no speculating on its boundaries
        return fit_evenly(*CHUNK_STEPS), 0
    reach = min(memory, LONGEST_BURN_IN)
    chunk = fit_evenly(max(CHUNK_STEPS[0], reach), max(CHUNK_STEPS[1], STEPS_PER_BURN_IN * reach))
    # Each burn-in costs a pass, and each of the K sweeps for transfer matrices a third of one.
    hopeless = 2 * chunk > lengths.max() or 6 * reach > key.model.n_states * chunk
    if hopeless and reach > CHUNK_STEPS[0] // 2 > 1:
        return fit_evenly(*CHUNK_STEPS), 0
    return chunk, max(reach, min(chunk // 8, 256, LONGEST_BURN_IN))  # a margin, where it is cheap


def transfers_pay(key: PlanKey, dtype: str, lengths: Array) -> bool:
    """Whether K more forward sweeps in chunks beat sweeping these sequences whole."""
    shape = choose_shape(key, dtype, np.inf)
    lanes = key.workers * (shape.width if shape.layout == "across_sequences" else 2)
    return bool((key.model.n_states + 3) / 4 < lanes * lengths.max() / lengths.sum())
