"""Draw sequences from a model, and paths from their posterior."""

import numpy as np

from hmrnn_core.data.batch import check_fits
from hmrnn_core.data.sequences import Sequences
from hmrnn_core.engine.devices import CPU
from hmrnn_core.inference.calls import Parameters, infer, log
from hmrnn_core.inference.filtering import FAINT, inputs_from
from hmrnn_core.kernels.families import sampling
from hmrnn_core.results import Array, PerStep, cut


def sample(given: Parameters, lengths: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The symbols and the states, sequence after sequence."""
    chain, table, _ = given
    transitions = chain.derived.once(
        "running totals", lambda: np.vstack([chain.transition, chain.initial]).cumsum(1)
    )
    emissions = table.derived.once("running totals", lambda: table.matrix.cumsum(1))
    uniforms = rng.random((lengths.sum(), 2))
    symbols = np.empty(len(uniforms), np.int64)
    states = np.empty(len(uniforms), np.int64)
    sampling.sample(
        transitions, emissions, np.ascontiguousarray(lengths), uniforms, symbols, states
    )
    return symbols, states


def sample_paths(
    given: Parameters, data: Sequences, n_paths: int, rng: np.random.Generator
) -> PerStep:
    """Filter forward and draw backward."""
    batch = data.batch
    k = len(given.chain.initial)
    room = batch.room()
    size = int(room.sum())
    n_bytes = 8 * max(size, 1) * (k + 2 * n_paths)
    check_fits(n_bytes, f"a draw with n_paths={n_paths}", "ask for fewer paths or sequences")
    filtered = infer("filter", given._replace(dtype="float64"), data).steps
    spans = np.column_stack([room.cumsum() - room, batch.lengths])
    incoming = np.ones((k + 1, k))
    incoming[:k] = given.chain.transition.T
    uniforms = rng.random((size, n_paths))
    paths = np.full((size, n_paths), -1)
    scratch = np.empty((1, k))
    least = np.empty(len(spans))
    sampling.sample_backward(filtered, incoming, False, spans, uniforms, scratch, paths, least)
    again = np.flatnonzero(least < FAINT)
    if again.size:  # with the same uniforms: fresh ones would bias the draws against rare paths
        CPU.sweep_once("logs", inputs_from(given, data, None), batch, filtered, exactly=again)
        logs = log(incoming)
        sampling.sample_backward(
            filtered, logs, True, spans[again], uniforms, scratch, paths, least
        )
    return cut(paths, batch.lengths, batch.width)
