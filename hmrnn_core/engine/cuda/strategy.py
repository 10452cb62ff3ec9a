"""Which CUDA kernel suits which job.

The thresholds come from register counts and the sizes of the hardware, not yet from timings.
"""

import numpy as np

from hmrnn_core.engine.plan import PlanKey
from hmrnn_core.engine.schedule import Grouping
from hmrnn_core.kernels.arguments import KernelArgs
from hmrnn_core.kernels.config import KernelConfig, Shape, Source
from hmrnn_core.kernels.cuda import device
from hmrnn_core.results import Array

# A thread holds two K x K matrices in its 255 registers, and twice the digits take twice as many.
MOST_STATES_IN_LANES = {4: 8, 8: 5, 16: 3}  # by bytes in a number
MOST_COUNTS_IN_LANES = 4096  # each thread has its own K x C counts
MOST_WARPS_IN_BLOCK = 8
WARPS_PER_MULTIPROCESSOR = 16
SHARED_BYTES = 40_960  # of the 48 KiB that a block gets without asking; reductions need a little
MEMORY_BYTES = 2**30  # what a sweep aims to stay within, for history and again for counts
EXACT_COUNT_BYTES = 2**25  # the exact sweep is seldom needed, but its counts are always summed
LEAST_CHUNK_STEPS = 128
CHUNK_GAIN = 2.0  # how many times fewer steps in a row chunks must promise


def _fits_in_lanes(key: PlanKey, dtype: str) -> bool:
    model = key.model
    number_bytes = np.dtype(dtype).itemsize * (1 + model.tangent)
    few_counts = model.n_states * model.n_symbols <= MOST_COUNTS_IN_LANES
    return model.n_states <= MOST_STATES_IN_LANES[number_bytes] and few_counts


def choose_shape(key: PlanKey, dtype: str, per_multiprocessor: float) -> Shape:
    """The shape for so many segments side by side on each multiprocessor."""
    k = key.model.n_states
    warp = device.WARP
    if key.semiring == "extended":
        return Shape("across_states", warp, rows=1, vectors=0)
    # A thread for each sequence, unless there are so few that each can have a scheduler's warp.
    if _fits_in_lanes(key, dtype) and (k <= 4 or per_multiprocessor > 4):
        return Shape("across_sequences", warp, rows=1, vectors=k)
    n_warps = -(-k // warp)
    if n_warps <= 2:  # a warp for each, so that sums over states need no barrier
        width = warp
        vectors = n_warps
    else:
        width = warp * min(1 << (n_warps - 1).bit_length(), MOST_WARPS_IN_BLOCK)
        vectors = 1 if k <= width else 0
    if key.model.chain.indexed:
        return Shape("across_states", width, rows=1, vectors=vectors)
    # Several rows share each load of the matrix, if that leaves every multiprocessor busy.
    rows = 4 if per_multiprocessor * width / warp >= WARPS_PER_MULTIPROCESSOR else 1
    return Shape("across_states", width, rows, vectors, rows, max(vectors, 1), min(8, warp))


def choose(key: PlanKey, dtype: str, lengths: Array) -> tuple[Shape, Source, Grouping]:
    """See `Plan.choose`."""
    shape = choose_shape(key, dtype, lengths.sum() / lengths.max() / key.workers)
    source: Source = "symbols" if key.semiring == "extended" else "buffered_symbols"
    slack = 4096 if shape.layout == "across_sequences" else 8
    return (
        shape,
        source if key.model.n_symbols else "densities",
        Grouping(shape.slots, shape.slots, slack),
    )


def count_tasks(config: KernelConfig, least: KernelArgs, n_multiprocessors: int) -> int:
    """Blocks that fill the GPU, as far as memory allows for tasks that need `least`."""
    warps = WARPS_PER_MULTIPROCESSOR
    task_bytes = np.dtype(config.dtype).itemsize * least.scratch_size
    most = 2 * MEMORY_BYTES // (task_bytes + 8 * least.totals_size)
    if config.semiring == "extended":
        warps = 2
        most = min(most, EXACT_COUNT_BYTES // (8 * least.totals_size + 1))
    return max(1, min(most, n_multiprocessors * max(1, warps * device.WARP // config.shape.width)))


def choose_chunk(key: PlanKey, dtype: str, n_steps: int) -> int:
    """Steps in a chunk, so that `n_steps` fill the GPU."""
    shape = choose_shape(key, dtype, np.inf)
    capacity = key.workers * WARPS_PER_MULTIPROCESSOR * device.WARP * shape.slots // shape.width
    return max(LEAST_CHUNK_STEPS, -(-n_steps // capacity))


def find_long(key: PlanKey, dtype: str, lengths: Array) -> Array:
    """Which sequences take far fewer steps in a row as chunks: K + 3 sweeps, and their joining."""
    k = key.model.n_states
    chunk = choose_chunk(key, dtype, int(lengths.sum()))
    return 3 * lengths > CHUNK_GAIN * ((k + 3) * chunk + 8 * k * k) + 3
