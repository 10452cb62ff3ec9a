"""Categorical emissions, which the sweep looks up and counts by itself."""

import numpy as np
from hmmlearn.base import BaseHMM

from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.bindings.hmmlearn.parts import AS_GIVEN, Outcome, Part, Stats, chain_of
from hmrnn_core.cpu import engine
from hmrnn_core.cpu.engine import CountArrays
from hmrnn_core.data.batch import Codes
from hmrnn_core.kernels.cpu.coding import code_symbols
from hmrnn_core.kernels.job import Arrays, Call
from hmrnn_core.results import Array

SMALL_ALPHABET = 64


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

    def _emission(self, model: BaseHMM) -> Array:
        return parameter(model, "emissionprob_", (model.n_components, self._count_symbols(model)))

    def _few_occur(self, model: BaseHMM) -> bool:
        """Whether it is quicker to read each step's column than the whole table."""
        return self._count_symbols(model) > max(self.batch.n_steps, SMALL_ALPHABET)

    def log_density(self, model: BaseHMM, order: slice = AS_GIVEN) -> Array:
        symbols = self.codes.flat[: self.batch.n_steps] - 1
        with np.errstate(divide="ignore", invalid="ignore"):
            if self._few_occur(model):
                columns = np.take(model.emissionprob_, symbols, axis=1)[order].T
                return np.asarray(np.log(columns, dtype=np.float64, order="C"))
            return np.asarray(np.log(self._emission(model)[order].T).take(symbols, axis=0))

    def run(self, call: Call, model: BaseHMM, results: Array | None) -> Outcome:
        if call != "counts" and self._few_occur(model):
            return super().run(call, model, results)
        arrays = None if results is None else Arrays(None, results)
        parameters = chain_of(model, self._emission(model))
        return engine.run(call, parameters, self.batch, self.codes, None, arrays)

    def count_emissions(self, model: BaseHMM, stats: Stats) -> tuple[Array, CountArrays]:
        scores, counts = self.possible(model, self.run("counts", model, None))
        if "e" in model.params:
            stats["obs"] += counts[2]
        return scores, counts
