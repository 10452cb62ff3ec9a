"""What a fit maximises."""

import numpy as np

from hmrnn_core.data.sequences import Sequences
from hmrnn_core.engine.devices import CPU, engine_on
from hmrnn_core.fitting.objective.communicator import Communicator
from hmrnn_core.fitting.objective.preparation import without_repeats
from hmrnn_core.fitting.objective.space import Space, flatten
from hmrnn_core.inference.calls import Parameters, count, count_on
from hmrnn_core.lazy import lazy_property
from hmrnn_core.results import Array


class Problem:
    """A space of models, and the sequences to score them on.

    All is float64, whatever the start is: float32's rounding would pass for convergence. On a GPU
    the sequences stay there, and each pass sends the parameters and fetches the counts and scores.
    """

    def __init__(
        self, space: Space, given: Sequences, device: object, communicator: Communicator
    ) -> None:
        self.space = space
        self.communicator = communicator
        self.engine = engine_on(device)
        self.given = given
        self.data = without_repeats(given)

    def __getstate__(self) -> dict[str, object]:
        """A copy may be opened where there is no GPU."""
        dropped = ("engine", "_weights_on_device")
        return {name: value for name, value in vars(self).items() if name not in dropped}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, engine=CPU)

    @lazy_property
    def _weights_on_device(self) -> object:
        weights = self.data.raw_weights
        return None if weights is None else self.engine.asarray(weights)

    def _parameters(self, model: Array) -> Parameters:
        initial, transition, emission = self.space.parts(model)
        return Parameters.of(initial, transition, emission, "float64")

    def _evaluate_own(self, model: Array) -> Array:
        scores, counts = count_on(
            self.engine, self._parameters(model), self.data, self._weights_on_device
        )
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
            count(self._parameters(model), self.given)
