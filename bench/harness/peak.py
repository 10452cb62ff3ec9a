"""The machine's arithmetic limit, and a pass's share of it."""

from functools import partial

import numpy as np

from bench.harness.answers import TOLERANCE
from bench.harness.isolation import fresh_process
from bench.timing import time_call

SIZE = 1536  # large enough to hide the cost of packing the operands


def measure(seconds: float) -> dict[str, float]:
    """For each dtype, the flops a second of the faster matrix product, NumPy's or torch's."""
    with fresh_process() as process:
        return process.submit(_measure, seconds).result()


def _measure(seconds: float) -> dict[str, float]:
    import torch

    peaks = dict.fromkeys(TOLERANCE, 0.0)
    for multiply, convert in ((torch.mm, torch.from_numpy), (np.matmul, np.asarray)):
        for dtype in peaks:
            left, right, out = map(convert, np.ones((3, SIZE, SIZE), dtype))
            best = time_call(partial(multiply, left, right, out=out), seconds).best_s
            peaks[dtype] = max(peaks[dtype], 2 * SIZE**3 / best)
    return peaks


def share(n_states: int, n_steps: int, seconds: float, peak_flops: float) -> float:
    """A step is three products with the transition matrix: forward, backward and the counts."""
    return 6 * n_states**2 * n_steps / seconds / peak_flops
