"""The inputs that break per-step scaling, and impossible ones."""

import numpy as np
import pytest

from tests.cuda import checks
from tests.cuda.strategies import WARP, forced
from tests.support import cases

pytestmark = pytest.mark.device

NAMES = ("thread", "warp", "chunks_by_thread")
CASES = cases.HARD | {name: case for name, (case, _) in cases.IMPOSSIBLE.items()}
LONG = [name for name, case in CASES.items() if sum(case.lengths) > 100]


def _check(case, name, calls, dtype, warp=WARP):
    with forced(name, warp, sweeps=max(case.lengths) > 1):
        for call in calls:
            checks.CHECKS[call](case, dtype)


@pytest.mark.parametrize("case", [case for case in CASES if case not in LONG])
@pytest.mark.parametrize("name", NAMES)
def test_short(name, case, dtype):
    _check(CASES[case], name, checks.CHECKS, dtype)


@pytest.mark.parametrize("case", LONG)
def test_long_by_thread(case, dtype):
    """Simulated warps have one thread here, which spares the shuffles."""
    _check(CASES[case], "thread", [c for c in checks.CHECKS if c != "gradient"], dtype, warp=1)


@pytest.mark.parametrize("name", ["warp", "chunks_by_thread"])
def test_lost_state_revives(name):
    _check(CASES["lost_state_revives_early"], name, ["summed_gradient", "filter"], np.float32)


@pytest.mark.gpu("the simulator is too slow for every long case by every strategy")
@pytest.mark.parametrize("name", NAMES)
def test_long_by_every_strategy(name, dtype):
    for case in LONG:
        _check(CASES[case], name, checks.CHECKS, dtype)


@pytest.mark.parametrize("case", cases.HARD_DENSITIES)
def test_densities(case, dtype):
    with forced("thread"):
        checks.check_gradient(cases.HARD_DENSITIES[case], dtype)
