"""`lazy_property`."""

import dataclasses
import os
import signal
import threading

import pytest

import hmrnn_core as hmrnn
from hmrnn_core.inference import filtering
from hmrnn_core.lazy import lazy_property
from tests.support import cases


def test_it_is_computed_once_even_on_a_frozen_dataclass():
    @dataclasses.dataclass(frozen=True)
    class Frozen:
        @lazy_property
        def value(self):
            return object()

    first = Frozen()
    second = Frozen()
    assert first.value is first.value
    assert first.value is not second.value


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_reads_predicted(monkeypatch):
    model = hmrnn.HMM(*cases.SMALL)
    result = model.filter([0, 1])
    expected = model.filter([0, 1]).predicted
    entered = threading.Event()
    released = threading.Event()
    sweep = filtering.filter_from

    def wait_in_the_thread(*arguments, **options):
        if not entered.is_set():
            entered.set()
            released.wait()
        return sweep(*arguments, **options)

    monkeypatch.setattr(filtering, "filter_from", wait_in_the_thread)
    thread = threading.Thread(target=lambda: result.predicted)
    thread.start()
    entered.wait()
    child = os.fork()
    if not child:
        right = False
        try:
            signal.alarm(30)
            right = (result.predicted == expected).all()
        finally:
            os._exit(0 if right else 1)
    released.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
