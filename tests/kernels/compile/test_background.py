"""The thread that makes specialised builds. Each test has a process and a cache of its own."""

import functools
import multiprocessing
import os
import sys
import threading
import traceback

import llvmlite.binding as llvm
import numpy as np
import pytest

import hmrnn_core as hmrnn
from hmrnn_core.kernels.compile import background, machine_code
from hmrnn_core.kernels.cpu import sweeps
from tests.support import cases, paths, processes

SYMBOLS = np.random.default_rng(0).integers(2, size=(9, 30))
DEADLOCK_SECONDS = 60


@pytest.fixture
def run(tmp_path):
    return functools.partial(processes.run_function, HMRNN_CACHE_DIR=str(tmp_path))


def call(name="log_likelihood"):
    """The result's bytes, and the sweep that gave them."""
    with paths.launches() as ran:
        result = getattr(hmrnn.HMM(*cases.SMALL), name)(SYMBOLS)
    return result.tobytes(), ran[0].sweep


def wait_for_builds():
    for thread in threading.enumerate():
        if thread.name == "hmrnn-specialise":
            thread.join()


def start_a_build(meanwhile=lambda: None):
    """Returns `call`'s result once the thread is in a build, where it first runs `meanwhile`."""
    started = threading.Event()
    generate = machine_code.generate

    def announced(*arguments):
        with llvm.ffi.lib._lock:  # as any long call into LLVM holds it
            started.set()
            meanwhile()
        return generate(*arguments)

    machine_code.generate = announced
    sweeps.SECONDS_BEFORE_SPECIALISING = 0
    found = call()
    assert started.wait(DEADLOCK_SECONDS)
    return found


def use_until_specialised():
    sweeps.SECONDS_BEFORE_SPECIALISING = 1000
    before, sweep = call()
    general = sweep.address
    assert threading.active_count() == 1
    sweeps.SECONDS_BEFORE_SPECIALISING = 0.01
    before, sweep = call("smooth")
    while not (background.is_busy() or sweep.is_specialised):
        assert call("smooth")[0] == before
    while background.is_busy():  # the general build goes on serving
        assert call("smooth")[0] == before
    wait_for_builds()
    assert sweep.is_specialised
    assert sweep.address != general
    assert call("smooth")[0] == before
    assert threading.active_count() == 1
    print(before.hex())


def start_specialised():
    machine_code.generate = None
    found, sweep = call("smooth")
    assert sweep.is_specialised
    print(found.hex())


def test_a_build_arrives_after_some_use_and_later_processes_start_with_it(run):
    assert run(use_until_specialised) == run(start_specialised)


def fork_during_a_build():
    forking = threading.Event()
    os.register_at_fork(before=forking.set)
    expected, sweep = start_a_build(lambda: forking.wait(DEADLOCK_SECONDS))

    def work():
        assert call()[0] == expected
        before, own = call("smooth")
        wait_for_builds()
        assert own.is_specialised
        assert call("smooth")[0] == before

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(DEADLOCK_SECONDS)
    assert child.exitcode == 0
    wait_for_builds()
    assert sweep.is_specialised
    assert call()[0] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only dependable on Linux")
def test_a_fork_during_a_build_gives_a_child_that_works_and_builds(run):
    run(fork_during_a_build)


def end_during_a_build():
    os.dup2(1, 2)  # so that any complaint is seen
    start_a_build(threading.main_thread().join)
    call("smooth")  # this one's build is queued


def test_a_process_that_ends_during_a_build_exits_cleanly_and_drops_the_queue(run, tmp_path):
    assert not run(end_during_a_build)
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 1


def other_kinds_of_call():
    for dtype in (np.float64, np.float32):
        for case in (cases.HARD["lost_state_revives"], cases.random_case(n_states=20)):
            model = hmrnn.HMM(*case.parameters, dtype=dtype)
            model.expected_counts(case.sequences)
            model.viterbi(case.sequences)
    hmrnn.fit(SYMBOLS, n_states=2, seed=0, max_iter=3)
    hmrnn.HMM(*cases.SMALL).smooth(np.zeros(5000, np.int8))  # in chunks


def first_use_of_threads():
    hmrnn.HMM(*cases.SMALL).smooth(np.zeros(400_000, np.int8))


def call_during_a_build(name):
    """The build goes on until the calls are done, or until one of them needs LLVM."""
    moved_on = threading.Event()
    start_a_build(lambda: moved_on.wait(DEADLOCK_SECONDS))
    waited = []

    def note_a_wait():
        if threading.current_thread().name != "hmrnn-specialise" and not moved_on.is_set():
            waited.append("".join(traceback.format_stack()))
            moved_on.set()

    lock = type(llvm.ffi.lib._lock)
    enter = lock.__enter__
    lock.__enter__ = lambda self: note_a_wait() or enter(self)
    try:
        globals()[name]()
    finally:
        moved_on.set()
    assert not waited, waited[0]


def test_a_first_call_of_another_kind_does_not_wait_for_a_build(run):
    run(call_during_a_build, other_kinds_of_call.__name__)


def test_a_first_call_on_several_threads_does_not_wait_for_a_build(run):
    run(call_during_a_build, first_use_of_threads.__name__)


def fail_a_build():
    os.dup2(1, 2)
    before, sweep = start_a_build(lambda: 1 / 0)
    wait_for_builds()
    assert not sweep.is_specialised
    assert call()[0] == before
    assert not background.is_busy()


def test_a_build_that_fails_is_reported_once_and_the_general_one_goes_on(run):
    assert run(fail_a_build).count("could not specialise") == 1
