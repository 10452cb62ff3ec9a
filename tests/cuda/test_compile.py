"""The kernels compile and link for sm_80 and sm_90, and are launched as their code expects."""

import ctypes
import functools
import re
import shutil

import pytest

from hmrnn_core.engine.masked_block import masked_block
from hmrnn_core.engine.plan import ModelShape
from hmrnn_core.kernels.config import ChainKind, KernelConfig
from hmrnn_core.kernels.cuda import device
from tests.cuda import compiler, ptx
from tests.cuda.launches import META, launches_for, recording

pytestmark = [pytest.mark.compiler, pytest.mark.slow]

ARCHITECTURES = (8, 0), (9, 0, "a")
# The benchmark's workloads, as K, C, N and T.
TUNED = {
    "batch": (8, 16, 4096, 600),
    "cohort": (5, 5, 4_000_000, 8),
    "long": (4, 4, 1, 10_000_000),
    "wide": (64, 256, 1024, 500),
    "huge": (256, 1024, 512, 200),
}
# The most registers, and the most instructions in the forward and the backward time loop. At 168
# registers twelve warps fit on a multiprocessor. `batch` needs all, and is held by its spills.
MOST_REGISTERS = {"cohort": 168, "long": 208, "wide": 168, "huge": 168}
MOST_INSTRUCTIONS = {
    "batch": (365, 245),
    "cohort": (215, 170),
    "long": (175, 180),
    "wide": (835, 955),
    "huge": (890, 810),
}
BY_SEQUENCE = ChainKind(indexed=True, steady=True, exclusive=True)
BY_BOTH = ChainKind(indexed=True, exclusive=True)
SUMMED = ChainKind(indexed=True)
STEADY_AND_SUMMED = ChainKind(indexed=True, steady=True)
# With those, these have every call, source, semiring, chain and layout.
OTHERS = {
    "value_of_any_vectors": ("scaled", "score", ModelShape("float64", 300, 5), 4, 9),
    "smooth_by_block": ("scaled", "smooth", ModelShape("float32", 100), 4, 9),
    "filter_in_chunks": ("scaled", "filter", ModelShape("float32", 9), 1, 9000),
    "filter_tangent": ("scaled", "filter", ModelShape("float32", 2, 0, BY_SEQUENCE, 0, True), 4, 9),
    "filter_gradient": ("scaled", "filter_vjp", ModelShape("float32", 2, 0, SUMMED, 8), 4, 9),
    "viterbi_in_chunks": ("max_plus", "viterbi", ModelShape("float32", 2), 1, 9000),
    "viterbi_by_both": ("max_plus", "viterbi", ModelShape("float64", 40, 0, BY_BOTH, 0), 4, 9),
    "indexed_in_chunks": (
        "scaled",
        "counts",
        ModelShape("float32", 2, 2, STEADY_AND_SUMMED, 3),
        1,
        9000,
    ),
    "exact_counts": ("extended", "counts", ModelShape("float32", 2, 2), 4, 9),
    "exact_curvature": ("extended", "counts", ModelShape("float32", 2, 0, BY_BOTH, 0, True), 4, 9),
}


def _sweeps(launches, semiring):
    return {
        key: launch
        for key, launch in launches.items()
        if isinstance(key, KernelConfig) and key.semiring == semiring
    }


@functools.cache
def _tuned(name):
    k, c, n, t = TUNED[name]
    return _sweeps(launches_for("counts", ModelShape("float32", k, c), n, t), "scaled")


def _check(launch):
    kernel, n_blocks, shared_bytes, _ = launch
    given = compiler.launch(*launch)
    assert given.config.grid == (max(n_blocks, device.LEAST_BLOCKS), 1, 1)
    assert given.config.block == (kernel.width, 1, 1)
    assert given.config.shmem_size == device.RESERVED_BYTES + shared_bytes <= 48 * 1024
    assert not given.library._lto, "a GPU would run other code than the PTX that is tested here"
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
    semiring, *job = OTHERS[name]
    sweeps = _sweeps(launches_for(*job), semiring)
    _check_all([launch for config, launch in sweeps.items() if config.call != "transfer"])


@pytest.mark.parametrize(
    "job",
    [
        ("counts", ModelShape("float32", 2, 2), 1, 9000),
        ("viterbi", ModelShape("float32", 2), 1, 9000),
        ("counts", ModelShape("float64", 40, 2), 1, 9, False),
    ],
    ids=["sums", "best_path", "probabilities"],
)
def test_tables_and_loops(job):
    _check_all(
        [launch for key, launch in launches_for(*job).items() if not isinstance(key, KernelConfig)]
    )


def test_masked_block():
    with recording() as launches:
        for dtype in ("float32", "float64"):
            reals = META.empty((1, 1), dtype)
            masked_block(META, reals, reals, reals, dtype)
    assert len(launches) == 2, "kernels that share their settings share an entry in the cache"
    _check_all(launches.values())


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA toolkit's ptxas")
@pytest.mark.parametrize("name", TUNED)
def test_tuned_sweeps_stay_in_registers(name):
    for launch in _tuned(name).values():
        for architecture in ARCHITECTURES:
            used = ptx.resources(compiler.launch(*launch).library.get_asm_str(architecture))
            registers = used.pop("registers")
            assert name == "batch" or registers <= MOST_REGISTERS[name]
            assert not any(used.values()), used


def _time_loops(launch, architecture):
    """Inside the loops over groups and windows, they are those that read the codes."""
    code = compiler.launch(*launch).library.get_asm_str(architecture)
    loops = ["\n".join(lines) for depth, lines in ptx.loops(code) if depth == 3]
    return [loop for loop in loops if re.search(r"ld\.global\S*\.[su]32", loop)]


@pytest.mark.parametrize("name", TUNED)
def test_time_loops_stay_short(name):
    (launch,) = (launch for config, launch in _tuned(name).items() if config.counts)
    for architecture in ARCHITECTURES:
        sizes = [len(loop.splitlines()) for loop in _time_loops(launch, architecture)]
        for size, most in zip(sizes, MOST_INSTRUCTIONS[name], strict=True):
            assert size <= most


@pytest.mark.parametrize("name", [name for name in TUNED if name != "long"])
def test_float32_time_loops_have_no_float64(name):
    """Beyond a few thousand steps the sweep is float64, so `long` has no such loops."""
    (launch,) = _tuned(name).values()
    for architecture in ARCHITECTURES:
        steps = _time_loops(launch, architecture)
        assert len(steps) >= 2, "forward and back"
        assert all("fma.rn.f32" in loop for loop in steps)
        assert not any(".f64" in loop or "call" in loop for loop in steps)
