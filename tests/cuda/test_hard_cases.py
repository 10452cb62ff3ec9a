"""The inputs that break per-step scaling, and impossible ones."""

import numpy as np
import pytest

from tests import cases
from tests.cuda import checks
from tests.cuda.strategies import WARP, forced

pytestmark = pytest.mark.device

NAMES = ("thread", "warp", "chunks_by_thread")
CASES = cases.HARD | {name: case for name, (case, _) in cases.IMPOSSIBLE.items()}
LONG = [name for name, case in CASES.items() if sum(case.lengths) > 100]
# The calls that each long case is hardest for. The simulator has time for these alone.
HARDEST = {
    "lost_state_revives": {"value": np.float64, "summed_gradient": np.float64},
    "lost_state_revives_early": dict.fromkeys(checks.CHECKS, np.float32),
    "lost_in_both_directions": {"smooth": np.float64, "viterbi": np.float32},
    "only_filtering_at_risk": {"filter": np.float64},
    "unreachable_state_fits_best": {"summed_gradient": np.float32},
    "nearly_lost": {"summed_gradient": np.float64, "filter": np.float32},
    "lost_among_healthy": {"gradient": np.float32},
}


def _check(case, name, calls, dtype, warp=WARP):
    with forced(name, warp, sweeps=max(case.lengths) > 1):
        for call in calls:
            checks.CHECKS[call](case, dtype)


@pytest.mark.parametrize("case", [case for case in CASES if case not in LONG])
@pytest.mark.parametrize("name", NAMES)
def test_short(name, case, dtype):
    _check(CASES[case], name, checks.CHECKS, dtype)


@pytest.mark.parametrize(
    ("case", "call", "dtype"), [(case, *each) for case in LONG for each in HARDEST[case].items()]
)
def test_long_by_its_hardest_calls(case, call, dtype):
    """Simulated warps have one thread here, which spares the shuffles."""
    _check(CASES[case], "thread", [call], dtype, warp=1)


@pytest.mark.parametrize("name", ["warp", "chunks_by_thread"])
def test_lost_state_revives(name):
    _check(CASES["lost_state_revives_early"], name, ["summed_gradient", "filter"], np.float32)


@pytest.mark.gpu("the simulator is too slow for every call on every long case")
@pytest.mark.parametrize("name", NAMES)
def test_long_by_every_call(name, dtype):
    for case in LONG:
        _check(CASES[case], name, checks.CHECKS, dtype)


@pytest.mark.parametrize("case", cases.HARD_DENSITIES)
def test_densities(case, dtype):
    with forced("thread"):
        checks.check_gradient(cases.HARD_DENSITIES[case], dtype)
