"""Send short inputs down the CPU's shortcuts, and record which were taken."""

from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

from hmrnn_core.engine import chunks, plan
from hmrnn_core.engine.cpu import mixing, strategy, vocabulary
from hmrnn_core.engine.cpu.chunks import Cut
from tests.fuzz.draw import pick
from tests.support import paths

MOST_IN_LANES = 10


class Sizes(NamedTuple):
    """A model's sizes, and the members of `strategy` that give it its shape."""

    k: int
    n_symbols: int
    settings: dict


def _across_sequences(rng, _):
    """Few symbols fit in one vector, and many do not."""
    k = pick(rng, (2, 3, rng.integers(1, MOST_IN_LANES + 1), rng.integers(1, MOST_IN_LANES + 1)))
    settings = {"MOST_STATES_IN_LANES": MOST_IN_LANES, "choose_shape": paths.at_crowding(np.inf)}
    return Sizes(int(k), pick(rng, (2, 3, 16, 17)), settings)


def _across_states(rng, dtype):
    """The larger K span several blocks of a product, so that bands are skipped."""
    if rng.random() < 0.75:
        per_thread = pick(rng, paths.CROWDINGS)
        k = pick(rng, (1, 2, 3, 3, 4, 4, 5, 6, 9, 19, 35))
    else:
        per_thread, states = pick(rng, list(paths.shapes_across_states(dtype).values()))
        k = pick(rng, states[:8])
    settings = paths.FORCING["across_states"] | {"choose_shape": paths.at_crowding(per_thread)}
    return Sizes(k, pick(rng, (2, 3, 5, 300)), settings)


# Each draws `Sizes`, given a generator and a dtype.
LAYOUTS = {"across_sequences": _across_sequences, "across_states": _across_states}


def _watch(patch, owner, name, describe, taken):
    """Add to `taken` what `describe` says of each call's result."""
    original = getattr(owner, name)

    def watched(*arguments):
        result = original(*arguments)
        taken.update(describe(result))
        return result

    patch.setattr(owner, name, watched)


def describe_shape(dtype, shape):
    return f"{dtype} {shape}"


def _describe_launch(launch):
    config = launch.config
    chain = "indexed" if config.chain.indexed else "shared"
    in_chunks = " in chunks" * config.chunked
    yield f"{config.semiring} {config.call}{in_chunks}"
    yield f"{config.semiring} {config.dtype} {chain}{' with tangents' * config.tangent}"
    yield f"{chain} on {config.source}{in_chunks}"
    yield f"{config.chain}{in_chunks}"
    if config.semiring != "extended":
        yield config.shape.layout
        yield describe_shape(config.dtype, config.shape)
    if config.shape.layout == "across_sequences":
        yield f"{config.shape.vectors} states on {config.source}"
    if config.stores_history and launch._schedule.longest > launch.args.window:
        yield "windows"


def _describe_speculation(stood):
    yield "speculation stood" if stood else "speculation fell"


@contextmanager
def forced(rng, sizes, taken):
    """Drawn thresholds hold in here. The set `taken` gets a name for each path that runs."""
    transfers_pay = rng.random() < 0.9
    chunk = pick(rng, (1, 2, 3, 5, 8, 13, 30))
    burn_in = pick(rng, (0, 1, 4, 30, 30))
    settings = sizes.settings | {
        "choose_chunks": lambda key, *_: (chunk, 0 if key.call == "viterbi" else burn_in),
        "transfers_pay": lambda *_: transfers_pay,
        "SHORTEST_CHUNKED": pick(rng, (2, 2, 10, 2048)),
        "IMBALANCE": 0,
        "WORK_PER_THREAD": 1 if rng.random() < 0.05 else strategy.WORK_PER_THREAD,
        "FIRST_TRY": "extended" if rng.random() < 0.05 else "scaled",
    }
    with pytest.MonkeyPatch.context() as patch, paths.forced(**settings), paths.launches() as ran:
        patch.setattr(chunks, "FAN_OUT", pick(rng, (2, 3, 32)))
        patch.setattr(plan, "WINDOW_STEPS", (pick(rng, (1, 2, 7, 128)),) * 2)
        patch.setattr(vocabulary, "LEAST_ENTRIES", 0)
        if rng.random() < 0.5:  # the kernel must find out by itself that a chain does not mix
            patch.setattr(mixing, "mixes", lambda _, model, __: not model.chain.indexed)
        _watch(patch, Cut, "speculate", _describe_speculation, taken)
        _watch(patch, vocabulary, "find", lambda found: ["vocabulary"] if found else [], taken)
        yield
    for launch in set(ran):
        taken.update(_describe_launch(launch))
