"""Shared parameters in a GPU's memory."""

from torch import Tensor

from hmrnn_core.cuda import gpu
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.cuda.compile import table_kernel
from hmrnn_core.kernels.tables import Format, count_elements
from hmrnn_core.plan import Model


class Parameters:
    """As `cpu.parameters.Parameters`, of contiguous tensors, for use on one stream."""

    def __init__(
        self, initial: Tensor, transition: Tensor, emission: Tensor, dtype: str, logs: bool
    ) -> None:
        self._given, self.logs = (initial, transition, emission), logs
        self.model = Model(dtype, *emission.shape)
        self._tables: dict[Format, Tensor] = {}

    def tables(self, form: Format) -> Tensor:
        if form not in self._tables:
            initial, k, n_codes = self._given[0], self.model.n_states, self.model.n_symbols + 1
            tables = gpu.empty(initial.device, count_elements(form, k, n_codes), form.dtype)
            width = device.WARP * (1 if k <= device.WARP else 8)
            kernel = table_kernel(
                form.arithmetic, form.dtype, self.logs, gpu.dtype_name(initial), width
            )
            arguments = (
                *map(gpu.pointer, (tables, *self._given)),
                (k, form.n_cells, n_codes, form.span),
            )
            gpu.launch(kernel, initial.device, gpu.count_multiprocessors(initial.device), arguments)
            self._tables[form] = tables
        return self._tables[form]
