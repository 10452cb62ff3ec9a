"""What `python -m bench` accepts, and what it saves."""

import pytest

pytest.importorskip("hmmlearn")

from bench import command_line, suites
from bench.suites import memory


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("passes --shape 3,4,5", "four positive integers"),
        ("passes --shape 3,4,0,5", "four positive integers"),
        ("pases", "no suite is called pases"),
        ("scaling --parts drawn", "they are growth, cores"),
        ("passes --tries 3", "--tries has no effect"),
        ("fitting --tries 0", "must be 1 or more"),
        ("--pairs 2", "--pairs has no effect"),
        ("--against HEAD --peers", "--peers has no effect"),
        ("memory --against HEAD", "not memory"),
        ("--against no-such-commit", "git knows no commit"),
        ("--against HEAD --output anywhere", "never saved"),
        ("surface --reuse-peers --output anywhere", "never saved"),
        ("first_answer --python no-such-python", "not a program"),
        ("passes --render", "measures nothing"),
        ("--render", "has no results.csv"),
    ],
)
def test_refusals(command, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        command_line.parse(command.split())
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "saved", "whole"),
    [
        ("", True, True),
        ("scaling --parts cores --seconds 2", True, True),
        ("passes --workloads long --dtype float32", True, False),
        ("passes --peers", False, False),
        ("passes --shape 2,2,2,2", False, False),
        ("intervals --simulations 5", False, False),
    ],
)
def test_only_the_usual_cases_are_saved_unasked(command, saved, whole, results):
    parsed = command_line.parse(command.split())
    assert (parsed.folder, parsed.whole) == (results if saved else None, whole)


def test_every_suite_runs_by_default():
    chosen = command_line.parse([]).suites
    assert tuple(suite.name for suite in chosen) == suites.NAMES
    assert tuple(suite.name for suite in chosen if suite.calls) == suites.COMPARABLE


def test_a_part_that_breaks_saves_nothing_and_does_not_stop_the_others(run, monkeypatch):
    monkeypatch.setattr(memory, "CASES", {"broken": None})
    rows, _ = run("memory intervals --parts memory cost", status=1)
    assert {row.suite for row in rows} == {"intervals"}
