"""Every way of making a fit's passes gives the same fit."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.engine.cpu import strategy
from hmrnn_core.engine.cpu.optimizer import CompiledLoop
from hmrnn_core.fitting.search import drivers
from hmrnn_core.kernels.cpu import threads
from tests.support import agreement, cases, contract, fits, paths

LENGTHS = (40, 0, 1, 33, 2, 17, 0, 9, 26, 5, 12)
WEIGHTS = (1, 2, 0.5, 3, 0, 1, 1, 700, 1, 0.25, 1)
WAYS = ("models", "lanes", "python", "chunks")


@pytest.fixture
def fit_by(monkeypatch):
    """`hmrnn.fit`, made to take one of the `WAYS`."""

    def fit(way, data, **options):
        lanes = set()
        optimize = CompiledLoop.__call__

        def record(loop, *arguments):
            lanes.add(loop.n_models)
            optimize(loop, *arguments)

        settings = paths.FORCING.get(way, {}) | {"models_pay": lambda *_: way == "models"}
        with monkeypatch.context() as patch, paths.forced(**settings), paths.launches() as ran:
            patch.setattr(CompiledLoop, "__call__", record)
            if way == "python":
                patch.setattr(drivers.Driver, "_choose", lambda *_: None)
            found = hmrnn.fit(data(), **options)
        assert lanes == {"models": {strategy.count_models()}, "lanes": {1}}.get(way, set())
        assert any(launch.config.chunked for launch in ran) == (way == "chunks")
        return found

    return fit


@fits.every_method
@pytest.mark.parametrize("extra", ["plain", "weights", "masks", "everything"])
@pytest.mark.parametrize("kind", ["mixing", "left_to_right"])
def test_ways_agree_on_every_run(kind, extra, method, fit_by):
    case = cases.random_case(kind, lengths=LENGTHS)
    case = cases.with_masks(case) if extra in ("masks", "everything") else case
    weights = WEIGHTS if extra in ("weights", "everything") else None
    options = {"start": agreement.model_of(case), "restarts": 11, "max_iter": 3, "seed": 0}
    known = None
    if extra == "everything":
        known = [np.where(np.arange(n) == 4, 1, -1) for n in LENGTHS]
        options |= {"known_states": known, "pseudocounts": 0.5}
    oracle = fits.Oracle(case.sequences, weights, known)
    first, *others = (
        fit_by(way, lambda: agreement.data_of(case, weights), method=method, **options)
        for way in WAYS
    )
    oracle.assert_scores(first)
    for other in others:
        fits.assert_same_fit(other, first, oracle.n_steps)
        contract.assert_log_likelihood(other.restarts, first.restarts, oracle.n_steps)


@fits.every_method
@pytest.mark.parametrize("way", WAYS[:2])
def test_a_run_that_needs_the_exact_redo_disturbs_no_other(way, method, fit_by):
    case = cases.HARD["lost_among_healthy"]
    options = {"start": agreement.model_of(case), "restarts": 5, "max_iter": 2, "seed": 0}
    compiled, plain = (
        fit_by(each, lambda: case.sequences, method=method, **options) for each in (way, "python")
    )
    contract.assert_log_likelihood(compiled.restarts, plain.restarts, sum(case.lengths))


@pytest.mark.parametrize("way", WAYS[:2])
def test_a_sequence_longer_than_a_window_of_history(way, fit_by, monkeypatch):
    monkeypatch.setattr(strategy, "SHORTEST_CHUNKED", 10**6)
    case = cases.random_case(lengths=[9001])
    options = {"start": agreement.model_of(case), "method": "baum-welch", "max_iter": 1}
    fit = fit_by(way, lambda: case.sequences, **options)
    fits.assert_parameters(fit.model, fits.Oracle(case.sequences).update(case.parameters))


@pytest.mark.parametrize("masked", [False, True])
def test_more_states_than_lanes_take(masked, fit_by):
    case = cases.random_case("zeros", 9, 12, lengths=LENGTHS)
    case = cases.with_masks(case) if masked else case
    oracle = fits.Oracle(case.sequences, WEIGHTS)
    options = {"start": agreement.model_of(case), "method": "baum-welch", "max_iter": 2}
    for way in ("lanes", "python"):
        fit = fit_by(way, lambda: agreement.data_of(case, WEIGHTS), **options)
        fits.assert_parameters(fit.model, oracle.update(oracle.update(case.parameters)))
        oracle.assert_scores(fit)


@fits.every_method
@pytest.mark.parametrize("way", WAYS[:2])
def test_threads_and_slices_change_no_bit(way, method, fit_by, monkeypatch):
    case = cases.random_case(lengths=LENGTHS)
    found = []
    monkeypatch.setattr(drivers, "THREADED_WORK", 0)
    for n_threads, work in ((1, drivers.SLICE_WORK), (3, drivers.SLICE_WORK), (2, 10**5)):
        monkeypatch.setattr(threads, "available", lambda n=n_threads: n)
        monkeypatch.setattr(drivers, "SLICE_WORK", work)
        fit = fit_by(way, lambda: case.sequences, n_states=2, restarts=27, seed=0, method=method)
        found.append([fit.history, fit.restarts, fits.flat(fit.model)])
    np.testing.assert_equal(found[1:], found[:1] * 2)
