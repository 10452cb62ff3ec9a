"""Memory stays proportionate to the input, and a job that cannot fit says so."""

import re
from pathlib import Path

import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.kernels.cpu import launch
from tests.support import cases, processes

STATUS = Path("/proc/self/status")


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", STATUS.read_text())[1]) * 1024 / 1e6


def print_memory_of_a_long_pass(revives):
    """Ten million steps at K=4, where the pair posteriors alone would take 1,280 MB."""
    if revives:
        initial, transition, _ = cases.random_case("left_to_right", 4, lengths=()).parameters
        model = hmrnn.HMM(initial, transition, [(0.95, 0.05)] + [(0.05, 0.95)] * 3)
    else:
        model = hmrnn.HMM(*cases.random_case("mixing", 4, 2, lengths=()).parameters)
    observations = np.zeros(10_000_000, np.int8)
    observations[:1000] = 1
    model.expected_counts(observations[:200_000])  # Loading kernels takes memory too.
    data = hmrnn.Sequences(observations)
    before = megabytes("VmRSS")
    counts = model.expected_counts(data)
    print(megabytes("VmHWM") - before)
    assert counts.emission.sum() == pytest.approx(len(observations), rel=1e-8)


@pytest.mark.skipif(
    not STATUS.exists() or "VmHWM" not in STATUS.read_text(), reason="needs Linux's peak memory"
)
@pytest.mark.parametrize("revives", [False, True], ids=["scaled", "exact_redo"])
def test_long_pass_needs_under_200_megabytes(revives):
    assert float(processes.run_function(print_memory_of_a_long_pass, revives)) < 200


def test_result_that_cannot_fit_says_how_much_it_needs():
    """The pair posteriors here would take 160 TB, more than a process can address."""
    uniform = np.full((1000, 1000), 1e-3)
    model = hmrnn.HMM(uniform[0], uniform, np.full((1000, 2), 0.5))
    with pytest.raises(MemoryError, match=r"\d ?([MGT]i?B|bytes)"):
        model.smooth_pairs(np.zeros(20_000_000, np.int8))


def test_a_sweep_takes_no_more_working_memory_than_it_has_checked(monkeypatch):
    checked = []
    taken = []
    allocate = launch.Aligned.of
    monkeypatch.setattr("hmrnn_core.engine.cpu.launch.check_fits", lambda n, _: checked.append(n))
    model = hmrnn.HMM(*cases.SMALL)
    data = hmrnn.Sequences(np.zeros((7, 311), np.int8))
    model.expected_counts(data)  # this makes the tables
    monkeypatch.setattr(launch._arena, "kept", allocate(0))
    monkeypatch.setattr(launch.Aligned, "of", lambda n: taken.append(n) or allocate(n))
    model.expected_counts(data)
    assert taken == checked != []
