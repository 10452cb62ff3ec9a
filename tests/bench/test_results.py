"""The results file, and the page that is rendered from it."""

import shutil
from dataclasses import replace

import pytest

from bench import ROOT, markdown
from bench.__main__ import main
from bench.harness.suite import Part, Table
from bench.report import page, store
from bench.report.rows import Row

RECORDED = ROOT / "bench" / "results"


def row(name, value=1.0):
    suite, part, case, variant = name.split()
    return Row(suite=suite, part=part, case=case, variant=variant, value=value)


def names(rows):
    return [f"{r.suite} {r.part} {r.case} {r.variant} {r.value:g}" for r in rows]


SAVED = [
    row(n) for n in ("s p a us", "s p a peer", "s p b us", "s q a us", "s old a us", "t p a us")
]


def test_a_run_of_some_cases_replaces_those_alone():
    merged = store.merge(SAVED, [row("s p a us", 2)], ["p", "q"], whole=False)
    assert names(merged) == ["s p a us 2", *names(SAVED[2:])]


def test_a_whole_run_replaces_its_part_and_clears_parts_that_are_gone():
    merged = store.merge(SAVED, [row("s p a us", 2)], ["p", "q"], whole=True)
    assert sorted(names(merged)) == ["s p a us 2", "s q a us 1", "t p a us 1"]


def test_the_file_survives_a_round_trip(tmp_path):
    store.save(tmp_path, store.load(RECORDED))
    assert (tmp_path / "results.csv").read_text() == (RECORDED / "results.csv").read_text()


def test_the_recorded_page_is_what_the_results_file_renders(tmp_path):
    pytest.importorskip("hmmlearn")
    pytest.importorskip("matplotlib")
    shutil.copy(RECORDED / "results.csv", tmp_path)
    assert main(["--render", "--output", str(tmp_path)]) == 0
    fresh = (tmp_path / "README.md").read_text()
    assert fresh == (RECORDED / "README.md").read_text(), "run python -m bench --render"
    assert (tmp_path / "passes-float64.png").read_bytes().startswith(b"\x89PNG")


def test_cases_from_another_run_are_named_with_its_conditions():
    part = Part("p", "Title", "Method", None, [Table(lambda case: [{"Time": case.show("us")}])])
    rows = [replace(row(f"s p {case} us"), date=day) for case, day in ("a1", "b2", "c1")]
    *_, most, rest = page.part_blocks(part, rows)
    assert most.startswith("Measured on 1")
    assert rest.startswith("Except for b, float64. Measured on 2")


@pytest.mark.parametrize(
    ("seconds", "text"), [(3.456e-6, "3.46 us"), (999.7e-6, "1 ms"), (0.147, "147 ms"), (2, "2 s")]
)
def test_durations(seconds, text):
    assert markdown.duration(seconds) == text
