"""Compiled kernels are kept between processes, beside the CPU's builds."""

import json
from unittest import mock

import pytest

from tests.cuda import compiler
from tests.support import processes

pytestmark = pytest.mark.slow


def _launch(dtype):
    """What the driver is given for the masked block."""
    from hmrnn_core.engine.masked_block import masked_block
    from tests.cuda.launches import META, recording

    reals = META.empty((1, 1), dtype)
    with recording() as launches:
        masked_block(META, reals, reals, reals, dtype)
    (launch,) = launches.values()
    return compiler.launch(*launch)


def _report(*dtypes):
    """Print each kernel's code, and whether it had to be compiled."""
    compiler.install()
    from numba.cuda import codegen, dispatcher

    found = []
    for dtype in dtypes:
        with (
            mock.patch.object(dispatcher, "compile_cuda", wraps=dispatcher.compile_cuda) as lower,
            mock.patch.object(codegen.nvvm, "compile_ir", wraps=codegen.nvvm.compile_ir) as build,
        ):
            code = _launch(dtype).library.get_cubin().code
        found.append((lower.called or build.called, bytes(code).hex()))
    print(json.dumps(found))


def _in_new_process(folder, *dtypes):
    """Whether each kernel was compiled, and each one's code."""
    script = f"from {__name__} import _report; _report(*{dtypes!r})"
    printed = processes.run_python("-c", script, HMRNN_CACHE_DIR=str(folder))
    return zip(*json.loads(printed), strict=True)


def test_kernels_are_loaded_by_later_processes_and_rebuilt_if_damaged(tmp_path):
    compiled, (single,) = _in_new_process(tmp_path, "float32")
    assert compiled == (True,)
    (entry,) = tmp_path.glob("*/cuda/*")

    compiled, (loaded, double) = _in_new_process(tmp_path, "float32", "float64")
    assert compiled == (False, True)
    assert loaded == single != double

    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    compiled, (rebuilt, other) = _in_new_process(tmp_path, "float32", "float64")
    assert compiled == (True, False)
    assert other == double

    compiled, (loaded,) = _in_new_process(tmp_path, "float32")
    assert compiled == (False,)
    assert loaded == rebuilt


def test_a_cache_that_cannot_be_written_costs_only_the_caching(tmp_path):
    (tmp_path / "file").touch()
    compiled, _ = _in_new_process(tmp_path / "file" / "cache", "float32")
    assert compiled == (True,)


@pytest.mark.compiler
def test_the_two_compilers_take_turns_on_the_same_helpers():
    from numba import types

    from hmrnn_core.kernels.compile import lowering
    from hmrnn_core.kernels.cuda.compile import loop_kernel
    from hmrnn_core.kernels.jit import inline, two_sum

    for kind in (types.float32, types.float64):

        @inline
        def add_up(index, values):
            values[index] = two_sum(values[index], values[0])[1]

        kinds = (types.CPointer(kind),)
        assert lowering.lower(add_up, kinds, indexed=True)
        given = compiler.launch(loop_kernel(add_up, kinds), 1, 0, (1, (0,)))
        assert f"add.f{kind.bitwidth}" in given.library.get_asm_str()
