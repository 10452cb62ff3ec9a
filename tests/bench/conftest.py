"""The benchmarks' tests check logic on tiny cases. None depends on a time."""

import logging
import os
from concurrent.futures import Executor, Future

import pytest

from bench import markdown
from bench.__main__ import main
from bench.harness import isolation, peak
from bench.report import page, store


class InThisProcess(Executor):
    """Saves starting an interpreter, and leaves this process's choice of kernels alone."""

    def submit(self, job, /, *arguments, **options):
        future = Future()
        try:
            future.set_result(job(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future


@pytest.fixture(autouse=True)
def results(monkeypatch, tmp_path):
    """Stands in for bench/results."""
    monkeypatch.setattr(markdown, "RESULTS", tmp_path / "results")
    return markdown.RESULTS


@pytest.fixture
def in_process(monkeypatch, caplog):
    caplog.set_level(logging.WARNING, "hmmlearn.hmm")  # so that a suite's change is undone
    monkeypatch.setattr(isolation, "ProcessPoolExecutor", lambda *_: InThisProcess())
    monkeypatch.setattr(peak, "SIZE", 16)


@pytest.fixture
def run(in_process, monkeypatch, tmp_path, capsys):
    """Runs a command, and returns the rows that it saved and the tables that it printed."""
    pytest.importorskip("hmmlearn")
    monkeypatch.setattr(page, "write", lambda _: None)

    def run_command(command, status=0):
        arguments = [*command.split(), "--seconds", "0", "--output", str(tmp_path)]
        assert main(arguments) == status
        return store.load(tmp_path), capsys.readouterr().out

    return run_command


@pytest.fixture(scope="package")
def peers_process():
    """Keeps the peers' threads away from tests that fork."""
    if not os.environ.get("HMRNN_TEST_PEERS"):
        pytest.skip("set HMRNN_TEST_PEERS=1 to test the peers of bench/requirements.txt")
    with isolation.fresh_process() as process:
        yield process


@pytest.fixture
def process_for(request):
    """Where to run an adapter. Those of the peers that are slow to load need asking for."""

    def choose(adapter):
        slow = adapter.module in ("dynamax", "pomegranate", "pyro")
        return request.getfixturevalue("peers_process") if slow else InThisProcess()

    return choose
