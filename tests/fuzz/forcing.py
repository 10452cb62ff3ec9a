"""Send short inputs down the CPU's shortcuts, and record which were taken."""

from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

from hmrnn_core import chunks, plan
from hmrnn_core.cpu import chunks as cpu_chunks
from hmrnn_core.cpu import engine, launch, strategy, vocabulary
from hmrnn_core.data import batch
from tests.fuzz.draw import pick


class Layout(NamedTuple):
    """Sizes that share their builds. Each further layout takes minutes to compile."""

    states: tuple
    symbols: tuple
    settings: dict


_ANY_ROWS = {"MOST_STATES_IN_LANES": 0, "BLOCKS": {32: {}, 64: {}}}
LAYOUTS = {
    "two_in_lanes": Layout((2,), (2, 3), {}),
    "three_in_lanes": Layout((3,), (16, 17), {}),
    # The larger ones span several blocks of a product, so that bands are skipped.
    "rows": Layout((1, 2, 3, 3, 4, 4, 5, 6, 9, 19, 35), (2, 3, 5, 300), _ANY_ROWS),
}


def _watch(patch, owner, name, describe, taken):
    """Add to `taken` what `describe` says of each call's result and arguments."""
    original = getattr(owner, name)

    def watched(*arguments):
        result = original(*arguments)
        taken.update(describe(result, *arguments))
        return result

    patch.setattr(owner, name, watched)


def _describe_launch(_, __, ___, spec, schedule):
    yield f"{spec.arithmetic} {spec.call}{' in chunks' * spec.linked}"
    yield f"{spec.arithmetic} {spec.dtype} {spec.chain}{' with tangents' * spec.tangent}"
    if spec.remembers and schedule.longest > plan.WINDOW_STEPS[1]:
        yield "windows"


@contextmanager
def forced(rng, layout, taken):
    """Drawn thresholds hold in here. The set `taken` gets a name for each path that runs."""
    choose_shape, transfers_pay = strategy.choose_shape, rng.random() < 0.9
    cut = pick(rng, (1, 2, 3, 5, 8, 13, 30)), pick(rng, (0, 1, 4, 30, 30))
    settings = layout.settings | {
        "choose_shape": lambda kind, dtype, _: choose_shape(kind, dtype, np.inf),
        "choose_chunks": lambda kind, *_: (cut[0], 0 if kind.call == "viterbi" else cut[1]),
        "transfers_pay": lambda *_: transfers_pay,
        "SHORTEST_CHUNKED": pick(rng, (2, 2, 10, 2048)),
        "IMBALANCE": 0,
        "WORK_PER_THREAD": 1 if rng.random() < 0.05 else strategy.WORK_PER_THREAD,
        "FIRST_TRY": "extended" if rng.random() < 0.05 else "scaled",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setattr(strategy, name, value)
        patch.setattr(chunks, "FAN_OUT", pick(rng, (2, 3, 32)))
        patch.setattr(plan, "WINDOW_STEPS", (pick(rng, (1, 2, 7, 128)),) * 2)
        patch.setattr(vocabulary, "LEAST_ENTRIES", 0)
        if rng.random() < 0.5:  # the kernel must find out by itself that a chain does not mix
            patch.setattr(engine, "_mixes", lambda parameters, _: parameters is not None)
        _watch(patch, launch.Launch, "__init__", _describe_launch, taken)
        guess = cpu_chunks.Chunks, "_guess"
        _watch(patch, *guess, lambda stood, *_: ["guess stood" if stood else "guess fell"], taken)
        _watch(patch, vocabulary, "find", lambda found, *_: ["vocabulary"] if found else [], taken)
        batch.forget_batches()
        try:
            yield
        finally:
            batch.forget_batches()
