"""The two smallest suites."""

import sys

import numpy as np
import pytest

from bench.harness import answers, resident
from bench.suites import memory, training

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_training_reports_both_sizes_and_both_optimisers(run):
    rows, _ = run("training")
    assert [row.variant for row in rows if row.has_value] == [*training.VARIANTS] * 2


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
def test_memory_reports_both_cases_on_both_inputs(run):
    _, text = run("memory --steps 4000")
    assert text.count("at most 200 MB, ") == 4
