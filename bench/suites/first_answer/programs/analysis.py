"""A first day's analysis: choose the number of states for pbcseq, and read each model."""

import csv
import json

import hmrnn_core as hmrnn
from bench.workloads import PBCSEQ


def analyse(n_states: range) -> dict[str, float]:
    """The log-likelihood for each number of states."""
    histories: dict[str, list[int]] = {}
    for visit in csv.DictReader(PBCSEQ.read_text().splitlines()):
        histories.setdefault(visit["id"], []).append(int(visit["obs"] or -1))
    data = hmrnn.Sequences(list(histories.values()))
    found = {}
    for k in n_states:
        fit = hmrnn.fit(data, n_states=k, seed=0)
        fit.summary()
        fit.model.viterbi(data)
        fit.model.smooth(data)
        fit.model.forecast(data)
        found[str(k)] = fit.log_likelihood
    return found


if __name__ == "__main__":
    print(json.dumps(analyse(range(2, 7))))
