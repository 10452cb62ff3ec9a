"""Living in someone else's process: forks, threads, and global state left as it was found."""

import functools
import gc
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings import torch as hmm
from hmrnn_core.kernels.compile.target import host_target
from tests.support import agreement, cases, contract, processes, small_kernel

# Both are large enough to be spread over threads.
SHAPES = {"many_sequences": (2_000, 200), "one_long_sequence": (1, 400_000)}
N_THREADS = 4


@functools.cache
def large_data(shape):
    return hmrnn.Sequences(np.random.default_rng(0).integers(-1, 2, SHAPES[shape]))


def large_job(shape, parameters=cases.SMALL):
    """Counts through NumPy, and scores and gradients through torch."""
    counts = hmrnn.HMM(*parameters).expected_counts(large_data(shape))
    inputs = agreement.log_tensors(parameters)
    scores = hmm.log_likelihood(*inputs, large_data(shape))
    gradients = torch.autograd.grad(scores.sum(), inputs)
    return [*agreement.parameters_of(counts), *agreement.to_numpy([scores, *gradients])]


def assert_same_answers(actual, expected):
    """For runs whose thread counts, and so whose orders of summation, may differ."""
    for one, other in zip(actual, expected, strict=True):
        contract.assert_counts(one, other)


def run_in_forked_workers(parent_goes_first):
    if parent_goes_first:
        for shape in SHAPES:
            large_job(shape)
    loader = torch.utils.data.DataLoader(
        list(SHAPES),
        batch_size=None,
        collate_fn=large_job,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=processes.HANG_SECONDS / 2,
    )
    for shape, result in zip(SHAPES, list(loader), strict=True):
        assert_same_answers(result, large_job(shape))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only dependable on Linux")
@pytest.mark.parametrize("parent_goes_first", [True, False])
def test_forked_data_loader_workers(parent_goes_first):
    processes.run_function(run_in_forked_workers, parent_goes_first)


def run_in_threads():
    """The threads share packed data, and make the process's first calls."""
    jobs = [(shape, model) for shape in SHAPES for model in (cases.SMALL, cases.PROGRESSIVE)]
    for shape in SHAPES:
        large_data(shape)
    with ThreadPoolExecutor(N_THREADS) as pool:
        results = list(pool.map(lambda job: large_job(*job), jobs * 3))
    for result, expected in zip(results, [large_job(*job) for job in jobs] * 3, strict=True):
        assert_same_answers(result, expected)


def test_several_python_threads():
    processes.run_function(run_in_threads)


def run_with_torch_threads(count):
    torch.set_num_threads(count)
    for shape in SHAPES:
        large_job(shape)
        assert torch.get_num_threads() == count, f"{torch.get_num_threads()} threads after {shape}"


@pytest.mark.parametrize("count", [1, 3])
def test_torch_thread_count_is_left_alone(count):
    processes.run_function(run_with_torch_threads, count)


def subnormals_survive(size):
    """A large size reaches torch's worker threads too, each with flags of its own."""
    smallest = torch.ones(size, dtype=torch.int64).view(torch.float64)
    return bool(((smallest + smallest).view(torch.int64) == 2).all())


@pytest.mark.parametrize("shape", SHAPES)
def test_subnormals_still_work_after_a_call(shape):
    errors = np.geterr()
    large_job(shape, cases.PROGRESSIVE)
    with pytest.raises(hmrnn.ImpossibleSequenceError):
        hmrnn.HMM((1, 0), cases.IDENTITY, cases.IDENTITY).expected_counts(large_data(shape))
    assert subnormals_survive(1)
    assert subnormals_survive(1_000_000)
    assert np.geterr() == errors


def test_flushing_that_the_host_turned_on_stays_on():
    case = cases.HARD["lost_state_revives"]
    # Threads inherit the flags they start under, so any pool must be running beforehand.
    large_job("many_sequences")
    agreement.check_counts(case)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        agreement.check_counts(case)
        assert not subnormals_survive(1)
    finally:
        torch.set_flush_denormal(False)


def test_global_random_state_is_left_alone():
    def states():
        return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002

    before = states()
    for seed in (0, None):
        observations = hmrnn.HMM(*cases.SMALL).sample(20, seed=seed).observations
        hmrnn.fit(observations, n_states=2, n_symbols=2, seed=seed, max_iter=2)
    hmm.HMRNN(2, 2, seed=0)
    hmm.HMRNN.from_hmm(hmrnn.HMM(*cases.SMALL))
    np.testing.assert_equal(states(), before)


@pytest.mark.parametrize("parameters", [cases.SMALL, cases.PROGRESSIVE], ids=["mixing", "zeros"])
@pytest.mark.parametrize("shape", SHAPES)
def test_same_inputs_give_the_same_bits(shape, parameters):
    runs = {b"".join(each.tobytes() for each in large_job(shape, parameters)) for _ in range(4)}
    assert len(runs) == 1


def test_numpy_interface_does_not_import_torch():
    program = (
        "import sys, hmrnn_core as hmrnn;"
        f"hmrnn.HMM(*{cases.SMALL}).expected_counts([0, 1]);"
        "print('torch' in sys.modules)"
    )
    assert processes.run_python("-c", program).strip() == "False"


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        small_kernel.new_program().lower(host_target())
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
