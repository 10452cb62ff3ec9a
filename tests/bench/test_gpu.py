"""The GPU benchmark's logic, without a GPU. No test depends on a time."""

import os
import sys
from time import monotonic
from unittest.mock import MagicMock

import pytest
import torch

from bench import markdown
from bench.adapters import Adapter, torch_device, torch_loop
from bench.gpu import lineup, processes, report, sanitize, suite, waves
from bench.gpu.__main__ import main, parse
from bench.gpu.worker import Worker
from bench.harness import answers
from bench.harness.measure import check_and_time, warm_up
from bench.workloads import Workload

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")

HANG_SECONDS = 600  # only there to end a deadlock
SMALL = Workload("small", 2, 3, 3, 2 * torch_loop.BLOCK_STEPS + 3)


def far_off():
    return monotonic() + HANG_SECONDS


def cells(text, first):
    line = next(line for line in text.splitlines() if line.startswith(f"| {first} "))
    return [cell.strip() for cell in line.split("|")[1:-1]]


def pretend_pytest(monkeypatch, last_line, status):
    script = f"print('...'); print({last_line!r}); raise SystemExit({status})"
    monkeypatch.setattr(suite, "COMMAND", (sys.executable, "-c", script))


@pytest.fixture
def pretend_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a mock")
    monkeypatch.setattr(markdown, "RESULTS", tmp_path)
    monkeypatch.delenv("NUMBA_ENABLE_CUDASIM", raising=False)


def test_a_rehearsal_is_labelled_and_not_saved(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(markdown, "RESULTS", tmp_path)
    pretend_pytest(monkeypatch, "3 tests collected", 0)
    peers = ["jax-scan", "jax-associative"] if os.environ.get("HMRNN_TEST_PEERS") else []
    narrowed = ["--workloads", "long", "--peers", *peers, "--seconds", "0", "--processes", "1"]
    assert main(["--device", "cpu", "--budget", str(HANG_SECONDS), *narrowed]) == 0
    text = capsys.readouterr().out
    assert text.startswith("# REHEARSAL")
    assert "collected but not run" in text
    assert "Not timed" not in text
    assert cells(text, "long")[3] == "1 x 10"
    assert cells(text, "long")[-1] == markdown.ABSENT
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("adapter", lineup.TORCH_PEERS, ids=lambda a: a.name)
def test_torch_peer_agrees_with_the_reference(adapter):
    problem = SMALL.draw("float32")
    ready = warm_up(adapter, problem, device="cpu")
    assert check_and_time(ready, "float32", answers.reference(problem), 0)["error"] < 1e-5


def test_only_a_replay_gives_a_captured_pass_its_answer(monkeypatch):
    monkeypatch.setattr(torch, "cuda", MagicMock())
    replay = torch_device.captured(lambda: (torch.ones(1),), "cuda")
    assert replay()[0].isnan().all()
    torch.cuda.CUDAGraph.return_value.replay.assert_called_once_with()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no CUDA GPU"),
        (["--device", "cpu", "--output", "anywhere"], "never saved"),
        (["--sanitize", "--only", "tests"], "runs alone"),
        (["--processes", "0"], "at least 1"),
    ],
)
def test_refusals(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.usefixtures("pretend_gpu")
def test_only_a_full_run_is_saved_unasked(tmp_path):
    assert parse([]).output == tmp_path
    assert parse(["--workloads", "batch"]).output is None


@pytest.mark.usefixtures("pretend_gpu")
@pytest.mark.parametrize(
    ("last_line", "status", "verdict"),
    [("3 passed", 0, "passed"), ("1 failed, 2 passed", 1, "FAILED"), ("3 skipped", 0, "FAILED")],
)
def test_the_suites_verdict_is_in_the_report_and_the_exit_status(
    last_line, status, verdict, monkeypatch, tmp_path
):
    pretend_pytest(monkeypatch, last_line, status)
    assert main(["--only", "tests", "--output", str(tmp_path)]) == (verdict == "FAILED")
    assert f"Correctness suite: {verdict}" in (tmp_path / "gpu.md").read_text()


def test_a_command_is_ended_at_its_deadline():
    finished = processes.run([sys.executable, "-c", "import signal; signal.pause()"], 0, {})
    assert finished.ending == "out of time"


def test_a_worker_is_ended_at_its_deadline():
    worker = Worker([], "cpu")
    assert worker.receive(0, "warming up")["reason"] == "out of time while warming up"
    worker.send("anything")
    assert worker.receive(far_off(), "being timed")["status"] == "failed"


def test_a_worker_outlives_a_broken_peer_and_an_absent_one():
    broken = Adapter("broken", "peer", "interface", (), "no_such_function")
    worker = Worker([(broken, SMALL), (Adapter("absent", "peer", "absent", ()), SMALL)], "cpu")
    statuses = [worker.receive(far_off(), "warming up")["status"] for _ in worker.jobs]
    worker.stop()
    assert statuses == ["failed", "skipped"]


def test_a_spent_budget_starts_nothing():
    outcomes = waves.measure_all([lineup.GRAPH], [SMALL], "cpu", 0, 1, deadline=0)
    assert outcomes == {
        ("small", "hmrnn-graph"): {"status": "failed", "reason": "no time was left"}
    }


def test_goals_are_judged_on_the_graph_against_the_fastest_peer():
    adapters = [lineup.EAGER, lineup.GRAPH, *lineup.TORCH_PEERS]
    rows = [{"status": "ok", "best_s": seconds} for seconds in (2e-3, 1e-3, 50e-3, 12e-3)]
    rows.append({"status": "wrong", "reason": "counts off"})
    outcomes = {("batch", a.name): row for a, row in zip(adapters, rows, strict=True)}
    text = "\n".join(report.blocks(outcomes, adapters, [lineup.WORKLOADS["batch"]], judged=True))
    assert cells(text, "batch")[-5:] == [
        *("wrong", "loop-compiled", "6.0x", "12.0x"),
        "10x, met; under 500 us, MISSED",
    ]
    assert "- loop-graph on batch, wrong: counts off" in text


def test_a_sanitizers_finding_fails_its_cell_and_the_run(tmp_path):
    mock = tmp_path / "sanitizer"
    mock.write_text('#!/bin/sh\necho "===== SUMMARY of $2"\ntest "$2" = memcheck\n')
    mock.chmod(0o755)
    clean, table = sanitize.run(str(mock), ["warp"], "cuda", 1, far_off())
    assert not clean
    assert cells(table, "warp") == ["warp", "SUMMARY of memcheck", "FAILED, exit status 1"]
