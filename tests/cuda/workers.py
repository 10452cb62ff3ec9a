"""Subprocesses that run single tests, because what they patch would hold for a whole process.

Nothing here may import Numba, which reads its environment when it is imported.
"""

import atexit
import gc
import importlib
import multiprocessing
import os
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest

_RUNNING = {}


def _start(name):
    # The compiler leaves millions of objects, which take seconds to scan and to tear down.
    gc.set_threshold(100_000)
    atexit.register(os._exit, 0)
    os.environ["NUMBA_ENABLE_CUDASIM"] = str(int(name == "simulator"))
    importlib.import_module(f"tests.cuda.{name}").install()


def _call(module, function, arguments):
    try:
        getattr(importlib.import_module(module), function)(**arguments)
    except (Exception, pytest.fail.Exception):
        return traceback.format_exc()
    return None


def run(name, test, arguments):
    """Call `test` in the process where the module `name` is installed, and fail as it does."""
    if name not in _RUNNING:
        context = multiprocessing.get_context("spawn")
        _RUNNING[name] = ProcessPoolExecutor(1, context, _start, (name,))
    try:
        failure = _RUNNING[name].submit(_call, test.__module__, test.__name__, arguments).result()
    except BrokenProcessPool:
        del _RUNNING[name]  # the next test gets a new one
        raise
    if failure:
        pytest.fail(failure, pytrace=False)


def stop():
    while _RUNNING:
        _RUNNING.popitem()[1].shutdown()
