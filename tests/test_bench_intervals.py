"""The intervals benchmark's logic, on a few simulations. No test depends on a time."""

import numpy as np

import hmrnn_core as hmrnn
from bench.intervals import __main__ as command
from bench.intervals import simulation

TRUTH = hmrnn.HMM([0.5, 0.3, 0.2], 0.1 + 0.7 * np.eye(3), 0.05 + 0.85 * np.eye(3))


def test_command_reports_every_table(monkeypatch, tmp_path):
    monkeypatch.setattr(command, "NEAR_BOUNDARY", 1e-4)
    command.main(["--simulations", "3", "--output", str(tmp_path)])
    text = (tmp_path / "intervals.md").read_text()
    assert text.count("3 of 3, met") == 21
    assert text.count("| emission[0, 2] ") == 2
    assert "0.00000 to 0.00682 | 0.00000 to 0.00682" in text


def test_states_are_matched_to_the_truth():
    turn = [1, 2, 0]
    parts = TRUTH.initial[turn], TRUTH.transition[turn][:, turn], TRUTH.emission[turn]
    order = simulation.matching(hmrnn.HMM(*parts), TRUTH)
    np.testing.assert_array_equal(simulation.flat(parts, order), simulation.values(TRUTH))


def test_a_missing_interval_and_a_miss_count_against_coverage():
    limits = np.tile(simulation.values(TRUTH) + np.array([[-0.01], [0.01]]), (10, 1, 1))
    limits[0, :, 0] = np.nan
    limits[0, :, 1] += 0.1
    absent, too_high, fine, *_ = command.coverage(TRUTH, limits)
    assert (absent["Intervals"], absent["Coverage"]) == ("9 of 10, MISSED", "90.0%, MISSED")
    assert (too_high["Too high"], too_high["Coverage"]) == ("10.0%", "90.0%, MISSED")
    assert fine["Coverage"] == "100.0%, met"
