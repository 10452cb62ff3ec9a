"""The only test of the benchmarks that reads the library's internals."""

import pytest

from bench.gpu import strategies


def test_each_sanitizer_case_takes_its_own_strategy_on_an_h100():
    pytest.importorskip("numba_cuda")
    from hmrnn_core import Sequences
    from hmrnn_core.engine.cuda import strategy
    from hmrnn_core.engine.plan import ModelShape, PlanKey

    taken = set()
    for name, draw in strategies.CASES.items():
        problem = draw()
        model = ModelShape("float32", *problem.emission.shape)
        key = PlanKey("counts", "scaled", model, workers=132)
        job = key, "float32", Sequences(problem.observations).lengths
        assert strategy.find_long(*job).any() == (name == "chunks")
        if name not in ("chunks", "exact-redo"):
            taken.add(strategy.choose(*job)[0])
    assert len(taken) == len(strategies.CASES) - 2
