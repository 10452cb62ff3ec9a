"""The kernels compile and link for sm_80 and sm_90, and are launched as their code expects."""

import ctypes
import functools
import re
import shutil

import pytest

from hmrnn_core.cuda import gpu
from hmrnn_core.kernels.cuda import device
from hmrnn_core.kernels.job import Spec
from hmrnn_core.kernels.masked_block import masked_block
from hmrnn_core.plan import Model
from tests.cuda import compiler, ptx
from tests.cuda.launches import META, launches_for, recording

pytestmark = pytest.mark.compiler

ARCHITECTURES = (8, 0), (9, 0, "a")
# The benchmark's workloads, as K, C, N and T.
TUNED = {
    "batch": (8, 16, 4096, 600),
    "cohort": (5, 5, 4_000_000, 8),
    "long": (4, 4, 1, 10_000_000),
    "wide": (64, 256, 1024, 500),
    "huge": (256, 1024, 512, 200),
}
# With those, these have every call, source, arithmetic, chain and layout.
OTHERS = {
    "value_of_any_cells": ("scaled", "score", Model("float64", 300, 5), 4, 9),
    "smooth_by_block": ("scaled", "smooth", Model("float32", 100), 4, 9),
    "filter_in_chunks": ("scaled", "filter", Model("float32", 9), 1, 9000),
    "filter_tangent": ("scaled", "filter", Model("float32", 2, 0, "by_sequence", True), 4, 9),
    "filter_gradient": ("scaled", "filter_gradient", Model("float32", 2, 0, "by_step"), 4, 9),
    "viterbi_in_chunks": ("max_plus", "viterbi", Model("float32", 2), 1, 9000),
    "viterbi_by_both": ("max_plus", "viterbi", Model("float64", 40, 0, "by_both"), 4, 9),
    "exact_counts": ("extended", "counts", Model("float32", 2, 2), 4, 9),
    "exact_curvature": ("extended", "counts", Model("float32", 2, 0, "by_both", True), 4, 9),
}


def _sweeps(launches, arithmetic):
    return {
        key: launch
        for key, launch in launches.items()
        if isinstance(key, Spec) and key.arithmetic == arithmetic
    }


@functools.cache
def _tuned(name):
    k, c, n, t = TUNED[name]
    return _sweeps(launches_for("counts", Model("float32", k, c), n, t), "scaled")


def _check(launch):
    kernel, n_blocks, shared_bytes, _ = launch
    given = compiler.launch(*launch)
    assert given.config.grid == (max(n_blocks, device.LEAST_BLOCKS), 1, 1)
    assert given.config.block == (kernel.width, 1, 1)
    assert given.config.shmem_size == device.RESERVED_BYTES + shared_bytes <= 48 * 1024
    kinds = {int: "u64", ctypes.c_int64: "u64", ctypes.c_double: "f64"}
    for architecture in ARCHITECTURES:
        code = given.library.get_asm_str(architecture)
        assert f".target sm_{architecture[0]}0" in code
        assert f".maxntid {kernel.width}, 1, 1" in code
        assert ptx.parameter_types(code) == [kinds[type(each)] for each in given.parameters]
        assert given.library.get_cubin(architecture).code.startswith(b"\x7fELF")


def _check_all(launches):
    assert launches
    for launch in launches:
        _check(launch)


@pytest.mark.parametrize("name", TUNED)
def test_tuned_sweeps(name):
    _check_all(_tuned(name).values())


@pytest.mark.parametrize("name", OTHERS)
def test_other_sweeps(name):
    arithmetic, *job = OTHERS[name]
    sweeps = _sweeps(launches_for(*job), arithmetic)
    _check_all([launch for spec, launch in sweeps.items() if spec.call != "transfer"])


@pytest.mark.parametrize(
    "job",
    [
        ("counts", Model("float32", 2, 2), 1, 9000),
        ("viterbi", Model("float32", 2), 1, 9000),
        ("counts", Model("float64", 40, 2), 1, 9, False),
    ],
    ids=["sums", "best_path", "probabilities"],
)
def test_tables_and_loops(job):
    _check_all([launch for key, launch in launches_for(*job).items() if not isinstance(key, Spec)])


def test_masked_block():
    with recording() as launches:
        for dtype in ("float32", "float64"):
            reals, ones = [gpu.empty(META, 1, dtype)] * 4, gpu.empty(META, 1, "int64")
            gpu.for_each(masked_block, 32, 32, (1, 1), *reals, ones)
    assert len(launches) == 2, "kernels that share a name share a file in the cache"
    _check_all(launches.values())


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA toolkit's ptxas")
@pytest.mark.parametrize("name", TUNED)
def test_tuned_sweeps_stay_in_registers(name):
    for launch in _tuned(name).values():
        for architecture in ARCHITECTURES:
            used = ptx.resources(compiler.launch(*launch).library.get_asm_str(architecture))
            assert used.pop("registers") <= 255
            assert not any(used.values()), used


@pytest.mark.parametrize("name", [name for name in TUNED if name != "long"])
def test_float32_time_loops_have_no_float64(name):
    """Beyond a few thousand steps the sweep is float64, so `long` has no such loops.

    Inside the loops over groups and windows, the time loops are those that read the codes.
    """
    (launch,) = _tuned(name).values()
    for architecture in ARCHITECTURES:
        code = compiler.launch(*launch).library.get_asm_str(architecture)
        loops = ["\n".join(lines) for depth, lines in ptx.loops(code) if depth == 3]
        steps = [loop for loop in loops if re.search(r"ld\.global\S*\.[su]32", loop)]
        assert len(steps) >= 2, "forward and back"
        assert all("fma.rn.f32" in loop for loop in steps)
        assert not any(".f64" in loop or "call" in loop for loop in steps)
