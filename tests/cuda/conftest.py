"""Send each test to where its markers say that it runs."""

import inspect
from importlib.util import find_spec

import pytest
import torch

from tests.cuda import workers

if find_spec("numba_cuda") is None:
    collect_ignore_glob = ["test_[!i]*.py"]  # all but test_install.py


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("gpu")
    if marker and not torch.cuda.is_available():
        pytest.skip(f"needs a GPU: {marker.args[0]}")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("compiler"):
        worker = "compiler"
    elif pyfuncitem.get_closest_marker("simulator") or (
        pyfuncitem.get_closest_marker("device") and not torch.cuda.is_available()
    ):
        worker = "simulator"
    else:
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    workers.run(worker, pyfuncitem.obj, {name: pyfuncitem.funcargs[name] for name in names})
    return True


@pytest.fixture(scope="session", autouse=True)
def _stop_workers():
    yield
    workers.stop()
