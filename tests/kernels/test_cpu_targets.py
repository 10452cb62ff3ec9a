"""The vector kernels stay right when compiled for processors with narrower registers."""

import llvmlite.binding
import pytest

from tests.support import processes

TESTS = "tests/kernels/test_random_models.py::TestEveryPath::test_weighted_counts_with_three_states"


@pytest.mark.parametrize("target", ["haswell", "generic"])
def test_target(target):
    if target == "haswell" and not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this processor cannot run Haswell's instructions")
    # Without an empty feature list, Numba adds the host's features to those of the named CPU.
    report = processes.run_python(
        *("-m", "pytest", TESTS, "-k", "not exact", "-p", "no:cacheprovider"),
        NUMBA_CPU_NAME=target,
        NUMBA_CPU_FEATURES="",
    )
    assert " passed" in report
