"""Send small inputs down each of the CPU's paths, and see which one ran."""

import functools
import itertools
import math
from contextlib import contextmanager

import pytest

from hmrnn_core.engine import cache
from hmrnn_core.engine.cpu import strategy
from hmrnn_core.engine.cpu.launch import Launch
from hmrnn_core.engine.plan import ModelShape, PlanKey

# The thresholds in `strategy` that lead to each path.
FORCING = {
    "across_sequences": {},
    "across_states": {"MOST_STATES_IN_LANES": 0},
    "chunks": {
        "SHORTEST_CHUNKED": 2,
        "CHUNK_STEPS": (3, 64),
        "LONGEST_BURN_IN": 8,
        "IMBALANCE": 0,
        "transfers_pay": lambda *_: True,
    },
    "exact": {"FIRST_TRY": "extended"},
}
# Between them, these numbers of sequences for each thread and of states lead to every shape.
CROWDINGS = (math.inf, 1, 2, 3)
MOST_STATES = 160

_choose_shape = strategy.choose_shape


@contextmanager
def forced(**settings):
    """These members of `strategy` hold in here, and no plan comes in or goes out."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setattr(strategy, name, value)
        cache.plans.clear()
        try:
            yield
        finally:
            cache.plans.clear()


@contextmanager
def launches():
    """A list that gets the `Launch` of each sweep that runs, from Python or in a fit's loop."""
    ran = []
    new_frame = Launch.new_frame

    def recorded(launch):
        ran.append(launch)
        return new_frame(launch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Launch, "new_frame", recorded)
        yield ran


def _can_be_cut(launch):
    """One step cannot be, nor an exact sweep, nor a filter that carries a bound on its error."""
    config = launch.config
    return launch._schedule.longest > 1 and config.semiring != "extended" and config.call != "track"


def assert_taken(path, ran):
    """`path` is a key of `FORCING`. A fast sweep may be followed by an exact one."""
    configs = {launch.config for launch in ran}
    fast = {config for config in configs if config.semiring != "extended"}
    assert configs, "no sweep ran"
    if path == "exact":  # a best path is found in logs, which need no fallback
        assert all(config.semiring == "max_plus" for config in fast), fast
    elif path == "chunks":
        assert fast
        assert any(config.chunked for config in configs) or not any(map(_can_be_cut, ran)), configs
    else:
        assert {config.shape.layout for config in fast} == {path}, fast


@contextmanager
def taking(path):
    """Force a path, and fail unless it runs."""
    with forced(**FORCING[path]), launches() as ran:
        yield ran
    assert_taken(path, ran)


def at_crowding(per_thread):
    """A `choose_shape` that takes every job to have so many sequences for each thread."""
    return lambda key, dtype, _: _choose_shape(key, dtype, per_thread)


def shape_for(n_states, dtype, per_thread):
    """That in which a shared chain's counts are found."""
    key = PlanKey("counts", "scaled", ModelShape(dtype, n_states, n_symbols=2), workers=1)
    return _choose_shape(key, dtype, per_thread)


@functools.cache
def shapes_across_states(dtype):
    """Every shape of a shared chain across states: its crowding, and the K that lead to it."""
    found = {}
    with forced(**FORCING["across_states"]):
        for per_thread, k in itertools.product(CROWDINGS, range(1, MOST_STATES + 1)):
            shape = shape_for(k, dtype, per_thread)
            crowding, states = found.setdefault(shape, (per_thread, []))
            if crowding == per_thread:
                states.append(k)
    return found
