"""hmrnn through NumPy: `expected_counts` on a `Sequences`."""

import hmrnn_core as hmrnn
from bench.adapters.interface import Answer, Pass
from bench.workloads import Problem


def prepare(problem: Problem) -> Pass:
    model = hmrnn.HMM(*problem.parameters, dtype=problem.initial.dtype)
    data = hmrnn.Sequences(problem.observations)

    def run() -> Answer:
        counts = model.expected_counts(data)
        return counts.log_likelihood, counts.initial, counts.transition, counts.emission

    return run
