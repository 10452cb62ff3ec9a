"""A hidden Markov model with categorical emissions, on NumPy arrays of probabilities."""

from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hmrnn_core.alphabet import Alphabet
from hmrnn_core.data.batch import check_fits
from hmrnn_core.data.forms import LabelsLike, Lengths, Seed, StepLike
from hmrnn_core.data.sequences import Data
from hmrnn_core.data.steps import Step
from hmrnn_core.data.values import Labels, check_count, read_lengths
from hmrnn_core.inference import filtering, sampling, streams
from hmrnn_core.inference.calls import Parameters, count, infer, per_step
from hmrnn_core.model import storage
from hmrnn_core.model.parameters import read_model
from hmrnn_core.results import (
    Array,
    BestPath,
    Counts,
    Forecast,
    PerStep,
    Sample,
    cut,
    read_only_copy,
)


class HMM:
    """An immutable model: `initial[state]`, `transition[from, to]`, `emission[state, symbol]`.

    Rows must sum to 1 within 1e-6, unless `normalize` is set to rescale them. `dtype`, float64 or
    float32, is that of the parameters and the results. `labels` names the symbols, and labelled
    data is then matched to the columns of `emission` by name. `step` is the time that one
    transition takes, as in `Sequences.from_frame`; a table with another step is then refused.

    Every call takes a `Sequences`, or the observations and `lengths` to make one from. All but
    `log_likelihood` raise `ImpossibleSequenceError` if a sequence has probability 0.

    These attributes are for the library's own use, and must not be changed:

    - `arrays`: the three parameters, of which `initial`, `transition` and `emission` are copies.
    - `prepared`: the same, as the engine takes them.
    - `alphabet`: matches data to the model's labels and step.
    """

    __slots__ = ("_copies", "alphabet", "arrays", "prepared")

    def __init__(
        self,
        initial: ArrayLike,
        transition: ArrayLike,
        emission: ArrayLike,
        *,
        dtype: DTypeLike = np.float64,
        normalize: bool = False,
        labels: LabelsLike = None,
        step: StepLike = None,
    ) -> None:
        self.arrays = read_model(initial, transition, emission, dtype, normalize)
        initial, transition, emission = (np.asarray(array, np.float64) for array in self.arrays)
        self.prepared = Parameters.of(initial, transition, emission, self.dtype.name, lasting=True)
        self.alphabet = Alphabet(labels, self.n_symbols, step)
        self._copies: dict[int, Array] = {}

    def _public(self, part: int) -> Array:
        """A copy for callers, made once because loops index it."""
        if part not in self._copies:
            self._copies[part] = read_only_copy(self.arrays[part])
        return self._copies[part]

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds the constructor's arguments, and nothing that is derived from them."""
        initial, transition, emission = self.arrays
        return {
            "initial": initial,
            "transition": transition,
            "emission": emission,
            "labels": self.labels,
            "step": self.step,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        HMM.__init__(self, **state, dtype=state["initial"].dtype.name)

    @property
    def initial(self) -> Array:
        return self._public(0)

    @property
    def transition(self) -> Array:
        return self._public(1)

    @property
    def emission(self) -> Array:
        return self._public(2)

    @property
    def n_states(self) -> int:
        return len(self.arrays[0])

    @property
    def n_symbols(self) -> int:
        return int(self.arrays[2].shape[1])

    @property
    def dtype(self) -> np.dtype:
        return self.arrays[0].dtype

    @property
    def labels(self) -> Labels | None:
        """What each column of `emission` stands for, if the symbols have names."""
        return self.alphabet.labels

    @property
    def step(self) -> Step | None:
        """The time that one transition takes, if it is known."""
        return self.alphabet.step

    def __repr__(self) -> str:
        return f"<HMM: {self.n_states} states, {self.n_symbols} symbols, {self.dtype}>"

    def log_likelihood(self, data: Data, *, lengths: Lengths = None) -> Array:
        """Each sequence's log-likelihood, (N,): 0 if it is empty, -inf if it is impossible."""
        scores: Array = infer("score", self.prepared, self.alphabet.read(data, lengths)).scores
        return scores.astype(self.dtype, copy=False)

    def expected_counts(self, data: Data, *, lengths: Lengths = None) -> Counts:
        """How often each start, transition and emission is expected to have happened."""
        scores, counts = count(self.prepared, self.alphabet.read(data, lengths))
        if self.prepared.dtype == "float64":
            return Counts(scores, *counts)
        if max(array.max() for array in counts) > np.finfo(np.float32).max:
            raise ValueError(
                "the weights make counts too large for float32; divide them all by the largest"
            )
        return Counts(*[array.astype(np.float32, copy=False) for array in (scores, *counts)])

    def filter(
        self, data: Data, *, lengths: Lengths = None, after: streams.After = None
    ) -> streams.Resumable:
        """Each step's state given the observations up to it, and given those before it.

        `after` is an earlier result, or its `log_next`, whose sequences these continue. The
        log-likelihoods are then those of the new observations given the earlier ones.
        """
        data = self.alphabet.read(data, lengths)
        return streams.Resumable(streams.resume(self.prepared, data, after, self.step))

    def forecast(
        self, data: Data, n_steps: int = 1, *, lengths: Lengths = None, after: streams.After = None
    ) -> Forecast:
        """The states and symbols of the `n_steps` after each sequence. See `filter` for `after`."""
        data = self.alphabet.read(data, lengths)
        n_steps = check_count(n_steps, "n_steps", 0)
        start = streams.resume(self.prepared, data, after, self.step).start
        return filtering.forecast(self.prepared, data, start, n_steps)

    def smooth(self, data: Data, *, lengths: Lengths = None) -> PerStep:
        """Each step's state given its whole sequence, (N, T, K)."""
        return per_step("smooth", self.prepared, self.alphabet.read(data, lengths))[1]

    def smooth_pairs(self, data: Data, *, lengths: Lengths = None) -> PerStep:
        """The states at steps t and t + 1 given the whole sequence, (N, T - 1, K, K)."""
        return per_step("pairs", self.prepared, self.alphabet.read(data, lengths))[1]

    def viterbi(self, data: Data, *, lengths: Lengths = None) -> BestPath:
        """The most probable path of states through each sequence."""
        scores, path = per_step("viterbi", self.prepared, self.alphabet.read(data, lengths))
        return BestPath(path, scores)

    def sample_paths(
        self, data: Data, n_paths: int = 1, *, seed: Seed = None, lengths: Lengths = None
    ) -> PerStep:
        """Independent draws of each sequence's states from their posterior, (N, T, n_paths)."""
        data = self.alphabet.read(data, lengths)
        n_paths = check_count(n_paths, "n_paths", 0)
        return sampling.sample_paths(self.prepared, data, n_paths, np.random.default_rng(seed))

    def sample(self, n_steps: ArrayLike, *, n_sequences: int = 1, seed: Seed = None) -> Sample:
        """Draw `n_sequences` of `n_steps`, as arrays; or, for a list of `n_steps`, as lists.

        `seed` is anything that `numpy.random.default_rng` takes.
        """
        width = None
        if np.ndim(n_steps) == 0:
            n_sequences = check_count(n_sequences, "n_sequences", 0)
            width = int(read_lengths(np.atleast_1d(n_steps), "n_steps")[0])
            what = f"a sample with n_steps={width} and n_sequences={n_sequences}"
            check_fits(32 * max(width, 1) * n_sequences, what, "ask for less at a time")
            n_steps = np.full(n_sequences, width)
        elif n_sequences != 1:
            raise ValueError("n_steps lists the sequences' lengths; leave n_sequences out")
        lengths = read_lengths(n_steps, "n_steps")
        check_fits(32 * int(lengths.sum()), "a sample of these n_steps", "ask for less at a time")
        drawn = sampling.sample(self.prepared, lengths, np.random.default_rng(seed))
        return Sample(*(cut(flat, lengths, width) for flat in drawn))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to exactly `path`, which holds the old file or the new at all times."""
        storage.save(path, self.arrays, self.labels, self.step)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The model that `save` wrote, bit for bit. Nothing in the file is run."""
        return storage.load(path, cls)
