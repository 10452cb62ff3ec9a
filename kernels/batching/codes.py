"""Turn observations into codes."""

import numpy as np

from hmrnn_core.kernels.compile.kernel import Kernel
from hmrnn_core.kernels.config import MISSING_CODE
from hmrnn_core.kernels.cpu.tasks import task_kernel_for
from hmrnn_core.kernels.signatures import (
    BuildPointer,
    Int32Pointer,
    Int32Vector,
    IntPointer,
    IntVector,
)

LARGEST_SYMBOL = 2**31 - 2
SPARE_CODES = 128  # past the end, where the unused lanes of the last group read

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@task_kernel_for(*_INTEGERS, "float32", "float64")
def code_symbols(
    task: int,
    n_tasks: int,
    n_sequences: int,
    values: BuildPointer,
    starts: IntPointer,
    offsets: IntPointer,
    codes: Int32Pointer,
    largest: IntPointer,
) -> None:
    """Code one share of the steps. A value that is no symbol, -1 or NaN gets -1.

    Sequence n goes from `values[starts[n]:]` to `codes[offsets[n]:]`. `largest[task]` gets the
    largest code, read without its sign.
    """
    n_steps = offsets[n_sequences]
    at = n_steps * task // n_tasks
    end = n_steps * (task + 1) // n_tasks
    top = np.uint32(MISSING_CODE)
    n = 0
    while at < end:
        while offsets[n + 1] <= at:
            n += 1
        gap = starts[n] - offsets[n]
        while offsets[n + 1] < end and starts[n + 1] - offsets[n + 1] == gap:
            n += 1  # sequences that follow each other are one loop
        stop = min(offsets[n + 1], end)
        for t in range(at, stop):
            value = values[gap + t]
            symbol = np.int32(value) if (value >= -1) & (value <= LARGEST_SYMBOL) else np.int32(-2)
            code = np.int32(symbol + 1 if symbol == value else -1)
            code = code if value == value else np.int32(MISSING_CODE)
            codes[t] = code
            top = max(top, np.uint32(code))
        at = stop
    for t in range(SPARE_CODES if task == 0 else 0):
        codes[n_steps + t] = MISSING_CODE
    largest[task] = top


@Kernel
def renumber(
    codes: Int32Vector, numbers: Int32Vector, renumbered: Int32Vector, used: IntVector
) -> int:
    """Number the symbols as they first appear, and return how many do.

    `numbers`, by code, must be zeros. `used` gets each new number's old symbol.
    """
    count = 0
    for i in range(codes.size):
        if codes[i] != MISSING_CODE and numbers[codes[i]] == MISSING_CODE:
            used[count] = codes[i] - 1
            count += 1
            numbers[codes[i]] = count
        renumbered[i] = numbers[codes[i]]
    return count
