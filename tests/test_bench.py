"""The benchmark's logic: its adapters, checks and reports. No test depends on a time."""

import sys
from itertools import product

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
pytest.importorskip("matplotlib")

from bench import answers, markdown, memory, report, resident, results, training
from bench.__main__ import main
from bench.adapters import NUMPY, OTHERS, OURS, TORCH, TORCH_TENSOR, TORCH_WEIGHTED, Adapter
from bench.isolation import fresh_process
from bench.measure import measure, measure_all
from bench.workloads import WORKLOADS, Workload, upstream_weights

SMALL = Workload("small", 3, 4, 5, 4)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def enumerate_paths(problem):
    initial, transition, emission = problem.parameters
    total, counts = 0.0, [np.zeros_like(p) for p in problem.parameters]
    for symbols in problem.observations:
        paths = np.array(list(product(range(len(initial)), repeat=len(symbols))))
        uses = (paths[:, :1],), (paths[:, :-1], paths[:, 1:]), (paths, symbols)
        joint = np.hstack([initial[uses[0]], transition[uses[1]], emission[uses[2]]]).prod(axis=1)
        total += np.log(joint.sum())
        for count, index in zip(counts, uses, strict=True):
            np.add.at(count, index, joint[:, None] / joint.sum())
    return total, *counts


@pytest.fixture(scope="module")
def exact():
    return enumerate_paths(SMALL.draw("float64"))


@pytest.mark.parametrize("adapter", [NUMPY, TORCH, *OTHERS.values()], ids=lambda a: a.name)
def test_adapter_agrees_with_path_enumeration(adapter, exact):
    with fresh_process() as process:  # keeps the peers' threads away from tests that fork
        for dtype, tolerance in (("float64", 1e-10), ("float32", 1e-5)):
            outcome = process.submit(measure, adapter, SMALL, dtype, exact, 0).result()
            if adapter.role == "peer" and outcome.get("reason", "").endswith("not installed"):
                pytest.skip(outcome["reason"])
            if (adapter.name, dtype) == ("hmmlearn", "float32"):
                assert outcome["status"] == "skipped"
            else:
                assert outcome["status"] == "ok", outcome
                assert outcome["error"] < tolerance


def test_the_weighted_reference_agrees_with_path_enumeration():
    problem = SMALL.draw("float64")
    each = [enumerate_paths(problem._replace(observations=[row])) for row in problem.observations]
    weights = upstream_weights(len(each))
    for got, *parts in zip(answers.reference(problem, weighted=True), *each, strict=True):
        np.testing.assert_allclose(got, np.tensordot(weights, parts, 1), rtol=1e-12)


@pytest.mark.parametrize("factor", [1.000001, np.nan])
@pytest.mark.parametrize("part", range(4))
def test_a_wrong_answer_is_named_and_not_timed(part, factor, exact):
    expected = tuple(value * factor if i == part else value for i, value in enumerate(exact))
    outcome = measure(OTHERS["torch-loop"], SMALL, "float64", expected, 0)
    assert outcome["status"] == "wrong"
    assert answers.PARTS[part] in outcome["reason"]
    assert "best_s" not in outcome


def test_a_peer_that_would_take_too_long_is_skipped_with_the_reason(exact):
    assert measure(OTHERS["torch-loop"], WORKLOADS["long"], "float64", exact, 0) == {
        "status": "skipped",
        "reason": "would loop in Python over 1,000,000 steps",
    }


def test_an_absent_or_broken_peer_does_not_stop_the_run():
    adapters = [
        Adapter("absent", "peer", "absent", ()),
        Adapter("broken", "peer", "numba_loop", (), "no_such_function"),
        OTHERS["numba-loop"],
    ]
    rows = measure_all(adapters, [SMALL], "float64", 0)
    assert [row["status"] for row in rows] == ["skipped", "failed", "ok"]


def invented_run(dtype, ours):
    shared = {"dtype": dtype, "workload": "paper", "peak_flops": 2e9, "goal": 5, "first_call_s": 1}
    shared |= {"n_states": 2, "n_symbols": 2, "n_sequences": 1, "n_steps": 200}
    shared |= dict.fromkeys(("date", "cpu", "threads", "versions", "settings", "reason"), "x")
    rows = [
        (NUMPY.name, "ours", "ok", ours),
        (TORCH.name, "ours", "ok", 100e-6),
        (TORCH_TENSOR.name, "ours", "ok", 110e-6),
        (TORCH_WEIGHTED.name, "ours", "ok", 118e-6),
        ("slow", "peer", "ok", 90e-6),
        ("fast", "peer", "ok", 40e-6),
        ("mistaken", "peer", "wrong", np.nan),
        ("loop", "reference", "ok", 20e-6),
    ]
    return pd.DataFrame(rows, columns=["adapter", "role", "status", "best_s"]).assign(**shared)


def test_report_compares_with_the_fastest_peer_and_not_the_reference():
    text = "\n".join(report.blocks(invented_run("float64", 10e-6)))
    lines = [line for line in text.splitlines() if line.startswith("| paper")]
    comparison, torch = ([cell.strip() for cell in line.split("|")[2:-1]] for line in lines[:2])
    assert comparison[3:] == ["10 us", "fast, 40 us", "4.0x", "5x, MISSED", "24.0%"]
    assert torch == ["100 us of 92 us, MISSED", "110 us of 120 us, met", "118 us of 117 us, MISSED"]
    assert "mistaken on paper, wrong" in text


def test_a_run_replaces_only_its_own_dtype(tmp_path):
    for dtype, ours in (("float64", 1), ("float32", 2), ("float64", 3)):
        saved = results.save(invented_run(dtype, ours), tmp_path / "passes.csv")
    kept = saved[saved.adapter == NUMPY.name]
    assert list(zip(kept["dtype"], kept.best_s, strict=True)) == [("float64", 3), ("float32", 2)]


@pytest.mark.parametrize(
    ("seconds", "text"), [(3.456e-6, "3.46 us"), (999.7e-6, "1 ms"), (0.147, "147 ms"), (2, "2 s")]
)
def test_durations(seconds, text):
    assert markdown.duration(seconds) == text


def test_command_writes_the_results_the_table_and_the_plot(tmp_path):
    arguments = ["--shape", "3,4,5,4", "--peers", "torch-loop", "--seconds", "0"]
    arguments += ["--dtype", "float64"]
    assert main([*arguments, "--output", str(tmp_path)]) == 0
    saved = pd.read_csv(tmp_path / "passes.csv")
    assert list(saved.adapter) == [*(adapter.name for adapter in OURS), "torch-loop"]
    assert (saved.status == "ok").all()
    assert saved[["best_s", "peak_flops", "cpu", "threads", "versions"]].notna().all(axis=None)
    assert "| torch-loop, " in (tmp_path / "passes.md").read_text()
    assert (tmp_path / "passes-float64.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("shape", ["3,4,5", "3,4,0,5", "3,4,5,many"])
def test_a_bad_shape_is_refused(shape, capsys):
    with pytest.raises(SystemExit):
        main(["--shape", shape])
    assert "four positive integers" in capsys.readouterr().err


def test_training_command_reports_both_sizes_and_both_optimisers(tmp_path):
    training.main(["--seconds", "0", "--output", str(tmp_path)])
    text = (tmp_path / "training.md").read_text()
    assert all(part in text for part in ("1 x 200", "256 x 200", "default Adam", "fused Adam"))


@linux_only
def test_peak_growth_sees_a_temporary_array_and_forgets_earlier_peaks():
    np.ones(25_000_000).sum()
    total, growth = resident.peak_growth(lambda: np.ones(10_000_000).sum())
    assert total == 10_000_000
    assert growth == pytest.approx(80e6, rel=0.2)


def test_the_revival_case_defeats_plain_scaling():
    _, _, _, emission_counts = answers.reference(memory.revival(4000))
    assert not emission_counts[0].sum() > 0.99 * 4000


@linux_only
def test_memory_command_reports_both_cases(tmp_path):
    memory.main(["--steps", "4000", "--output", str(tmp_path)])
    assert (tmp_path / "memory.md").read_text().count("MB, met") == 4
