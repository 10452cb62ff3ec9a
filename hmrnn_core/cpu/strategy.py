"""Which CPU kernel suits which job. The thresholds come from bench/."""

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.kernels.cpu import threads
from hmrnn_core.kernels.cpu.machine import register_bytes
from hmrnn_core.kernels.job import Arithmetic, Shape, Source
from hmrnn_core.plan import Kind, Model
from hmrnn_core.results import Array

FIRST_TRY: Arithmetic = "scaled"
# Half as many when all lanes but one would be idle, and a quarter more when `CROWD` fill them.
MOST_STATES_IN_LANES = 8
CROWD = 256  # segments for each thread
# By register size and K: the rows of transition counts that are summed at once, if not all can be.
PAIR_ROWS = {64: {5: 5, 6: 3, 7: 4, 8: 2, 9: 2, 10: 2}, 32: {4: 2, 5: 2, 6: 2, 7: 1, 8: 1}}
# By register size and cells in a row: the rows and cells of a block, where such rows get a build.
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
LONGEST_PROBE = 2**24
STEPS_PER_PROBE = 8
# So many emission counts are added up by all threads, straight into the dtype that was asked for.
MANY_EMISSIONS = 2**15
# A state that so many others lead to is hardly ever left without weight.
WAYS_IN = 16
# The history of a window should stay in the cache, but recomputing it costs a third of a pass.
WINDOW_BYTES = 2**23


def count_threads(n_steps: int, n_states: int) -> int:
    """Threads for a job. A small one does not even start the pool."""
    wanted = n_steps * (n_states + 2) ** 2 // WORK_PER_THREAD
    return min(wanted, threads.available()) if wanted > 1 else 1


def has_many_emissions(model: Model) -> bool:
    return model.n_states * model.n_symbols >= MANY_EMISSIONS


def choose_shape(kind: Kind, dtype: str, per_thread: float) -> Shape:
    """The shape for `per_thread` segments that can be swept side by side on each thread."""
    n_states, width = kind.model.n_states, register_bytes() // np.dtype(dtype).itemsize
    if kind.arithmetic == "extended":  # bound by arithmetic, so blocks would gain nothing
        return Shape("rows", width, rows=1, cells=0)
    crowded = CROWD <= per_thread < np.inf and register_bytes() == 64
    if n_states <= MOST_STATES_IN_LANES * (0.5 if per_thread < 2 else 1.25 if crowded else 1):
        height = PAIR_ROWS[register_bytes()].get(n_states)
        if height and kind.call == "counts" and kind.model.chain == "shared":
            return Shape("lanes", width, 1, n_states, block_cells=n_states, pair_rows=height)
        return Shape("lanes", width, rows=1, cells=n_states)
    if kind.model.chain != "shared":
        return Shape("rows", width, rows=1, cells=0)
    block_rows = register_bytes() // 8  # CPUs with wider registers have twice as many, too
    cells = -(-n_states // width)
    if per_thread < block_rows / 2:
        if cells <= 4:
            return Shape("rows", width, 4, cells, 1, cells, block_rows // 2)
        if cells <= 8 and per_thread <= 1.5:  # enough sums to hide their latency
            cells += cells % 2
            return Shape("rows", width, 4, cells, 1, cells, block_rows // 4)
        return Shape("rows", width, 4, 0, 1 + (per_thread > 1.5), 4, block_rows // 2)
    for fixed, (height, breadth) in BLOCKS[register_bytes()].items():
        if cells <= fixed:
            return Shape("rows", width, 8, fixed, height, breadth, height)
    return Shape("rows", width, 16, 0, block_rows, 2, block_rows)


def count_models() -> int:
    """Models in a sweep of the models layout."""
    return register_bytes() // 8


def models_pay(model: Model, batch: Batch, n_runs: int) -> bool:
    """Whether lanes are better filled with a fit's runs than with sequences or their chunks."""
    if model.n_states > MOST_STATES_IN_LANES or batch.n_steps > 4 * batch.longest:
        return False
    if batch.longest < SHORTEST_CHUNKED:
        return n_runs > 1
    # Chunks fill lanes and threads too, and unlike whole sequences they stay in the cache.
    return n_runs > (2 if batch.longest < 2**16 else 5 * threads.available())


def side_by_side(shape: Shape) -> int:
    """Segments that one thread needs to run at full speed."""
    return shape.width if shape.layout == "lanes" else shape.block_rows


def choose(kind: Kind, dtype: str, lengths: Array) -> tuple[Shape, Source, int, int]:
    """See `Plan.choose`."""
    shape = choose_shape(kind, dtype, lengths.sum() / lengths.max() / kind.workers)
    in_lanes, n_symbols, unit = shape.layout == "lanes", kind.model.n_symbols, side_by_side(shape)
    source: Source = "few_symbols" if in_lanes and n_symbols < shape.width else "symbols"
    # Groups are as full as they can be while the threads' shares stay alike.
    share = -(-lengths.size // (kind.workers * unit)) * unit
    fill = min(shape.slots, share)
    if kind.workers > 1 and -share % fill > share / 8:
        fill = unit
    slack = 65_536 if in_lanes else 8  # an idle lane costs only memory; an idle row costs time
    return shape, source if n_symbols else "density", fill, slack


def count_lanes(kind: Kind, dtype: str) -> int:
    """Segments that it takes to keep every lane of every thread busy."""
    return side_by_side(choose_shape(kind, dtype, np.inf)) * int(kind.workers)


def find_long(kind: Kind, dtype: str, lengths: Array) -> Array:
    """Which sequences would still be running long after the others have ended."""
    lanes = count_lanes(kind, dtype)
    share, place = lengths.sum() / lanes, max(lengths.size - lanes, 0)
    share = min(share, max(np.partition(lengths, place)[place], LEAST_SHARE * share))
    long = lengths >= max(SHORTEST_CHUNKED, IMBALANCE * share)
    if kind.call == "viterbi" and long.any():
        return long & transfers_pay(kind, dtype, lengths[long])
    return long & (kind.call != "track")  # its bound on the error does not cross seams


def choose_chunks(kind: Kind, dtype: str, lengths: Array, memory: int) -> tuple[int, int]:
    """Steps in a chunk, so that chunks fill the lanes evenly; and in a probe, or 0 for none."""
    n_steps, capacity = int(lengths.sum()), count_lanes(kind, dtype)

    def fit_evenly(least: int, most: int) -> int:
        rounds = -(-n_steps // (capacity * most))
        return max(least, -(-n_steps // (capacity * rounds)))

    if kind.call == "viterbi":  # there is no guessing its seams
        return fit_evenly(*CHUNK_STEPS), 0
    reach = min(memory, LONGEST_PROBE)
    chunk = fit_evenly(max(CHUNK_STEPS[0], reach), max(CHUNK_STEPS[1], STEPS_PER_PROBE * reach))
    # Each probe costs a pass, and each of the K sweeps for transfer matrices a third of one.
    hopeless = 2 * chunk > lengths.max() or 6 * reach > kind.model.n_states * chunk
    if hopeless and reach > CHUNK_STEPS[0] // 2 > 1:
        return fit_evenly(*CHUNK_STEPS), 0
    return chunk, max(reach, min(chunk // 8, 256, LONGEST_PROBE))  # a margin, where it is cheap


def transfers_pay(kind: Kind, dtype: str, lengths: Array) -> bool:
    """Whether K more forward sweeps in chunks beat sweeping these sequences whole."""
    shape = choose_shape(kind, dtype, np.inf)
    lanes = kind.workers * (shape.width if shape.layout == "lanes" else 2)
    return bool((kind.model.n_states + 3) / 4 < lanes * lengths.max() / lengths.sum())
