"""The scaling benchmark's settings and reports. No test depends on a time."""

import os
import sys

import pytest

from bench.isolation import fresh_process
from bench.scaling import growth, processors, start_up
from bench.scaling.__main__ import main
from bench.surface.cases import Case
from hmrnn_core.kernels.cpu import machine, threads
from tests import processes


def test_numba_sees_a_fresh_process_s_settings():
    with fresh_process(
        **processors.CORES["One thread"], **processors.TARGETS["Haswell"]
    ) as process:
        assert process.submit(threads.available).result() == 1
        assert process.submit(machine.register_bytes).result() == 32


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_growth_reports_time_and_memory():
    (line,) = growth.compare([(Case(3, 4, 20_000, 10), "n_sequences")], ["smooth"], 0)
    assert not line.notes
    assert line.cells["Goal"].startswith("12x, ")
    assert float(line.cells["Memory"].split()[2]) >= 48  # the larger result's megabytes


def test_a_first_call_is_checked(monkeypatch):
    assert start_up.first_result("likelihood", processes.ROOT, {})["status"] == "ok"
    monkeypatch.setitem(start_up.FIRST_CALLS, "wrong", ("model.n_states", 3))
    outcome = start_up.first_result("wrong", processes.ROOT, {})
    assert outcome == {"status": "failed", "reason": "AssertionError: 2"}


def test_the_read_only_copy_is_the_one_imported_and_stays_as_it_was(tmp_path, monkeypatch):
    start_up.copy_read_only(tmp_path)
    before = set(tmp_path.rglob("*"))
    where = f"int(hmrnn.kernels.__file__.startswith({str(tmp_path)!r}))"
    monkeypatch.setitem(start_up.FIRST_CALLS, "where", (where, 1))
    nowhere = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": os.devnull}
    assert start_up.first_result("where", tmp_path, nowhere)["status"] == "ok"
    assert set(tmp_path.rglob("*")) == before


def test_command_compares_one_core_with_two(tmp_path):
    arguments = ["--parts", "cores", "--shape", "3,4,5,4", "--dtype", "float64", "--seconds", "0"]
    assert main([*arguments, "--output", str(tmp_path)]) == 0
    assert "| 1.7x, " in (tmp_path / "scaling.md").read_text()
