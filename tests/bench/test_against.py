"""Comparing two trees."""

import numpy as np
import pytest

from bench import ROOT
from bench.__main__ import main
from bench.against import comparison, export, worker
from bench.harness.answers import WrongAnswerError

# A library with all that the pass needs. With three states its counts are `factor` times too large.
STAND_IN = """
from collections import namedtuple
from hmrnn_core.kernels import compile

Counts = namedtuple("Counts", "log_likelihood initial transition emission")
Sequences = lambda observations: observations

class HMM:
    def __init__(self, *parameters, dtype):
        self.parameters = parameters

    def expected_counts(self, data):
        assert compile.switched
        factor = {factor} if len(self.parameters[0]) == 3 else 1
        return Counts(0.0, *(factor * part for part in self.parameters))
"""
SWITCH = """
switched = []
def specialise_at_once():
    switched.append(True)
"""


def stand_in(folder, factor):
    kernels = folder / "hmrnn_core" / "kernels"
    kernels.mkdir(parents=True)
    (kernels / "__init__.py").touch()
    (kernels / "compile.py").write_text(SWITCH)
    (kernels.parent / "__init__.py").write_text(STAND_IN.format(factor=factor))
    return folder


def test_each_process_has_its_own_tree_and_the_switch(monkeypatch, tmp_path, results, capsys):
    monkeypatch.setattr(export, "resolve", lambda revision: revision)
    monkeypatch.setattr(export, "tree_of", lambda _: stand_in(tmp_path / "then", 2))
    monkeypatch.setattr(comparison, "ROOT", stand_in(tmp_path / "now", 1))
    monkeypatch.setattr(comparison, "ALLOWED_SECONDS", 1e3)
    command = "passes --against old --shape 2,4,5,4 3,4,5,4 --pairs 1 --seconds 0"
    assert main(command.split()) == 1
    text = capsys.readouterr().out
    assert all(part in text for part in ("to the bit", "wrong: result 2 off by", "1 of 2 cases"))
    assert not results.exists()


def test_a_module_from_another_tree_is_refused(tmp_path):
    pytest.importorskip("hmrnn_core")
    with pytest.raises(RuntimeError, match="which is not in"):
        worker.require_origin(tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs git's history")
def test_an_export_is_made_once(monkeypatch, tmp_path):
    monkeypatch.setattr(export, "EXPORTS", tmp_path)
    tree = export.tree_of(export.resolve("HEAD"))
    assert (tree / "hmrnn_core" / "__init__.py").exists()
    (tree / "compiled").touch()
    assert (export.tree_of(tree.name) / "compiled").exists()
    assert list(tmp_path.iterdir()) == [tree]


def test_agreement_says_whether_it_is_to_the_bit():
    answer = np.array([1.0, 2.0])
    assert comparison.agreement([answer], [answer.copy()], "float64") == "to the bit"
    assert "not to the bit" in comparison.agreement([answer], [np.nextafter(answer, 3)], "float64")
    with pytest.raises(WrongAnswerError):
        comparison.agreement([answer], [answer + 1e-6], "float64")


@pytest.mark.parametrize(
    ("then", "now", "holds"),
    [(1e-3, 1.09e-3, True), (1e-3, 1.11e-3, False), (8e-6, 10.9e-6, True), (8e-6, 11.1e-6, False)],
)
def test_a_case_may_lose_a_tenth_or_three_microseconds(then, now, holds):
    assert comparison.Result(best=[then, now]).holds == holds
