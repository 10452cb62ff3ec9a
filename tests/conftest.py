"""Fixtures that repeat a test for each precision and each kernel path."""

import numpy as np
import pytest

pytest.register_assert_rewrite("tests.agreement", "tests.contract")


@pytest.fixture(params=[np.float64, np.float32], ids=["float64", "float32"])
def dtype(request):
    return request.param


@pytest.fixture(params=["lanes", "rows", "chunks", "exact"])
def path(request):
    return request.param
