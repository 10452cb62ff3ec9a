"""The fitting benchmark's logic, on small data. No test depends on a time."""

from functools import partial

import pytest

pytest.importorskip("hmmlearn")

from bench.fitting import __main__ as command
from bench.fitting import data, tables
from examples.paper import recovery


def test_command_reports_every_table_and_says_what_it_skipped(monkeypatch, tmp_path):
    small = {"genome": partial(data.genome, 2, 1500, 300), "mvad": partial(data.real, "mvad", "k5")}
    monkeypatch.delenv("HMRNN_DATA", raising=False)
    monkeypatch.setattr(data, "TARGETS", small)
    monkeypatch.setattr(command, "RACED", "genome")
    monkeypatch.setattr(recovery, "GRID", recovery.GRID[:1])
    command.main(["--seconds", "0", "--tries", "2", "--output", str(tmp_path)])
    text = (tmp_path / "fitting.md").read_text()
    assert text.count("| genome ") == 2
    assert "- mvad, skipped: set HMRNN_DATA" in text
    assert all(row in text for row in ("| section 4.1 ", "hmmlearn, 4 fits", '"auto", 2 calls'))


def test_states_that_last_thousands_of_steps_are_found_and_a_shortfall_is_shown():
    target = data.genome(*data.GENOMES[0])
    assert tables.defaults("", target, 2)["Seeds within 0.01"] == "2 of 2, met"
    beyond = target._replace(best=target.best + 100)
    assert tables.defaults("", beyond, 1)["Seeds within 0.01"] == "0 of 1, MISSED"


def test_default_fits_can_be_printed_alone(monkeypatch, tmp_path, capsys):
    design = data.Mixture((1, 2), 4, 40, 20, 5, 0.3)
    small = {"mixture": partial(data.mixture, design), "genome": partial(data.genome, 2, 1500, 300)}
    monkeypatch.setattr(data, "TARGETS", small)
    command.main(["--defaults", "mix", "--tries", "2", "--output", str(tmp_path)])
    text = capsys.readouterr().out
    assert "| mixture " in text
    assert "2 of 2, met" in text
    assert "genome" not in text
    assert not list(tmp_path.iterdir())
