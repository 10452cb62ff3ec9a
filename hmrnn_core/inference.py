"""Run a model's parameters on sequences, minding sets of symbols and impossible sequences."""

from collections.abc import Callable

import numpy as np

from hmrnn_core.batch import Batch, Codes
from hmrnn_core.cpu import engine
from hmrnn_core.cpu.engine import CountArrays
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.kernels.job import Arrays, Call
from hmrnn_core.results import Array
from hmrnn_core.sequences import Sequences

Engine = Callable[..., tuple[Array, CountArrays, bool]]  # as `cpu.engine.run`


class ImpossibleSequenceError(ValueError):
    """A sequence has probability 0, and so no posterior."""


def _impossible(
    parameters: Parameters, data: Sequences, n: int, run: Engine
) -> ImpossibleSequenceError:
    """The error for impossible sequence n, whose step is found by bisection."""
    codes = Codes(data._codes.flat[data._batch.offsets[n] :])
    possible, impossible = 0, int(data.lengths[n])
    while impossible - possible > 1:
        middle = (possible + impossible) // 2
        if run("certify", parameters, Batch(np.array([middle]), None), codes)[2]:
            possible = middle
        else:
            impossible = middle
    return ImpossibleSequenceError(
        f"the observations are impossible at sequence {n}, step {possible}: no state that can be "
        "reached there can emit them; correct the data, or give that event a probability above 0"
    )


def infer(
    call: Call,
    parameters: Parameters,
    data: Sequences,
    arrays: Arrays | None = None,
    run: Engine = engine.run,
    strict: bool = True,
) -> tuple[Array, CountArrays]:
    """Each sequence's score, and for "counts" the weighted counts.

    If `strict`, an impossible sequence raises unless the call is "score".
    """
    sets = data._sets
    if sets or data._n_symbols > parameters.model.n_symbols:
        data._check_symbols(parameters.model.n_symbols)
    if sets:
        chain, dtype = (parameters.initial, parameters.transition), parameters.model.dtype
        parameters = Parameters(*chain, sets.extend(parameters.emission), dtype, False)
    weights = data._weighting if call == "counts" else None
    scores, counts, possible = run(call, parameters, data._batch, data._codes, weights, arrays)
    if not possible and strict and call != "score":
        impossible = ~np.isfinite(scores)
        if weights:  # a sequence of weight 0 was never seen
            impossible &= data._weights != 0
        if impossible.any():
            raise _impossible(parameters, data, int(np.argmax(impossible)), run)
    if sets and call == "counts":
        counts = counts[0], counts[1], sets.fold(counts[2], parameters.emission)
    return scores, counts
