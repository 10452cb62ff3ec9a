"""Shared parameters in host memory."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from hmrnn_core.kernels import seams
from hmrnn_core.kernels.cpu.compile import table_builder
from hmrnn_core.kernels.tables import Format, count_elements
from hmrnn_core.plan import Model
from hmrnn_core.results import Array


class Parameters:
    """Contiguous float64 arrays that nobody changes, and their tables in each format used so far.

    They are log-probabilities if `logs`, and need not be normalised. `dtype` is the precision
    asked for. With log-densities, `emission` has no columns.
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

    @cached_property
    def log_spread(self) -> float:
        """The log of the largest transition entry over the smallest."""
        least, largest = float(self.transition.min()), float(self.transition.max())
        if self.logs:
            return largest - least
        return math.log(largest) - math.log(least) if least > 0 else np.inf

    @cached_property
    def memory(self) -> int:
        """About how many steps the chain takes to forget its state, as a power of two."""
        steps = seams.estimate_memory(self.transition, self.emission, self.logs)
        return 1 << math.ceil(math.log2(min(max(steps, 128), 2**24)))

    @cached_property
    def running_totals(self) -> tuple[Array, Array]:
        """Along the rows of transition, then initial; and along those of emission."""
        return np.vstack([self.transition, self.initial]).cumsum(1), self.emission.cumsum(1)

    def tables(self, form: Format) -> int:
        """The address of the tables."""
        found = self._tables.get(form)
        if found is None:
            build = table_builder(form.arithmetic, form.dtype, self.logs)
            size = count_elements(form, self.model.n_states, self.model.n_symbols + 1)
            made = build(
                self.initial, self.transition, self.emission, (form.n_cells, form.span, size)
            )
            found = self._tables.setdefault(form, made)
        return found[1]
