"""The tables of shared parameters, in host memory."""

import numpy as np

from hmrnn_core.engine.inputs import EmissionTable, SharedChain
from hmrnn_core.kernels.cpu import threads
from hmrnn_core.kernels.cpu.encoders import Table, encoder_for
from hmrnn_core.kernels.cpu.launch import Aligned
from hmrnn_core.kernels.cpu.tasks import run_program
from hmrnn_core.kernels.tables.places import TableFormat
from hmrnn_core.results import Array

ELEMENTS_PER_THREAD = 8192  # about 20 us


def _encode(
    table: Table, form: TableFormat, size: int, matrix: Array, initial: Array, logs: bool
) -> Aligned:
    memory = Aligned.of(size * (4 if form.dtype == "float32" else 8))
    n_tasks = size // ELEMENTS_PER_THREAD
    n_tasks = min(n_tasks, threads.available()) if n_tasks > 1 else 1
    given = (np.ascontiguousarray(array, np.float64) for array in (matrix, initial))
    # The fields of an `Encoding`.
    args = memory.address, *given, logs, *matrix.shape, form.n_vectors, form.span, n_tasks
    run_program(encoder_for(table, form), n_tasks, (args,), parallel=True)
    return memory


def chain_table(chain: SharedChain, form: TableFormat) -> int:
    """Its address, which lasts as long as `chain`."""
    found: Aligned | None = chain.derived.get(form)
    if found is None:
        size = form.count_chain_elements(len(chain.initial))
        made = _encode("chain", form, size, chain.transition, chain.initial, chain.logs)
        found = chain.derived.setdefault(form, made)
    return found.address


def emission_table(table: EmissionTable, form: TableFormat) -> int:
    """Its address, which lasts as long as `table`."""
    found: Aligned | None = table.derived.get(form)
    if found is None:
        size = form.count_emission_elements(table.matrix.shape[1])
        made = _encode("emissions", form, size, table.matrix, _UNUSED, table.logs)
        found = table.derived.setdefault(form, made)
    return found.address


_UNUSED = np.zeros(1)
