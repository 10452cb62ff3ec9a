"""Categorical emissions, which the sweep looks up and counts by itself."""

from typing import Any

import numpy as np

from hmrnn_core.batch import Codes
from hmrnn_core.bindings.hmmlearn.inputs import parameter
from hmrnn_core.bindings.hmmlearn.parts import AS_GIVEN, Outcome, Part, Stats, chain_of
from hmrnn_core.cpu import engine
from hmrnn_core.cpu.engine import CountArrays
from hmrnn_core.kernels.job import Arrays, Call
from hmrnn_core.kernels.packing import code_symbols
from hmrnn_core.results import Array


class SymbolPart(Part):
    def pack(self, model: Any, X: Array) -> None:
        whole = np.array([0, len(X)])
        codes, self.n_symbols, _ = code_symbols(X.ravel(), whole[:1], whole)
        self.codes = Codes(codes)

    def _emission(self, model: Any) -> Array:
        n_symbols = np.shape(model.emissionprob_)[-1]
        if self.n_symbols > n_symbols:
            at = int(np.argmax(self.codes.flat > n_symbols))
            raise ValueError(
                f"X[{self.origin[1] + at}, 0] is {self.codes.flat[at] - 1}, but emissionprob_ has "
                f"only the symbols 0 to {n_symbols - 1}; recode it, or fit with a larger n_features"
            )
        return parameter(model, "emissionprob_", (model.n_components, n_symbols))

    def log_density(self, model: Any, order: slice = AS_GIVEN) -> Array:
        by_symbol, symbols = self._emission(model)[order].T, self.codes.flat[: self.batch.n_steps] - 1
        with np.errstate(divide="ignore"):
            if len(symbols) < len(by_symbol):
                return np.ascontiguousarray(np.log(by_symbol[symbols]))
            return np.asarray(np.log(by_symbol).take(symbols, axis=0))

    def run(self, call: Call, model: Any, results: Array | None) -> Outcome:
        arrays = None if results is None else Arrays(None, results)
        parameters = chain_of(model, self._emission(model))
        return engine.run(call, parameters, self.batch, self.codes, None, arrays)

    def count_emissions(self, model: Any, stats: Stats) -> tuple[Array, CountArrays]:
        scores, counts = self.possible(model, self.run("counts", model, None))
        if "e" in model.params:
            stats["obs"] += counts[2]
        return scores, counts
