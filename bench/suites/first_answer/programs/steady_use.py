"""One pass, over and over. Takes a workload's name, the seconds to go on, and "at-once" or not."""

import json
import sys
from array import array
from time import perf_counter

import numpy as np

import hmrnn_core as hmrnn
from bench import internals
from bench.workloads import WORKLOADS, Workload


def use(workload: Workload, seconds: float) -> list[float]:
    """The time at which each call ended, counted from before the first."""
    problem = workload.draw("float64")
    start = perf_counter()
    model = hmrnn.HMM(*problem.parameters)
    data = hmrnn.Sequences(problem.observations)
    first = last = model.expected_counts(data)
    ends = array("d", [perf_counter() - start])
    while len(ends) < 3 or ends[-1] < ends[0] + seconds:
        last = model.expected_counts(data)
        ends.append(perf_counter() - start)
    if not all(map(np.array_equal, first, last)):
        raise RuntimeError("the last answer differs from the first")
    return ends.tolist()


if __name__ == "__main__":
    if "at-once" in sys.argv[3:]:
        internals.specialise_at_once()
    print(json.dumps(use(WORKLOADS[sys.argv[1]], float(sys.argv[2]))))
