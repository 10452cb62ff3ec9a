"""The checks between chunks, on boundaries made by hand: other checks usually come first."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.engine.cpu import chunks
from hmrnn_core.engine.devices import CPU
from hmrnn_core.kernels.arguments import ENTRY, EXIT, REACHED, RETURNED
from hmrnn_core.kernels.chunks import speculation, transfers
from tests.support import cases

OPENS = np.array([True, False])


def boundary(entry, reached, leave, returned):
    """What enters and leaves two chunks."""
    planes = np.ones((4, 2, 2))
    planes[ENTRY, 1] = entry
    planes[REACHED, 0] = reached
    planes[EXIT, 0] = leave
    planes[RETURNED, 1] = returned
    return planes


def cross(planes):
    scores = np.zeros(2)
    CPU.for_each(transfers.cross_boundary, 2, 2, 2, 1e6, np.array([0, 5]), planes, scores)
    return scores[1]


def test_a_false_state_that_later_data_rules_out_is_taken_from_the_score():
    planes = boundary(entry=(0.5, 0.5), reached=(0.1, 0.9), leave=(1, 0), returned=(2, 0))
    assert cross(planes) == pytest.approx(np.log(0.1 / 0.5))


@pytest.mark.parametrize(
    "planes",
    [
        boundary(entry=(1e-7, 1), reached=(0.5, 0.5), leave=(1, 0), returned=(0, 0)),
        boundary(entry=(0.5, 0.5), reached=(1e-7, 1), leave=(1, 0), returned=(0, 0)),
        boundary(entry=(1e-7, 1), reached=(1e-7, 1), leave=(0.5, 0.5), returned=(1, 0)),
    ],
)
def test_a_boundary_that_could_rest_on_the_floors_of_its_states_is_doubted(planes):
    assert np.isnan(cross(planes))


@pytest.mark.parametrize("both_ways", [False, True])
def test_speculation_that_falls_short_in_a_faint_state_fails(both_ways):
    true = 1, 1e-30
    assert speculation.verify(boundary(true, true, (1, 1), (1, 1)), OPENS, both_ways, 1e-13)
    assert not speculation.verify(
        boundary((1, 1e-31), true, (1, 1), (1, 1)), OPENS, both_ways, 1e-13
    )


def test_many_boundaries_share_one_allowance(monkeypatch):
    tolerances = []
    verify = speculation.verify

    def watch(planes, opens, both_ways, tolerance):
        tolerances.append((~opens).sum() * tolerance)
        return verify(planes, opens, both_ways, tolerance)

    monkeypatch.setattr(speculation, "verify", watch)
    hmrnn.HMM(*cases.SMALL).log_likelihood(np.zeros(5_000_003, np.int8))
    (in_all,) = tolerances
    assert in_all <= chunks.ERROR_OF_ALL_BOUNDARIES["float64"]
