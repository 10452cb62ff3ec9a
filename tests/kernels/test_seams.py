"""The checks at the seams of chunks, on links made by hand: other checks usually come first."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.cpu import chunks
from hmrnn_core.kernels import seams, transfers
from hmrnn_core.kernels.cpu.compile import for_each
from hmrnn_core.kernels.job import ENTRY, EXIT, REACHED, RETURNED
from tests.support import cases

OPENS = np.array([True, False])


def seam(entry, reached, leave, returned):
    """The links of two chunks."""
    links = np.ones((4, 2, 2))
    links[ENTRY, 1] = entry
    links[REACHED, 0] = reached
    links[EXIT, 0] = leave
    links[RETURNED, 1] = returned
    return links


def cross(links):
    scores = np.zeros(2)
    for_each(transfers.cross_seam, 2, 2, 2, 1e6, np.array([0, 5]), links, scores, variant="False")
    return scores[1]


def test_a_false_state_that_later_data_rules_out_is_taken_from_the_score():
    links = seam(entry=(0.5, 0.5), reached=(0.1, 0.9), leave=(1, 0), returned=(2, 0))
    assert cross(links) == pytest.approx(np.log(0.1 / 0.5))


@pytest.mark.parametrize(
    "links",
    [
        seam(entry=(1e-7, 1), reached=(0.5, 0.5), leave=(1, 0), returned=(0, 0)),
        seam(entry=(0.5, 0.5), reached=(1e-7, 1), leave=(1, 0), returned=(0, 0)),
        seam(entry=(1e-7, 1), reached=(1e-7, 1), leave=(0.5, 0.5), returned=(1, 0)),
    ],
)
def test_a_seam_that_could_rest_on_the_floors_of_its_links_is_doubted(links):
    assert np.isnan(cross(links))


@pytest.mark.parametrize("both_ways", [False, True])
def test_a_guess_that_falls_short_in_a_faint_state_fails(both_ways):
    true = 1, 1e-30
    assert seams.verify(seam(true, true, (1, 1), (1, 1)), OPENS, both_ways, 1e-13)
    assert not seams.verify(seam((1, 1e-31), true, (1, 1), (1, 1)), OPENS, both_ways, 1e-13)


def test_many_seams_share_one_allowance(monkeypatch):
    tolerances = []
    verify = seams.verify

    def watch(links, opens, both_ways, tolerance):
        tolerances.append((~opens).sum() * tolerance)
        return verify(links, opens, both_ways, tolerance)

    monkeypatch.setattr(seams, "verify", watch)
    hmrnn.HMM(*cases.SMALL).log_likelihood(np.zeros(5_000_003, np.int8))
    (in_all,) = tolerances
    assert in_all <= chunks.ERROR_OF_ALL_SEAMS["float64"]
