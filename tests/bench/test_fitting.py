"""The fitting suite's logic, on small data."""

from functools import partial

import pytest

pytest.importorskip("hmmlearn")

from bench.report.figures import Figures
from bench.suites.fitting import data, races, suite


def test_command_reports_every_table_and_says_what_it_skipped(run, monkeypatch):
    small = {"genome": partial(data.genome, 2, 1500, 300), "mvad": partial(data.real, "mvad", "k5")}
    monkeypatch.delenv("HMRNN_DATA", raising=False)
    monkeypatch.setattr(data, "TARGETS", small)
    monkeypatch.setattr(suite, "RACED", "genome")
    monkeypatch.setattr(races.recovery, "GRID", races.recovery.GRID[:1])
    _, text = run("fitting --tries 2")
    assert text.count("| genome ") == 2
    assert "skipped: set HMRNN_DATA" in text
    assert all(cell in text for cell in ("| section 4.1 ", "| hmmlearn ", "| hmrnn auto "))


def test_states_that_last_thousands_of_steps_are_found_and_a_shortfall_is_shown():
    def verdict(target, n_seeds):
        (line,) = suite.default_lines(Figures(list(races.defaults("", target, n_seeds))))
        return line["Seeds that reach it"]

    target = data.genome(*data.GENOMES[0])
    assert verdict(target, 2) == "2 of 2, met"
    assert verdict(target._replace(best=target.best + 100), 1) == "0 of 1, MISSED"


def test_data_can_be_chosen_by_a_word(run, monkeypatch):
    design = data.Mixture((1, 2), 4, 40, 20, 5, 0.3)
    small = {"mixture": partial(data.mixture, design), "genome": partial(data.genome, 2, 1500, 300)}
    monkeypatch.setattr(data, "TARGETS", small)
    rows, text = run("fitting --data mix --tries 2")
    assert {row.case for row in rows} == {"mixture"}
    assert "2 of 2, met" in text
