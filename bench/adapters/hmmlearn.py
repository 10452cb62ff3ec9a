"""hmmlearn in scaling mode. Its methods are entered below their checks, which count as packing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from sklearn.utils import check_array

from bench.adapters.interface import Answer, Pass, Run, UnsuitedError, limit_python_loop
from bench.workloads import Problem


def _model(problem: Problem, implementation: str = "scaling") -> CategoricalHMM:
    n_states, n_symbols = problem.emission.shape
    model = CategoricalHMM(n_states, n_features=n_symbols, implementation=implementation)
    model.startprob_, model.transmat_, model.emissionprob_ = (
        np.asarray(probabilities, np.float64) for probabilities in problem.parameters
    )
    return model


def _column(problem: Problem) -> tuple[np.ndarray, np.ndarray | None]:
    n_sequences, n_steps = problem.observations.shape
    limit_python_loop(n_sequences, "sequences")
    lengths = np.full(n_sequences, n_steps) if n_sequences > 1 else None
    return problem.observations.reshape(-1, 1), lengths


def prepare(problem: Problem) -> Pass:
    if problem.initial.dtype != np.float64:
        raise UnsuitedError("computes in float64 only")
    return prepare_counts(problem)


def prepare_counts(problem: Problem, implementation: str = "scaling") -> Pass:
    """Its E-step, in float64 whatever the dtype."""
    model = _model(problem, implementation)
    (column, lengths) = _column(problem)

    def run() -> Answer:
        counts, log_likelihood = model._do_estep(column, lengths)
        return log_likelihood, counts["start"], counts["trans"], counts["obs"]

    return run


def prepare_likelihood(problem: Problem) -> Run:
    model = _model(problem)
    (column, lengths) = _column(problem)
    return lambda: model._score_scaling(column, lengths, compute_posteriors=False)[:1]


def prepare_smooth(problem: Problem) -> Run:
    model = _model(problem)
    (column, lengths) = _column(problem)
    return lambda: model._score_scaling(column, lengths, compute_posteriors=True)[1:]


def prepare_viterbi(problem: Problem) -> Run:
    model = _model(problem)
    columns = list(problem.observations[..., None])
    return lambda: ([model._decode_viterbi(column)[1] for column in columns],)


def prepare_sample(problem: Problem) -> Run:
    model = _model(problem)
    (n_sequences, n_steps) = problem.observations.shape
    model._check = lambda: None
    random = np.random.RandomState(0)

    def run() -> tuple[Any, ...]:
        return tuple(zip(*(model.sample(n_steps, random) for _ in range(n_sequences)), strict=True))

    return run


def _pack(model: CategoricalHMM, symbols: np.ndarray, lengths: Sequence[int]) -> tuple[Any, int]:
    """What its `fit` does to the data before the first E-step."""
    model.n_features = None
    model._check_and_set_n_features(check_array(symbols.reshape(-1, 1)))
    return lengths, model.n_features


def prepare_pack_array(problem: Problem) -> Run:
    model = _model(problem)
    (n_sequences, n_steps) = problem.observations.shape
    lengths = [n_steps] * n_sequences
    return lambda: _pack(model, problem.observations, lengths)


def prepare_pack_list(problem: Problem) -> Run:
    model = _model(problem)
    rows = list(problem.observations)
    return lambda: _pack(model, np.concatenate(rows), list(map(len, rows)))
