"""Intervals whose refits sweep the data on the device."""

import numpy as np
import pytest

import hmrnn_core as hmrnn
from tests.cuda.strategies import forced

pytestmark = pytest.mark.device


def test_limits_are_those_of_the_cpu():
    rows = [[0, 0, 1], [1, 1]]
    start = hmrnn.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.9, 0.1], [0.2, 0.8]])
    data = hmrnn.Sequences(rows, weights=[10, 5])
    options = {"start": start, "frozen": ["transition", "emission"]}
    expected = hmrnn.fit(data, **options).standard_errors().intervals()
    with forced("thread"):
        found = hmrnn.fit(data, device="cuda", **options).standard_errors().intervals()
    assert "profile" in found.method["initial"]
    np.testing.assert_allclose(found["initial"], expected["initial"], rtol=1e-6, equal_nan=False)
