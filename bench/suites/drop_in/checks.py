"""Checking our classes against hmmlearn's scaling mode: its log mode loses digits on long data."""

from typing import Any

import numpy as np
from hmmlearn import hmm as theirs

from bench.harness import answers
from bench.suites.drop_in.models import build, fit
from hmrnn_core.bindings import hmmlearn as ours


def check_fit(name: str, data: Any, n_updates: int) -> None:
    fitted = (fit(build(library, name), data, n_updates) for library in (ours, theirs))
    got, expected = ([list(model.monitor_.history), model.transmat_] for model in fitted)
    answers.check_parts(("history", "transitions"), got, expected, "float64")


def _log_probability(model: Any, path: np.ndarray, X: np.ndarray, lengths: Any) -> float:
    rows = path.reshape(1 if lengths is None else len(lengths), -1)
    return (
        np.log(model.startprob_[rows[:, 0]]).sum()
        + np.log(model.transmat_[rows[:, :-1], rows[:, 1:]]).sum()
        + model._compute_log_likelihood(X)[np.arange(len(X)), path].sum()
    )


def check_call(name: str, call: str, data: Any) -> None:
    got = getattr(build(ours, name), call)(*data)
    peer = build(theirs, name)
    if call == "predict":  # two paths may be equally good
        got = _log_probability(peer, got, *data)
        expected = peer.decode(*data)[0]
    else:
        expected = getattr(peer, call)(*data)
    answers.check_parts([f"{name}.{call}"], [got], [expected], "float64")
