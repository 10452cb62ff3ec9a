"""Run a model's parameters on sequences, minding sets of symbols and impossible sequences."""

from bisect import bisect_left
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


def find_failing_step(length: int, certify: Callable[[Batch], bool]) -> int:
    """The step at which a sequence fails, by bisection. `certify` sweeps a batch of one prefix."""
    prefixes = range(1, length)
    return bisect_left(prefixes, True, key=lambda n: not certify(Batch(np.array([n]), None)))


def _impossible(
    parameters: Parameters, data: Sequences, n: int, run: Engine
) -> ImpossibleSequenceError:
    """The error for impossible sequence n."""
    codes = Codes(data._codes.flat[data._batch.offsets[n] :])
    step = find_failing_step(
        int(data.lengths[n]), lambda prefix: run("certify", parameters, prefix, codes)[2]
    )
    return ImpossibleSequenceError(
        f"the observations are impossible at sequence {n}, step {step}: no state that can be "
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
