"""Starting the thread pool and compiling leave the host process as it was. None imports torch."""

import multiprocessing
import os
import signal
import sys
import threading

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import hmrnn_core as hmrnn
from tests.support import cases, processes


def score_many():
    return hmrnn.HMM(*cases.SMALL).log_likelihood(np.zeros((2_000, 200), int))


def use_threads_then_choose_settings():
    score_many()
    multiprocessing.set_start_method("spawn")
    import torch

    print(torch.get_num_threads())


@pytest.mark.parametrize("asked", ["1", "2"])
def test_openmp_count_and_start_method_stay_the_hosts(asked):
    code = f"from {__name__} import *; use_threads_then_choose_settings()"
    environment = {"OMP_NUM_THREADS": asked, "NUMBA_NUM_THREADS": "3"}
    alone = processes.run_python(
        "-c", "import torch; print(torch.get_num_threads())", **environment
    )
    assert processes.run_python("-c", code, **environment) == alone


def fork_while_another_thread_compiles():
    compiling = threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            threading.Event().wait(0.5)

    threading.Thread(target=compile_slowly).start()
    compiling.wait()
    if not (child := os.fork()):
        signal.alarm(processes.HANG_SECONDS // 2)
        os._exit(int(not np.isfinite(score_many()).all()))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only dependable on Linux")
def test_fork_during_a_compile():
    processes.run_function(fork_while_another_thread_compiles)
