"""Guess from the parameters how quickly a chain forgets. This only picks kernels, which check."""

import math

import numpy as np

from hmrnn_core.data.batch import Batch
from hmrnn_core.engine import plan
from hmrnn_core.engine.cpu import strategy
from hmrnn_core.engine.inputs import Inputs, SharedChain, Symbols
from hmrnn_core.engine.plan import ModelShape
from hmrnn_core.kernels.chunks import speculation
from hmrnn_core.kernels.semirings.scaled import FLOOR

LONGEST_MEMORY = 2**24


def _log_spread(chain: SharedChain) -> float:
    """The log of the largest transition entry over the smallest."""
    least = float(chain.transition.min())
    largest = float(chain.transition.max())
    if chain.logs:
        return largest - least
    return math.log(largest) - math.log(least) if least > 0 else np.inf


def _ways_in(chain: SharedChain) -> int:
    """The fewest transitions into any one state that are within 1e5 of the largest."""
    largest = chain.transition.max()
    least = largest - math.log(1e5) if chain.logs else largest / 1e5
    return int(np.count_nonzero(chain.transition > least, axis=0).min())


def mixes(inputs: Inputs, model: ModelShape, batch: Batch) -> bool:
    """Whether every state is likely to stay clear of the floor."""
    chain = inputs.chain
    if not isinstance(chain, SharedChain):
        return False
    depth = -math.log(FLOOR[plan.choose_dtype(model, "scaled", batch.longest)])
    spread = chain.derived.once("spread", lambda: _log_spread(chain))
    if batch.longest >= strategy.SHORTEST_CHUNKED:  # see `kernels.sweep.error_bounds`
        return spread + math.log(model.n_states) < 0.35 * depth
    if spread < 0.65 * depth:
        return True
    return chain.derived.once("ways in", lambda: _ways_in(chain)) >= strategy.WAYS_IN


def memory(inputs: Inputs) -> int:
    """About how many steps the chain takes to forget its state, as a power of two.

    Log-densities are assumed to tell the states apart quickly, and so is what an index picks.
    """
    chain, emission, _ = inputs
    if not (isinstance(chain, SharedChain) and isinstance(emission, Symbols)):
        return speculation.SHORTEST_MEMORY
    table = emission.table
    last_chain, found = table.derived.get("memory", (None, 0))
    if last_chain is not chain:
        transition = np.ascontiguousarray(chain.transition, np.float64)
        matrix = np.ascontiguousarray(table.matrix, np.float64)
        steps = speculation.estimate_memory(transition, chain.logs, matrix, table.logs)
        steps = min(max(steps, speculation.SHORTEST_MEMORY), LONGEST_MEMORY)
        found = 1 << math.ceil(math.log2(steps))
        table.derived["memory"] = chain, found
    return int(found)
