"""The drop-in suite runs, and times nothing whose answer is wrong."""

import pytest

pytest.importorskip("hmmlearn")

from bench.harness.answers import WrongAnswerError
from bench.suites.drop_in import checks, models, suite

SMALL = models.Shape(3, 20)


def test_command_has_a_line_for_each_case(run, monkeypatch):
    monkeypatch.setattr(suite, "SHAPES", (models.Shape(2, 5, n_lengths=2),))
    monkeypatch.setattr(suite, "NEW_SHAPES", (SMALL,))
    monkeypatch.setattr(suite, "GOALS", {("GaussianHMM", SMALL): 3})
    _, text = run("drop_in")
    assert text.count(", 3 x 20 ") == 2
    assert text.count(", 2 x 5..6 ") == len(models.CLASSES) * len(suite.CALLS)


@pytest.mark.parametrize("call", suite.CALLS)
def test_a_wrong_answer_is_caught(call, monkeypatch):
    right = getattr(checks.ours.PoissonHMM, call)
    monkeypatch.setattr(checks.ours.PoissonHMM, call, lambda *given: 1 - right(*given))
    with pytest.raises(WrongAnswerError, match=call):
        checks.check_call("PoissonHMM", call, *models.draw("PoissonHMM", SMALL))
