"""hmrnn's calls on one case, each checked and then timed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

import hmrnn_core as hmrnn
from bench.harness.outcomes import Outcome, timed, untimed
from bench.harness.resident import release_freed_memory
from bench.suites.surface.cases import Case, Data
from bench.suites.surface.truth import Truth

CALLS = (
    *("likelihood", "counts", "filter", "smooth", "viterbi", "sample"),
    *("baum_welch", "gradient", "pack_array", "pack_list"),
)
# A fit makes enough updates to dwarf its set-up, within so much work: steps * (K + 2) ** 2.
UPDATES = (5, 100)
WORK_OF_A_FIT = 2e9


class Ours:
    """A method for each of `CALLS`, which returns what `Truth`'s method of that name takes."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._lengths = data.lengths
        self._model = hmrnn.HMM(*data.parameters, dtype=data.parameters[0].dtype)
        self._even = data.lengths.min() == data.lengths.max()
        self._array = data.symbols.reshape(len(data.lengths), -1) if self._even else data.symbols
        # An (N, 1) array is ambiguous without its lengths.
        self._told = None if self._array.shape[1:] > (1,) else data.lengths
        work = data.symbols.size * (self._model.n_states + 2) ** 2 + 10 * data.parameters[2].size
        self.n_updates = int(np.clip(WORK_OF_A_FIT / work, *UPDATES))

    @cached_property
    def _rows(self) -> list[np.ndarray]:
        return np.split(self._data.symbols, self._lengths.cumsum()[:-1])

    @cached_property
    def _packed(self) -> hmrnn.Sequences:
        return (
            hmrnn.Sequences(self._array, self._told) if self._even else hmrnn.Sequences(self._rows)
        )

    @cached_property
    def gradient(self) -> Callable[[], Any]:
        from bench.adapters import hmrnn_torch  # the other calls do without torch

        return hmrnn_torch.on_sequences(self._data.parameters, self._packed)

    def likelihood(self) -> Any:
        return (self._model.log_likelihood(self._packed),)

    def counts(self) -> Any:
        return self._model.expected_counts(self._packed)

    def filter(self) -> Any:
        return (self._model.filter(self._packed).filtered,)

    def smooth(self) -> Any:
        return (self._model.smooth(self._packed),)

    def viterbi(self) -> Any:
        return (self._model.viterbi(self._packed).path,)

    def sample(self) -> Any:
        if self._even:
            return self._model.sample(self._lengths[0], n_sequences=len(self._lengths), seed=0)
        return self._model.sample(self._lengths, seed=0)

    def baum_welch(self) -> Any:
        fit = hmrnn.fit(
            self._packed, start=self._model, method="baum-welch", max_iter=self.n_updates, tol=0
        )
        if fit.n_iter != self.n_updates:
            raise RuntimeError(f"the fit made {fit.n_iter} updates, not {self.n_updates}")
        return (fit.history,)

    def pack_array(self) -> Any:
        return self._pack(self._array, self._told)

    def pack_list(self) -> Any:
        return self._pack(self._rows, None)

    def _pack(self, observations: Any, lengths: Any) -> Any:
        packed = hmrnn.Sequences(observations, lengths)
        return packed.lengths, packed.n_symbols


def measure_call(ours: Ours, truth: Truth, call: str, seconds: float) -> Outcome:
    try:
        run = getattr(ours, call)
        getattr(truth, call)(*run())
        rounds = ours.n_updates if call == "baum_welch" else 1
        return timed(run, seconds, rounds)
    except Exception as error:
        return untimed(error)


def measure(case: Case, calls: Sequence[str], seconds: float) -> dict[str, Outcome]:
    data = case.data()
    ours = Ours(data)
    truth = Truth(data, case.dtype)
    outcomes = {call: measure_call(ours, truth, call, seconds) for call in calls}
    release_freed_memory()
    return outcomes
