"""What a fit maximises."""

from typing import Any

import numpy as np

from hmrnn_core.cpu import engine
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.fitting.objective.communicator import Communicator
from hmrnn_core.fitting.objective.preparation import without_repeats
from hmrnn_core.fitting.objective.space import Space, flatten
from hmrnn_core.inference.calls import Engine, infer
from hmrnn_core.results import Array


def engine_on(device: Any) -> Engine:
    if str(device) == "cpu":
        return engine.run
    if not str(device).startswith("cuda"):
        raise ValueError(f'device is {device!r}; use "cpu" or "cuda"')
    from hmrnn_core.cuda import from_host  # imports torch

    return from_host.engine_on(device)


class Problem:
    """A space of models, and the sequences to score them on.

    All is float64, whatever the start is: float32's rounding would pass for convergence.
    """

    def __init__(
        self, space: Space, given: Sequences, device: Any, communicator: Communicator
    ) -> None:
        self.space, self.communicator, self.engine = space, communicator, engine_on(device)
        self.given, self.data = given, without_repeats(given)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "engine": engine.run}  # a copy may be opened where there is no GPU

    def _infer(self, model: Array, data: Sequences, strict: bool) -> Any:
        parameters = Parameters(*self.space.parts(model), "float64", False)
        return infer("counts", parameters, data, None, self.engine, strict)

    def _evaluate_own(self, model: Array) -> Array:
        scores, counts = self._infer(model, self.data, False)
        weights = self.data.raw_weights
        total = np.add.reduce(scores if weights is None else scores * weights, keepdims=True)
        return flatten((total, *counts))

    def evaluate(self, model: Array) -> tuple[float, Array]:
        """The weighted log-likelihood, and the counts."""
        self.communicator.broadcast("evaluate", model)
        summed = self.communicator.all_reduce_results(
            lambda: self._evaluate_own(model), 1 + model.size
        )
        return float(summed[0]), summed[1:]

    def refuse(self, model: Array) -> None:
        """Raise the error that says where the data is impossible under `model`."""
        self.communicator.broadcast("refuse", model)
        with self.communicator.together():
            self._infer(model, self.given, True)
