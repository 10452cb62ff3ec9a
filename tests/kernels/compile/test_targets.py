"""The kernels stay right on processors with narrower registers, with or without shipped builds."""

import logging

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.kernels.chunks import speculation
from hmrnn_core.kernels.compile import store, target
from tests.support import processes

RANDOM_MODELS = "tests/kernels/test_random_models.py"
COUNTS = f"{RANDOM_MODELS}::TestEveryPath::test_weighted_counts_with_three_states"
AVX512, AVX2 = target.X86_LEVELS
ON_AVX2 = {"NUMBA_CPU_NAME": AVX2.cpu, "NUMBA_CPU_FEATURES": AVX2.features}
# Without an empty feature list, Numba adds the host's features to those of the named CPU.
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
# Each layout and each dtype once, since every further variant is a long build.
FEWEST = [
    f"{COUNTS}[{each}-mixing]"
    for each in ("across_sequences-float64", "chunks-float64", "across_states-float32")
]
BROAD = [RANDOM_MODELS, "tests/kernels/test_many_states.py", "tests/engine/test_indexed_chain.py"]


def run_tests(tests, environment):
    report = processes.run_python("-m", "pytest", "-p", "no:cacheprovider", *tests, **environment)
    assert " passed" in report


@pytest.mark.slow
@pytest.mark.skipif(target.host_target() != AVX512, reason="the suite itself runs without AVX-512")
def test_the_builds_for_avx2():
    is_built = (store.SHIPPED / store.VERSION / AVX2.name).exists()
    run_tests(BROAD if is_built else FEWEST, ON_AVX2)


@pytest.mark.slow
def test_a_cpu_without_avx2_compiles_its_own_sweeps():
    run_tests(FEWEST, GENERIC)


def use_two_small_kernels():
    logging.getLogger("hmrnn").addHandler(handler := logging.Handler())
    handler.emit = lambda record: print(record.getMessage())
    assert hmrnn.Sequences([[0, 2], [1]]).codes.flat[:3].tolist() == [1, 3, 2]
    assert speculation.verify(np.ones((4, 2, 2)), np.array([True, False]), True, 1e-9)


def test_a_cpu_without_shipped_builds_compiles_on_demand_and_says_so_once(tmp_path):
    environment = GENERIC | {"HMRNN_CACHE_DIR": str(tmp_path)}
    (said,) = processes.run_function(use_two_small_kernels, **environment).splitlines()
    assert "no ready kernels for this CPU (generic)" in said
    assert str(tmp_path) in said
    assert len(list(tmp_path.rglob("*.o"))) >= 2
    assert not processes.run_function(use_two_small_kernels, **environment)
