"""Fixtures that repeat a test for each precision and each kernel path."""

import numpy as np
import pytest

from hmrnn_core.cpu import strategy
from hmrnn_core.data import batch
from tests.support.ranks import Pair

pytest.register_assert_rewrite("tests.support.agreement", "tests.support.contract")

# The thresholds that send small inputs down each path.
FORCING = {
    "lanes": {},
    "rows": {"MOST_STATES_IN_LANES": 0},
    "chunks": {
        "SHORTEST_CHUNKED": 2,
        "CHUNK_STEPS": (3, 64),
        "LONGEST_PROBE": 8,
        "IMBALANCE": 0,
    },
    "exact": {"FIRST_TRY": "extended"},
}


@pytest.fixture(params=[np.float64, np.float32], ids=["float64", "float32"])
def dtype(request):
    return request.param


@pytest.fixture(params=FORCING)
def path(request, monkeypatch):
    for name, value in FORCING[request.param].items():
        monkeypatch.setattr(strategy, name, value)
    batch.forget_batches()
    yield request.param
    batch.forget_batches()


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    pair = Pair(tmp_path_factory.mktemp("ranks") / "store")
    yield pair
    pair.close()
