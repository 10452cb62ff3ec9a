"""Random ragged models by every strategy."""

import numpy as np
import pytest

from tests.cuda import checks
from tests.cuda.strategies import LENGTHS, SIMULATED, STRATEGIES, forced
from tests.support import cases

pytestmark = pytest.mark.device


def _alternate(*names):
    """One precision for each pair of names, so that each name meets both."""
    return [
        (first, second, (np.float32, np.float64)[(i + j) % 2])
        for i, first in enumerate(names[0])
        for j, second in enumerate(names[1])
    ]


@pytest.mark.parametrize(
    ("name", "call", "dtype"),
    _alternate(STRATEGIES, ("value", "gradient", "filter", "smooth", "viterbi")),
)
def test_symbols(name, call, dtype):
    with forced(name):
        for kind in ("mixing", "zeros", "extreme"):
            case = cases.random_case(kind, STRATEGIES[name].n_states, lengths=LENGTHS)
            checks.CHECKS[call](case, dtype)


@pytest.mark.parametrize("name", STRATEGIES)
def test_doubted_sequences_are_counted_once(name, dtype):
    """Only the last state emits the last symbol, and the way there is far below any floor."""
    case = cases.random_case("mixing", STRATEGIES[name].n_states, 4, lengths=LENGTHS)
    case.initial[-1] = case.transition[:, -1] = 1e-200
    case.emission[-1] = case.emission[:, -1] = 0
    case.emission[-1, -1] = 1
    doubted = [n % 3 == 0 and length > 1 for n, length in enumerate(LENGTHS)]
    for sequence, rare in zip(case.sequences, doubted, strict=True):
        sequence[sequence == 3] = 0
        if rare:
            sequence[1] = 3
    with forced(name) as record:
        checks.check_summed_gradient(case, dtype)
    assert record.doubted[0].tolist() == doubted


@pytest.mark.parametrize(
    ("name", "spread", "dtype"), _alternate(("thread", "four_rows", "chunks_by_thread"), (3, 400))
)
def test_densities(name, spread, dtype):
    k = STRATEGIES[name].n_states
    with forced(name):
        checks.check_gradient(
            cases.random_densities("left_to_right", k, lengths=LENGTHS, spread=spread), dtype
        )


@pytest.mark.parametrize("kind", ["sticky", "left_to_right"])
@pytest.mark.parametrize("name", ["thread", "chunks_by_thread"])
def test_chains_that_hardly_mix(name, kind, dtype):
    case = cases.random_case(kind, 3, lengths=LENGTHS)
    with forced(name):
        checks.check_summed_gradient(case, dtype)
        checks.check_filter(case, dtype)


@pytest.mark.parametrize("name", ["chunks_by_thread", "chunks_by_warp"])
def test_best_path_crosses_boundaries_where_paths_tie(name):
    """Both alternating paths are best, and a switch from one to the other is impossible."""
    model = cases.EVEN, ((0, 1), (1, 0)), (cases.EVEN, cases.EVEN)
    with forced(name):
        checks.check_viterbi(cases.case(model, "0x23", "1x6", "0 1 0"), np.float64)


@pytest.mark.parametrize("name", ["thread", "warp"])
def test_warps_of_32(name):
    lengths = (3, 1, 2) * (11 if name == "thread" or not SIMULATED else 1)
    case = cases.random_case("zeros", STRATEGIES[name].n_states, lengths=lengths)
    with forced(name, warp=32):
        checks.check_summed_gradient(case, np.float32)
