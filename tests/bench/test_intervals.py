"""The intervals benchmark's logic, on a few simulations."""

import numpy as np

import hmrnn_core as hmrnn
from bench.report.figures import by_case
from bench.suites.intervals import simulation, suite

TRUTH = hmrnn.HMM([0.5, 0.3, 0.2], 0.1 + 0.7 * np.eye(3), 0.05 + 0.85 * np.eye(3))


def test_states_are_matched_to_the_truth():
    turn = [1, 2, 0]
    parts = TRUTH.initial[turn], TRUTH.transition[turn][:, turn], TRUTH.emission[turn]
    order = simulation.matching(hmrnn.HMM(*parts), TRUTH)
    np.testing.assert_array_equal(simulation.flat(parts, order), simulation.values(TRUTH))


def test_command_reports_every_table(run, monkeypatch):
    monkeypatch.setattr(suite, "NEAR_BOUNDARY", 1e-4)
    rows, text = run("intervals --simulations 2")
    assert [row.value for row in rows if row.measure == "intervals"] == [2] * 21
    assert "0.00000 to 0.00682 | 0.00000 to 0.00682" in text


def test_a_missing_interval_and_a_miss_count_against_coverage():
    limits = np.tile(simulation.values(TRUTH) + np.array([[-0.01], [0.01]]), (10, 1, 1))
    limits[0, :, 0] = np.nan
    limits[0, :, 1] += 0.1
    cases = by_case(suite.coverage(TRUTH, limits, seed=0)).values()
    absent, too_high, fine, *_ = (line for case in cases for line in suite.coverage_lines(case))
    assert (absent["Intervals"], absent["Goal"]) == ("9", "at least 92%, MISSED")
    assert (too_high["Too high"], too_high["Coverage"]) == ("10.0%", "90.0%")
    assert fine["Goal"] == "at least 92%, met"
