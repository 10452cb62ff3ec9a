"""Which CUDA kernel suits which job.

The thresholds come from register counts and the sizes of the hardware, not yet from timings.
"""

import numpy as np

from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.job import Shape, Source, Spec
from hmrnn_core.plan import Footprint, Kind
from hmrnn_core.results import Array

# A thread holds two K x K matrices in its 255 registers, and twice the digits take twice as many.
MOST_STATES_IN_LANES = {4: 8, 8: 5, 16: 3}  # by bytes in a number
MOST_TALLIES_IN_LANES = 4096  # each thread has its own K x C counts
MOST_WARPS_IN_BLOCK = 8
WARPS_PER_MULTIPROCESSOR = 16
SHARED_BYTES = 40_960  # of the 48 KiB that a block gets without asking; reductions need a little
MEMORY_BYTES = 2**30  # what a sweep aims to stay within, for history and again for counts
EXACT_COUNT_BYTES = 2**25  # the exact sweep is seldom needed, but its counts are always summed
LEAST_CHUNK_STEPS = 128
CHUNK_GAIN = 2.0  # how many times fewer steps in a row chunks must promise


def _fits_in_lanes(kind: Kind, dtype: str) -> bool:
    model = kind.model
    number_bytes = np.dtype(dtype).itemsize * (1 + model.tangent)
    few_counts = model.n_states * model.n_symbols <= MOST_TALLIES_IN_LANES
    return model.n_states <= MOST_STATES_IN_LANES[number_bytes] and few_counts


def choose_shape(kind: Kind, dtype: str, per_multiprocessor: float) -> Shape:
    """The shape for so many segments side by side on each multiprocessor."""
    k, warp = kind.model.n_states, device.WARP
    if kind.arithmetic == "extended":
        return Shape("rows", warp, rows=1, cells=0)
    # A thread for each sequence, unless there are so few that each can have a scheduler's warp.
    if _fits_in_lanes(kind, dtype) and (k <= 4 or per_multiprocessor > 4):
        return Shape("lanes", warp, rows=1, cells=k)
    n_warps = -(-k // warp)
    if n_warps <= 2:  # a warp for each, so that sums over states need no barrier
        width, cells = warp, n_warps
    else:
        width = warp * min(1 << (n_warps - 1).bit_length(), MOST_WARPS_IN_BLOCK)
        cells = 1 if k <= width else 0
    if kind.model.chain != "shared":
        return Shape("rows", width, rows=1, cells=cells)
    # Several rows share each load of the matrix, if that leaves every multiprocessor busy.
    rows = 4 if per_multiprocessor * width / warp >= WARPS_PER_MULTIPROCESSOR else 1
    return Shape("rows", width, rows, cells, rows, max(cells, 1), min(8, warp))


def choose(
    kind: Kind, dtype: str, lengths: Array, n_multiprocessors: int
) -> tuple[Shape, Source, int, int]:
    """See `Plan.choose`."""
    shape = choose_shape(kind, dtype, lengths.sum() / lengths.max() / n_multiprocessors)
    source: Source = "symbols" if kind.arithmetic == "extended" else "tallied_symbols"
    slack = 4096 if shape.layout == "lanes" else 8
    return shape, source if kind.model.n_symbols else "density", shape.slots, slack


def count_tasks(spec: Spec, least: Footprint, n_multiprocessors: int) -> int:
    """Blocks that fill the GPU, as far as memory allows for tasks that need `least`."""
    warps, task_bytes = WARPS_PER_MULTIPROCESSOR, np.dtype(spec.dtype).itemsize * least.scratch_size
    most = 2 * MEMORY_BYTES // (task_bytes + 8 * least.partial_size)
    if spec.arithmetic == "extended":
        warps, most = 2, min(most, EXACT_COUNT_BYTES // (8 * least.partial_size + 1))
    return max(1, min(most, n_multiprocessors * max(1, warps * device.WARP // spec.shape.width)))


def choose_chunk(kind: Kind, dtype: str, n_steps: int, n_multiprocessors: int) -> int:
    """Steps in a chunk, so that `n_steps` fill the GPU."""
    shape = choose_shape(kind, dtype, np.inf)
    capacity = (
        n_multiprocessors * WARPS_PER_MULTIPROCESSOR * device.WARP * shape.slots // shape.width
    )
    return max(LEAST_CHUNK_STEPS, -(-n_steps // capacity))


def find_long(kind: Kind, dtype: str, lengths: Array, n_multiprocessors: int) -> Array:
    """Which sequences take far fewer steps in a row as chunks: K + 3 sweeps, and their joining."""
    k, chunk = kind.model.n_states, choose_chunk(kind, dtype, int(lengths.sum()), n_multiprocessors)
    return 3 * lengths > CHUNK_GAIN * ((k + 3) * chunk + 8 * k * k) + 3
