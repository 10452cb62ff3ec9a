"""The first stage: have Numba turn a kernel's Python into LLVM's intermediate representation.

Numba would optimise each helper and make machine code of it. Here they are only inlined and
simplified, so that loops stay whole until their lengths are known, and any target can be built on
any host. Kernels allocate nothing, so the result needs neither Numba nor Python to run.
"""

import gc
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import compiler, typing
from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from hmrnn_core.kernels.compile import machine_code
from hmrnn_core.kernels.cpu import calling
from hmrnn_core.kernels.jit import HELPERS, Helper, Pointer

_registered: set[Helper] = set()


class _Unoptimised(CPUCodeLibrary):
    """A function and its callees, which never become machine code."""

    def add_ir_module(self, module: ir.Module) -> None:
        """Without `noalias`, which inlining turns into metadata that slows every later pass."""
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")  # see `machine_code.generate`
            for argument in function.args:
                argument.attributes.discard("noalias")
        super().add_ir_module(module)

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        machine_code.simplify(self._final_module)

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _compile(helper: Helper, argument_types: Sequence[types.Type]) -> compiler.CompileResult:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.forceinline = helper.inlined
    flags.fastmath = FastMathOptions(set(helper.fastmath))
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = _Unoptimised(contexts[1].codegen(), helper.function.__qualname__)
    result = compiler.compile_extra(
        *contexts, helper.function, tuple(argument_types), None, flags, {}, library=library
    )
    library.finalize()
    return result


def _register(helper: Helper) -> None:
    """Teach Numba's CPU target to call `helper`."""
    python_signature = inspect.signature(helper.function)
    compiled: dict[tuple[types.Type, ...], compiler.CompileResult] = {}

    class Template(AbstractTemplate):
        key = helper.function
        metadata = {"target": "cpu"}  # noqa: RUF012

        def generic(self, given: tuple[types.Type, ...], named: dict[str, types.Type]) -> object:
            if self.context is not cpu_target.typing_context:
                return None
            folded = typing.fold_arguments(
                python_signature,
                tuple(map(types.unliteral, given)),
                named,
                normal_handler=lambda _, __, kind: kind,
                default_handler=None,
                stararg_handler=lambda _, __, kinds: types.StarArgTuple(kinds),
            )
            if folded not in compiled:
                result = compiled[folded] = _compile(helper, folded)
                libraries = [result.library]
                cpu_target.target_context.insert_user_function(
                    result.fndesc, result.fndesc, libraries
                )
            return compiled[folded].signature.replace(pysig=python_signature)

        def get_impl_key(self, signature: typing.Signature) -> object:
            return compiled[signature.args].fndesc

    infer_global(helper.function, types.Function(Template))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """It would take an eighth of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def lower(function: Callable[..., object], kinds: Sequence[types.Type], indexed: bool) -> bytes:
    """The bitcode of `machine_code.BODY`, which calls `function` on a frame of those `kinds`.

    If it is `indexed`, the number of a task comes first.
    """
    read_frame = calling.reader(types.Tuple(kinds))

    def body(frame: Pointer, index: int) -> float:
        if indexed:
            return calling.as_result(function(*((index,) + read_frame(frame))))  # noqa: RUF005
        return calling.as_result(function(*read_frame(frame)))

    with global_compiler_lock, _without_garbage_collection():
        for helper in list(HELPERS):
            if helper not in _registered:
                _register(helper)
                _registered.add(helper)
        result = _compile(Helper(body), [types.CPointer(types.int64), types.int64])
        module = result.library._final_module.clone()  # noqa: SLF001
        return machine_code.extract(module, result.fndesc.llvm_func_name)
