"""The fuzzer's cases, and huge logs, on the device."""

import numpy as np
import pytest

from tests.cuda import checks
from tests.cuda.strategies import DEVICE, SIMULATED, STRATEGIES, forced
from tests.fuzz import draw, torch_calls
from tests.kernels import test_huge_logs

pytestmark = pytest.mark.device

N_CASES, LONGEST = (6, 16) if SIMULATED else (200, 150)


def fuzz(name, dtype, seed, n_cases):
    with forced(name):
        for number in range(n_cases):
            rng = np.random.default_rng([seed, number])
            shared = name.startswith("chunks") or rng.random() < 0.5
            case = draw.logs(rng, STRATEGIES[name].n_states, LONGEST, np.dtype(dtype), shared)
            subject = torch_calls.Subject(case, DEVICE)
            if subject.may_refuse:  # a GPU cannot raise, and gives NaN
                continue
            for check in rng.permutation(list(torch_calls.CHECKS.values()))[:4]:
                check(subject, rng)


@pytest.mark.parametrize("name", ["thread", "warp", "chunks_by_thread", "chunks_by_warp"])
def test_hostile_cases(name, dtype):
    fuzz(name, dtype, 0, N_CASES)


@pytest.mark.parametrize("name", ["chunks_by_thread", "chunks_by_warp"])
def test_a_step_that_is_low_in_every_state(name):
    with forced(name):
        test_huge_logs.check_low_step(checks.on_device, -1e30, np.float64, 20)


def test_paths_that_all_cross_a_mask(dtype):
    with forced("thread"):
        test_huge_logs.check_crossed_mask(checks.on_device, -1e16, dtype)
        with pytest.raises(AssertionError, match="nan should be"):  # a GPU cannot refuse
            test_huge_logs.check_crossed_mask(checks.on_device, -1e18, dtype)
