"""Categorical emissions, which the sweep looks up and counts by itself."""

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.bindings.hmmlearn.parts import AS_GIVEN, Part, Stats
from hmrnn_core.data.batch import Codes, code_symbols
from hmrnn_core.engine.inputs import EmissionTable, Symbols
from hmrnn_core.engine.protocol import Outputs
from hmrnn_core.inference.calls import by_step
from hmrnn_core.results import Array


class SymbolPart(Part):
    def pack(self, model: BaseHMM, X: Array) -> None:
        whole = np.array([0, len(X)])
        codes, self.n_symbols, _ = code_symbols(X.ravel(), whole[:1], whole)
        self.codes = Codes(codes)

    def _count_symbols(self, model: BaseHMM) -> int:
        """The size of the model's alphabet, which must hold these symbols."""
        n_states, n_symbols = np.shape(model.emissionprob_)
        if n_states != model.n_components:
            raise ValueError(f"emissionprob_ has {n_states} rows; give one for each state")
        if self.n_symbols > n_symbols:
            at = int(np.argmax(self.codes.flat > n_symbols))
            raise ValueError(
                f"X[{self.origin[1] + at}, 0] is {self.codes.flat[at] - 1}, but emissionprob_ has "
                f"only the symbols 0 to {n_symbols - 1}; recode it, or fit with a larger n_features"
            )
        return int(n_symbols)

    def emissions(self, model: BaseHMM) -> Symbols:
        shape = model.n_components, self._count_symbols(model)
        table = EmissionTable(parameter(model, "emissionprob_", shape), logs=False)
        return Symbols(table, self.codes)

    def log_density(self, model: BaseHMM, order: slice = AS_GIVEN) -> Array:
        emission = self.emissions(model).table.matrix[order]
        codes = self.codes.flat[: self.batch.n_steps]
        with np.errstate(divide="ignore", invalid="ignore"):
            if emission.shape[1] > codes.size:  # whichever takes fewer logarithms
                return np.asarray(np.log(by_step(emission, codes)))
            return by_step(np.log(emission), codes)

    def count_emissions(self, model: BaseHMM, stats: Stats) -> Outputs:
        outputs = self.infer("counts", model)
        if "e" in model.params:
            stats["obs"] += outputs.counts.emission
        return outputs
