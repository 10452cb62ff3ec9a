"""The scaling suite's settings and reports."""

import sys

import pytest

from bench.harness.isolation import fresh_process
from bench.suites.scaling import growth, processors
from bench.suites.surface.cases import Case


def test_numba_sees_a_fresh_process_s_settings():
    settings = processors.THREADS["hmrnn, one thread"] | processors.TARGETS["hmrnn, Haswell"]
    question = "(c := __import__('numba').config).NUMBA_NUM_THREADS, c.CPU_NAME"
    with fresh_process(**settings) as process:
        assert process.submit(eval, question, {}).result() == (1, "haswell")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_growth_reports_time_and_memory(run, monkeypatch):
    monkeypatch.setattr(growth, "PAIRS", [(Case(3, 4, 200, 10), "n_sequences")])
    rows, text = run("scaling --parts growth --calls smooth")
    assert [row.measure for row in rows] == ["time", "memory"] * 2
    assert text.count("at most 12x, ") == 2


def test_command_compares_one_core_with_two(run):
    _, text = run("scaling --parts cores --shape 3,4,5,4 --dtype float64")
    assert "| at least 1.7x, " in text
