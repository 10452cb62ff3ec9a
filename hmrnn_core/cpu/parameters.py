"""Shared parameters in host memory."""

import math
from typing import Any

import numpy as np

from hmrnn_core.kernels import seams
from hmrnn_core.kernels.cpu import launch, threads
from hmrnn_core.kernels.cpu.encoding import build_tables, encoder_address
from hmrnn_core.kernels.tables import Format, count_elements
from hmrnn_core.lazy import lazy_property
from hmrnn_core.plan import Model
from hmrnn_core.results import Array

ELEMENTS_PER_THREAD = 8192  # of the tables: about 20 us


class Parameters:
    """Contiguous float64 arrays that nobody changes, and their tables in each format used so far.

    They are log-probabilities if `logs`, and need not be normalised. `dtype` is the precision
    asked for. With log-densities, `emission` has no columns. Logs of emissions may be float32,
    so that of a large alphabet only the columns that are used get converted.
    """

    def __init__(
        self, initial: Array, transition: Array, emission: Array, dtype: str, logs: bool
    ) -> None:
        self.initial, self.transition, self.emission = initial, transition, emission
        self.model, self.logs = Model(dtype, *emission.shape), logs
        self.selection: tuple[Array, Parameters] | None = None  # see vocabulary.py
        self._tables: dict[Format, tuple[Array, int]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tables": {}, "selection": None}  # tables hold addresses

    @lazy_property
    def log_spread(self) -> float:
        """The log of the largest transition entry over the smallest."""
        least, largest = float(self.transition.min()), float(self.transition.max())
        if self.logs:
            return largest - least
        return math.log(largest) - math.log(least) if least > 0 else np.inf

    @lazy_property
    def ways_in(self) -> int:
        """The fewest transitions into any one state that are within 1e5 of the largest."""
        largest = self.transition.max()
        least = largest - math.log(1e5) if self.logs else largest / 1e5
        return int(np.count_nonzero(self.transition > least, axis=0).min())

    @lazy_property
    def memory(self) -> int:
        """About how many steps the chain takes to forget its state, as a power of two."""
        steps = seams.estimate_memory(self.transition, self._wide_emission(), self.logs)
        return 1 << math.ceil(math.log2(min(max(steps, 128), 2**24)))

    @lazy_property
    def running_totals(self) -> tuple[Array, Array]:
        """Along the rows of transition, then initial; and along those of emission."""
        return np.vstack([self.transition, self.initial]).cumsum(1), self.emission.cumsum(1)

    def _wide_emission(self) -> Array:
        return self.emission.astype(np.float64, copy=False)

    def _build(self, form: Format) -> tuple[Array, int]:
        size = count_elements(form, self.model.n_states, self.model.n_symbols + 1)
        encoder = encoder_address(form.arithmetic, form.dtype, self.logs, form.span)
        memory = np.empty(size * (4 if form.dtype == "float32" else 8) + 64, np.uint8)
        arrays = memory, self.initial, self.transition, self._wide_emission()
        settings = encoder, form.n_cells, form.span
        if size < 2 * ELEMENTS_PER_THREAD:
            return memory, build_tables(*arrays, (*settings, 0, 1))
        n_tasks = min(size // ELEMENTS_PER_THREAD, threads.available())
        with threads.borrow_pool(n_tasks) as lent:
            pool = launch.pool_address() if lent else 0
            return memory, build_tables(*arrays, (*settings, pool, n_tasks))

    def tables(self, form: Format) -> int:
        """The address of the tables."""
        return (self._tables.get(form) or self._tables.setdefault(form, self._build(form)))[1]
