"""A pytest plugin that turns hmmlearn's own tests on our classes, and notes where the kernels ran.

It changes the whole process, as importing those tests does, so it runs in one of its own.
"""

import json
import math
import os
from collections import defaultdict
from pathlib import Path

import pytest
from hmmlearn import _hmmc, hmm

from hmrnn_core.bindings import hmmlearn as ours
from hmrnn_core.engine.cpu.launch import Launch
from hmrnn_core.kernels.cpu import sweeps

# It demands that the scaling mode raise on an outlier. Ours gives the log mode's fit.
MUST_UNDERFLOW = "test_underflow_from_scaling[scaling]"
RECURSIONS = ("forward_log", "forward_scaling", "viterbi")

ran = defaultdict(lambda: defaultdict(int))  # by test file: launches of our kernels and of theirs


def counted(function, whose):
    def call(*arguments, **options):
        test = os.environ["PYTEST_CURRENT_TEST"]
        ran[Path(test.split("::")[0]).stem][whose] += 1
        return function(*arguments, **options)

    return call


def pytest_configure():
    sweeps.SECONDS_BEFORE_SPECIALISING = math.inf
    for name in ours.__all__:
        setattr(hmm, name, getattr(ours, name))
    Launch.__call__ = counted(Launch.__call__, "ours")
    for name in RECURSIONS:
        setattr(_hmmc, name, counted(getattr(_hmmc, name), "theirs"))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name == MUST_UNDERFLOW:
            item.add_marker(pytest.mark.xfail(raises=pytest.fail.Exception, strict=True))


def pytest_sessionfinish():
    Path(os.environ["KERNEL_REPORT"]).write_text(json.dumps(ran))
