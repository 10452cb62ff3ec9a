"""The drop-in benchmark runs, and times nothing whose answer is wrong."""

import logging

import pytest

pytest.importorskip("hmmlearn")

from bench import drop_in
from bench.answers import WrongAnswerError

SMALL = drop_in.Shape(3, 20)


@pytest.fixture(autouse=True)
def small(monkeypatch, caplog):
    caplog.set_level(logging.WARNING, "hmmlearn.hmm")  # so that `main`'s change is undone
    monkeypatch.setattr(drop_in, "N_STATES", 2)
    monkeypatch.setattr(drop_in, "SHAPES", (SMALL, drop_in.Shape(1, 5, n_lengths=2)))
    monkeypatch.setattr(drop_in, "FIRST_SIGHT", (SMALL,))
    monkeypatch.setattr(drop_in, "GOALS", {("GaussianHMM", SMALL): 3})


def test_report_has_a_line_for_each_case(tmp_path):
    drop_in.main(["--seconds", "0", "--output", str(tmp_path)])
    report = (tmp_path / "drop_in.md").read_text()
    assert report.count("| 3 x 20") == len(drop_in.CLASSES) + 2
    assert report.count("| 1 x 5..6") == len(drop_in.CLASSES)


@pytest.mark.parametrize("call", drop_in.CALLS)
def test_a_wrong_answer_is_caught(call, monkeypatch):
    right = getattr(drop_in.ours.PoissonHMM, call)
    monkeypatch.setattr(drop_in.ours.PoissonHMM, call, lambda *given: 1 - right(*given))
    with pytest.raises(WrongAnswerError, match=call):
        drop_in.compare_calls("PoissonHMM", SMALL, 0)
