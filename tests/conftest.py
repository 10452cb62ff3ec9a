"""Run the tests on the general builds, and repeat some for each precision and kernel path."""

import math
import os
import tempfile

import numpy as np
import pytest

# Idle threads must not spin while other workers need the cores. OpenMP reads this as it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

pytest.register_assert_rewrite(
    "tests.support.agreement", "tests.support.contract", "tests.support.paths"
)

from hmrnn_core.kernels.cpu import sweeps
from tests.support import paths
from tests.support.ranks import Pair


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    if not hasattr(config, "workerinput"):  # workers inherit the folder, as all subprocesses do
        folder = tempfile.TemporaryDirectory(prefix="hmrnn-cache-")
        config.add_cleanup(folder.cleanup)
        patch.setenv("HMRNN_CACHE_DIR", folder.name)
    # This process starts no specialised build, and takes up none that a subprocess has cached.
    patch.setattr(sweeps, "SECONDS_BEFORE_SPECIALISING", math.inf)
    for program in sweeps._PROGRAMS.values():
        patch.setattr(program, "load_specialised", lambda _: 0)


@pytest.fixture(params=[np.float64, np.float32], ids=["float64", "float32"])
def dtype(request):
    return request.param


@pytest.fixture(params=paths.FORCING)
def path(request):
    """The test fails unless the path runs."""
    with paths.taking(request.param):
        yield request.param


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    pair = Pair(tmp_path_factory.mktemp("ranks") / "store")
    yield pair
    pair.close()
