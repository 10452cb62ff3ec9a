"""A model's parameters as the engine takes them."""

from functools import cached_property
from typing import Any, NamedTuple

from hmrnn_core.kernels.cpu.compile import table_builder, transition_spread
from hmrnn_core.results import Array


class Format(NamedTuple):
    """What the tables of a sweep depend on, besides the parameters."""

    arithmetic: str
    dtype: str
    n_cells: int
    span: int


class Tables(NamedTuple):
    """Encoded parameters: see kernels/tables.py."""

    buffer: Array
    address: int


class Parameters:
    """Contiguous float64 arrays that nobody changes, and their tables in each format used so far.

    They are log-probabilities if `logs`, and need not be normalised. `dtype` is the precision
    asked for. With log-densities, `emission` has no columns.
    """

    def __init__(
        self, initial: Array, transition: Array, emission: Array, dtype: str, logs: bool
    ) -> None:
        self.initial, self.transition, self.emission = initial, transition, emission
        self.dtype, self.logs = dtype, logs
        self.n_states, self.n_symbols = emission.shape
        self._tables: dict[Format, Tables] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tables": {}}  # tables hold addresses

    @cached_property
    def spread(self) -> float:
        """The largest transition entry over the smallest."""
        return float(transition_spread(self.transition.ravel(), self.n_states, self.logs))

    def tables(self, form: Format) -> Tables:
        found = self._tables.get(form)
        if found is None:
            build = table_builder(form.arithmetic, form.dtype, self.logs)
            made = build(self.initial, self.transition, self.emission, form.n_cells, form.span)
            found = self._tables.setdefault(form, Tables(*made))
        return found
