"""The tables of shared parameters, in a GPU's memory. They are for use on one stream.

A graph that is being captured makes its own. So it reads none that it does not own, and no other
call reads one that only a replay would fill.
"""

from typing import Literal

from torch import Tensor

from hmrnn_core.engine.cuda import gpu
from hmrnn_core.engine.cuda.arrays import Gpu
from hmrnn_core.engine.inputs import EmissionTable, SharedChain
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.compile import table_kernel
from hmrnn_core.kernels.tables.encoding import Encoding
from hmrnn_core.kernels.tables.places import TableFormat


def _encode(
    on: Gpu,
    table: Literal["chain", "emissions"],
    form: TableFormat,
    size: int,
    matrix: Tensor,
    initial: Tensor | None,
    logs: bool,
) -> Tensor:
    n_states, n_columns = matrix.shape
    memory = on.empty((size,), form.dtype)
    width = device.WARP * (1 if n_states <= device.WARP else 8)
    kernel = table_kernel(table, form.semiring, form.dtype, gpu.dtype_name(matrix), width)
    n_tasks = gpu.count_multiprocessors(on.device)
    pointers = map(gpu.pointer, (memory, matrix, initial))
    args = Encoding._make(
        (*pointers, int(logs), n_states, n_columns, form.n_vectors, form.span, n_tasks)
    )
    on.launch(kernel, n_tasks, (args,))
    return memory


def chain_table(on: Gpu, chain: SharedChain, form: TableFormat) -> Tensor:
    size = form.count_chain_elements(len(chain.initial))
    return chain.derived.once(
        (form, gpu.is_capturing()),
        lambda: _encode(on, "chain", form, size, chain.transition, chain.initial, chain.logs),
    )


def emission_table(on: Gpu, table: EmissionTable, form: TableFormat) -> Tensor:
    size = form.count_emission_elements(table.matrix.shape[1])
    return table.derived.once(
        (form, gpu.is_capturing()),
        lambda: _encode(on, "emissions", form, size, table.matrix, None, table.logs),
    )
