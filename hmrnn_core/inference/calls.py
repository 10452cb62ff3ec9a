"""Run a model's parameters on sequences, minding sets of symbols and impossible sequences."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from hmrnn_core.cpu import engine
from hmrnn_core.cpu.engine import CountArrays
from hmrnn_core.cpu.parameters import Parameters
from hmrnn_core.data.batch import Batch, Codes, check_fits
from hmrnn_core.data.sequences import Sequences, check_symbols
from hmrnn_core.kernels.job import Arrays, Call
from hmrnn_core.results import Array, PerStep, cut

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
    codes = Codes(data.codes.flat[data.batch.offsets[n] :])
    length = int(data.batch.lengths[n])
    step = find_failing_step(length, lambda prefix: run("certify", parameters, prefix, codes)[2])
    return ImpossibleSequenceError(
        f"the observations are impossible at sequence {n}, step {step}: no state that can be "
        "reached there can emit them; correct the data, or give that event a probability above 0"
    )


def with_sets(given: Parameters, data: Sequences) -> Parameters:
    """`given`, which must have the data's symbols, with a further column for each of its sets."""
    check_symbols(data, given.model.n_symbols)
    if not data.sets:
        return given
    emission = data.sets.extend(given.emission)
    return Parameters(given.initial, given.transition, emission, given.model.dtype, False)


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
    sets = data.sets
    if sets or data.n_symbols > parameters.model.n_symbols:
        parameters = with_sets(parameters, data)
    weights = data.weighting if call == "counts" else None
    scores, counts, possible = run(call, parameters, data.batch, data.codes, weights, arrays)
    if not possible and strict and call != "score":
        impossible = ~np.isfinite(scores)
        if weights:  # a sequence of weight 0 was never seen
            impossible &= data.raw_weights != 0
        if impossible.any():
            raise _impossible(parameters, data, int(np.argmax(impossible)), run)
    if sets and call == "counts":
        counts = counts[0], counts[1], sets.fold(counts[2], parameters.emission)
    return scores, counts


def per_step(
    call: Call, parameters: Parameters, data: Sequences, predicted: bool = False
) -> tuple[Array, PerStep]:
    """The scores of `call` and its results, in the model's dtype.

    Those of a filter are its filtered states, unless the `predicted` ones are asked for.
    """
    batch, (dtype, k, _, _, _) = data.batch, parameters.model
    lengths, width, (room, real) = batch.lengths, batch.width, batch.count_room(call)
    shape: tuple[int, ...] = (room, k)
    kind, padding = dtype, 0
    if call == "viterbi":
        shape, kind, padding = shape[:1], "int64", -1
    elif call == "pairs":
        shape, lengths, width = (*shape, k), np.maximum(lengths - 1, 0), width and width - 1
    check_fits(math.prod(shape) * (4 if kind == "float32" else 8), "the result")
    results = np.empty(shape, kind) if room == real else np.full(shape, padding, kind)
    scores = infer(call, parameters, data, Arrays.filling(results, predicted))[0]
    return scores.astype(dtype, copy=False), cut(results, lengths, width)
