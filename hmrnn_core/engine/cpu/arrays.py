"""The CPU engine's arrays, and its kernels other than the sweep."""

import numpy as np

from hmrnn_core.engine.protocol import Arguments
from hmrnn_core.kernels.cpu.tasks import TaskKernel
from hmrnn_core.results import Array


class Host:
    """The `Device` whose arrays are NumPy's."""

    team_size = 1
    is_synchronous = True
    may_wait = True

    def for_each(
        self,
        kernel: TaskKernel[Arguments],
        n_tasks: int,
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> None:
        kernel.for_each(n_tasks, *arguments, **named)

    def asarray(self, array: object) -> Array:
        from_tensor = getattr(array, "numpy", None)
        return np.asarray(from_tensor(force=True) if from_tensor else array, order="C")

    def to_numpy(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def full(self, shape: tuple[int, ...], value: float, dtype: str) -> Array:
        return np.full(shape, value, dtype) if value else np.zeros(shape, dtype)

    def keep(self, owner: object) -> None:
        """No work is ever queued."""


HOST = Host()
