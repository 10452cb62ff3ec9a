"""The first_answer suite's programs and arithmetic. No test builds from an empty cache."""

import sys
from pathlib import Path

import numpy as np
import pytest

from bench import ROOT
from bench.suites.first_answer import install, settling, suite
from bench.suites.first_answer.programs import analysis, first_calls, steady_use
from bench.workloads import Workload

TINY = Workload("", 3, 4, 5, 4)


def ends(*stretches):
    """Of calls that take so many seconds each, for so many seconds."""
    return np.cumsum([each for each, total in stretches for _ in range(round(total / each))])


def test_an_install_has_an_empty_cache_and_only_its_own_library(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with install.with_empty_cache(sys.executable) as fresh:
        assert not Path(fresh.environment["HMRNN_CACHE_DIR"]).exists()
        assert [path.name for path in Path(fresh.environment["PYTHONPATH"]).iterdir()] == ["bench"]
    with install.with_empty_cache(None) as fresh:
        assert fresh.environment["PYTHONPATH"].endswith(str(ROOT))
        assert "numba" in fresh.run("versions")[0]["versions"]
        with pytest.raises(RuntimeError, match="No module named"):
            fresh.run("no_such_program")


def test_the_analysis_finds_the_known_maximum():
    assert analysis.analyse(range(3, 4)) == {
        "3": pytest.approx(suite.PBCSEQ_THREE_STATES, abs=0.01)
    }


@pytest.mark.parametrize("interface", first_calls.INTERFACES)
def test_every_first_call_runs(interface):
    pytest.importorskip(interface)
    calls = first_calls.INTERFACES[interface]([("tiny", TINY.draw("float64"))])
    waits = first_calls.longest_waits(calls)
    assert len(waits) >= 7
    assert all(where.startswith("tiny") for _, where in waits.values())


def test_steady_use_goes_on_long_enough_to_be_read():
    assert settling.read(steady_use.use(TINY, 0)).final > 0


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(0.01, 0.01), (0.002, 1.5), (0.001, 3)], (0.002, 0.001, 1.51)),
        ([(0.01, 0.01), (0.001, 3)], (0.001, 0.001, 0.01)),
        ([(5, 5), (0.001, 3)], (0.001, 0.001, 5)),
        ([(0.002, 0.5), (0.001, 0.001), (0.002, 0.5), (0.001, 3)], (0.002, 0.001, 1.001)),
    ],
    ids=["a swap", "at once", "a slow first call", "one lucky call"],
)
def test_when_the_final_speed_is_reached(stretches, expected):
    assert settling.read(ends(*stretches)) == pytest.approx(expected, abs=0.1, rel=0)
    assert settling.read(ends(*stretches))[:2] == pytest.approx(expected[:2])


@pytest.mark.parametrize(("specialised", "verdict"), [(0.01, "2 s, met"), (0.005, "speed, MISSED")])
def test_command_judges_what_the_programs_find(specialised, verdict, run, monkeypatch):
    def pretend(_, program, *arguments):
        use = [(specialised, 1)] if "at-once" in arguments else [(0.04, 1), (0.01, 3)]
        found = {
            "versions": {"location": "there", "versions": "python 9"},
            "analysis": {"3": suite.PBCSEQ_THREE_STATES},
            "first_calls": None if "hmmlearn" in arguments else {"smooth": (1.5, "K=3")},
            "steady_use": ends(*use),
        }
        return found[program], 3.0

    monkeypatch.setattr(install.Install, "run", pretend)
    rows, text = run("first_answer --workloads paper")
    assert {row.versions for row in rows} == {"python 9"}
    expected = "4 s, met", "1 s, MISSED", "3x, MISSED", "hmmlearn is not installed", verdict
    assert [each for each in expected if each not in text] == []
