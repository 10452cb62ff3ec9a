"""hmmlearn in scaling mode. Its E-step is called directly, without `fit`'s checks and M-step."""

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from bench.adapters.interface import Answer, Pass, UnsuitedError, limit_python_loop
from bench.workloads import Problem


def prepare(problem: Problem) -> Pass:
    if problem.initial.dtype != np.float64:
        raise UnsuitedError("computes in float64 only")
    n_sequences, n_steps = problem.observations.shape
    limit_python_loop(n_sequences, "sequences")

    n_states, n_symbols = problem.emission.shape
    model = CategoricalHMM(n_states, n_features=n_symbols, implementation="scaling")
    model.startprob_, model.transmat_, model.emissionprob_ = problem.parameters
    column = problem.observations.reshape(-1, 1)
    lengths = np.full(n_sequences, n_steps) if n_sequences > 1 else None

    def run() -> Answer:
        counts, log_likelihood = model._do_estep(column, lengths)
        return log_likelihood, counts["start"], counts["trans"], counts["obs"]

    return run
