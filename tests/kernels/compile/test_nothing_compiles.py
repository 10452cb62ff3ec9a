"""With an empty cache, the shipped builds serve every call."""

import logging
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from bench.suites.first_answer.programs import first_calls
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.kernels.cpu import sweeps
from tests.support import cases, compiling, paths, processes, small_kernel


def benchmarked_calls():
    """Those whose first answers the benchmark times, on fewer sizes."""
    first_calls.STATES = (3, 13)
    first_calls.BATCHES = ((20, 30), (1, 10), (1, 2100))
    first_calls.FALLBACK_BATCH = (2, 600)
    for name, interface in first_calls.INTERFACES.items():
        if find_spec(name):
            for _, _, call in interface(first_calls.inputs()):
                call()


def analysis():
    data = hmrnn.HMM(*cases.SMALL).sample(30, n_sequences=40, seed=0).observations
    for k in (2, 3):
        fit = hmrnn.fit(data, n_states=k, seed=0)
        fit.summary()
        fit.standard_errors().intervals()
        fit.model.filter(data, after=fit.model.filter(data))
    hmrnn.fit(np.concatenate(data), n_states=2, restarts=9, max_iter=5, seed=0)
    masks = cases.with_masks(cases.random_case(lengths=(9, 9))).sequences
    hmrnn.fit(hmrnn.Sequences.from_masks(np.array(masks)), n_states=2, max_iter=5, seed=0)


def second_derivatives():
    sharp = torch.tensor([[0, -2000], [-2001, 0], [0, 0]]).double()
    for k, density in ((2, sharp), (3, None), (12, None)):
        moves = torch.eye(k).double().log() if k == 2 else torch.zeros(k, k).double()
        density = torch.ones(5, k).double() if density is None else density

        def score(density, moves=moves):
            return hmm.log_likelihood(moves[0].exp(), moves, log_density=density[None]).sum()

        torch.autograd.functional.hvp(score, density, torch.ones_like(density))


def threaded_calls():
    rng = np.random.default_rng(0)
    large_alphabet = hmrnn.HMM(*cases.random_case(n_symbols=20_000, lengths=()).parameters)
    large_alphabet.expected_counts(rng.integers(20_000, size=(500, 60)))
    large_alphabet.expected_counts(rng.integers(20_000, size=(2, 10)))
    kinds = (bool, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)
    batches = [rng.integers(2, size=(1000, 200)).astype(kind) for kind in kinds]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(hmrnn.HMM(*cases.SMALL).expected_counts, batches))


def make_every_kind_of_call():
    """The thread that specialises runs as it does for a user."""
    warnings.simplefilter("ignore")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    if find_spec("hmmlearn"):
        import joblib

        joblib.cpu_count(only_physical_cores=True)  # k-means has it run lscpu, once in a process
    with compiling.nothing_compiled(), paths.launches() as ran:
        benchmarked_calls()
        analysis()
        second_derivatives()
        threaded_calls()
    configs = {launch.config for launch in ran}
    variants = {(each.shape.layout, each.semiring, each.dtype, each.tangent) for each in configs}
    assert variants == set(sweeps._KEYS), variants ^ set(sweeps._KEYS)


def test_numba_compiles_nothing_and_no_process_is_started(tmp_path):
    processes.run_function(make_every_kind_of_call, HMRNN_CACHE_DIR=str(tmp_path))


def break_both_rules():
    with pytest.raises(AssertionError, match="-V"), compiling.nothing_compiled():
        subprocess.run([sys.executable, "-V"], check=True)
    program = small_kernel.new_program()
    with pytest.raises(AssertionError, match="numba:run_pass"), compiling.nothing_compiled():
        assert program.address


def test_compiling_or_a_child_would_be_noticed(tmp_path):
    processes.run_function(break_both_rules, HMRNN_CACHE_DIR=str(tmp_path))
