"""Which CPU kernel suits which job. The thresholds come from bench/."""

import numpy as np

from hmrnn_core.kernels.cpu import threads
from hmrnn_core.kernels.cpu.machine import register_bytes
from hmrnn_core.kernels.job import Arithmetic, Shape, Source

FIRST_TRY: Arithmetic = "scaled"
MOST_STATES_IN_LANES = 8  # half as many when all lanes but one would be idle
# float32's rounding builds up in a chain that hardly mixes, so longer ones get float64.
LONGEST_IN_FLOAT32 = 10_000
# Work is steps * (K + 2) ** 2. This much takes about 10 us, which repays waking a thread.
WORK_PER_THREAD = 200_000
# Chunks: the shortest sequence that repays them, their least and most steps, and a probe's.
SHORTEST_CHUNKED = 2048
IMBALANCE = 1.5  # a sequence is chunked when it is this many times a lane's fair share
CHUNK_STEPS = (512, 4096)
PROBE_STEPS = (128, 256)
# The history of a window should stay in the cache, but recomputing it costs a third of a pass.
WINDOW_BYTES = 2**23
WINDOW_STEPS = (128, 4096)


def count_threads(n_steps: int, n_states: int) -> int:
    """Threads for a job. A small one does not even start the pool."""
    wanted = n_steps * (n_states + 2) ** 2 // WORK_PER_THREAD
    return min(wanted, threads.available()) if wanted > 1 else 1


def choose_dtype(asked: str, arithmetic: Arithmetic, longest: int) -> str:
    return asked if arithmetic == "scaled" and longest <= LONGEST_IN_FLOAT32 else "float64"


def choose_shape(n_states: int, dtype: str, arithmetic: Arithmetic, per_thread: float) -> Shape:
    """The shape for `per_thread` segments that can be swept side by side on each thread."""
    width = register_bytes() // np.dtype(dtype).itemsize
    if arithmetic == "extended":  # bound by arithmetic, not by loads: blocks would gain nothing
        return Shape("rows", width, rows=1, cells=0)
    if n_states <= MOST_STATES_IN_LANES // (2 if per_thread < 2 else 1):
        return Shape("lanes", width, rows=1, cells=n_states)
    block_rows = register_bytes() // 8  # CPUs with wider registers have twice as many, too
    cells = -(-n_states // width)
    if per_thread < block_rows / 2:
        if cells <= 4:
            return Shape("rows", width, 4, cells, 1, cells, block_rows // 2)
        return Shape("rows", width, 4, 0, 1, 4, block_rows // 2)
    if cells <= 3:
        return Shape("rows", width, 8, cells, block_rows, cells, block_rows)
    return Shape("rows", width, 16, 0, block_rows, 2, block_rows)


def choose_source(shape: Shape, n_symbols: int) -> Source:
    if not n_symbols:
        return "density"
    return "few_symbols" if shape.layout == "lanes" and n_symbols < shape.width else "symbols"


def side_by_side(shape: Shape) -> int:
    """Segments that one thread needs to run at full speed."""
    return shape.width if shape.layout == "lanes" else shape.block_rows


def choose_fill(shape: Shape, n_segments: int, n_threads: int) -> int:
    """Segments in a group: as many as fit, unless that leaves a thread short."""
    unit = side_by_side(shape)
    return min(shape.slots, -(-n_segments // (n_threads * unit)) * unit)


def choose_slack(shape: Shape) -> int:
    """Idle steps that a short segment may spend in a group. An idle lane costs only memory."""
    return 65_536 if shape.layout == "lanes" else 8


def choose_window(tile_bytes: int, longest: int) -> int:
    least, most = WINDOW_STEPS
    return min(longest, most, max(least, WINDOW_BYTES // tile_bytes))


def choose_chunks(n_steps: int, capacity: int) -> tuple[int, int]:
    """Steps in a chunk and in a probe, so that the chunks fill `capacity` lanes evenly."""
    rounds = -(-n_steps // (capacity * CHUNK_STEPS[1]))
    chunk = max(CHUNK_STEPS[0], -(-n_steps // (capacity * rounds)))
    return chunk, min(max(chunk // 4, PROBE_STEPS[0]), PROBE_STEPS[1])


def transfers_pay(shape: Shape, n_states: int, n_threads: int, abreast: float) -> bool:
    """Whether K more forward sweeps in chunks beat sweeping `abreast` sequences whole."""
    gain = n_threads * (shape.width if shape.layout == "lanes" else 2) / abreast
    return (n_states + 3) / 4 < gain
