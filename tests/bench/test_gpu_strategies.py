"""The only test of the benchmarks that reads the library's internals."""

import pytest

from bench.gpu import strategies


def test_each_sanitizer_case_takes_its_own_strategy_on_an_h100():
    pytest.importorskip("numba_cuda")
    from hmrnn_core import Sequences
    from hmrnn_core.cuda import strategy
    from hmrnn_core.plan import Kind, Model

    taken = set()
    for name, draw in strategies.CASES.items():
        problem = draw()
        kind = Kind("counts", "scaled", Model("float32", *problem.emission.shape), None)
        job = kind, "float32", Sequences(problem.observations).lengths, 132
        assert strategy.find_long(*job).any() == (name == "chunks")
        if name not in ("chunks", "exact-redo"):
            taken.add(strategy.choose(*job)[0])
    assert len(taken) == len(strategies.CASES) - 2
