"""The second stage: have LLVM turn a kernel into machine code, and load that.

Every kernel is entered as the C function `double entry(int64 *frame, int64 index)`. A build may
take some words of the frame as constants, and LLVM then folds whatever depends on them. That cannot
change a result, since LLVM reorders no floating-point operation unless a function allows it.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir

from hmrnn_core.kernels.compile.target import Target

BODY = "hmrnn_body"
ENTRY = "hmrnn_entry"

_WORD = ir.IntType(64)
_loaded: list[llvm.ExecutionEngine] = []  # keeps their code alive


class Effort(NamedTuple):
    """How a build is optimised fully."""

    # Memory moves to registers once its loops are unrolled, and a second round gains from that.
    n_rounds: int = 2
    vectorise: bool = True  # loops; of no use where the source is written in vectors


@cache
def _start_llvm() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()


def _target_machine(target: Target | None = None) -> llvm.TargetMachine:
    _start_llvm()
    cpu, features = target or ("", "")
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=cpu, features=features, opt=3, codemodel="jitdefault", jit=True
    )


@cache
def _any_machine() -> llvm.TargetMachine:
    return _target_machine()


def _builder() -> llvm.PassBuilder:
    return llvm.create_pass_builder(_any_machine(), llvm.PipelineTuningOptions())


def simplify(module: llvm.ModuleRef) -> None:
    """Inline the helpers and tidy up, for any target, without touching a loop."""
    with _builder() as builder, llvm.create_new_module_pass_manager() as passes:
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
        passes.add_aggressive_dce_pass()
        passes.run(module, builder)


def _hide_all_but(module: llvm.ModuleRef, name: str) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"


def extract(module: llvm.ModuleRef, name: str) -> bytes:
    """The bitcode of the function `name`, which is renamed `BODY`, and of what it needs."""
    module.get_function(name).name = BODY
    _hide_all_but(module, BODY)
    simplify(module)
    with _builder() as builder, llvm.create_new_module_pass_manager() as passes:
        passes.add_strip_symbols_pass()
        passes.run(module, builder)
    return bytes(module.as_bitcode())


def _entry(n_words: int, constants: Mapping[int, int]) -> ir.Module:
    """The C function, which calls `BODY` as Numba's functions are called."""
    module = ir.Module()
    words = _WORD.as_pointer()
    real = ir.DoubleType()
    body_type = ir.FunctionType(ir.IntType(32), [real.as_pointer(), words, words, _WORD])
    body = ir.Function(module, body_type, BODY)
    entry = ir.Function(module, ir.FunctionType(real, [words, _WORD]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    frame, index = entry.args
    result = builder.alloca(real)
    exception = builder.alloca(_WORD)
    if constants:
        given = frame
        frame = builder.bitcast(builder.alloca(ir.ArrayType(_WORD, n_words)), words)
        for place in map(_WORD, range(n_words)):
            if place.constant in constants:
                word = _WORD(constants[place.constant])
            else:
                word = builder.load(builder.gep(given, [place]))
            builder.store(word, builder.gep(frame, [place]))
    builder.call(body, [result, exception, frame, index])
    builder.ret(builder.load(result))
    return module


def _optimise_fully(module: llvm.ModuleRef, machine: llvm.TargetMachine, effort: Effort) -> None:
    for _ in range(effort.n_rounds):
        tuning = llvm.PipelineTuningOptions(speed_level=3)
        tuning.loop_vectorization = tuning.loop_interleaving = effort.vectorise
        tuning.slp_vectorization = False
        with llvm.create_pass_builder(machine, tuning) as builder:
            builder.getModulePassManager().run(module, builder)


def _optimise_lightly(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """This unrolls only loops of known length. The others are short, and would get slower."""
    for function in module.functions:
        if not function.is_declaration:
            tuning = llvm.PipelineTuningOptions(speed_level=3)
            with llvm.create_pass_builder(machine, tuning) as builder:
                builder.getFunctionPassManager().run(function, builder)


def generate(
    bitcode: bytes,
    target: Target,
    n_words: int,
    constants: Mapping[int, int],
    effort: Effort | None,
) -> bytes:
    """An object file, in which some of the frame's `n_words` are `constants`.

    Without an `effort` it is optimised lightly, as suits the general build of a sweep.
    """
    machine = _target_machine(target)
    context = llvm.create_context()
    with llvm.parse_bitcode(bitcode, context) as module:
        entry = _entry(n_words, constants)
        entry.triple = module.triple
        entry.data_layout = module.data_layout
        module.link_in(llvm.parse_assembly(str(entry), context))
        _hide_all_but(module, ENTRY)
        for _ in range(2):  # this drops what the constants rule out, so that the rest is quick
            simplify(module)
        if effort is None:
            _optimise_lightly(module, machine)
            return bytes(machine.emit_object(module))
        # A helper that is left out of line would keep memory from moving to registers. This goes
        # by the text, since llvmlite before 0.48 cannot set a function's attribute.
        inlined = str(module).replace("noinline", "alwaysinline")
    with llvm.parse_assembly(inlined, context) as module:
        _optimise_fully(module, machine, effort)
        return bytes(machine.emit_object(module))


def load(code: bytes) -> int:
    """The address of an object file's entry. The code stays for the life of the process."""
    machine = _target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _loaded.append(engine)
    return int(engine.get_function_address(ENTRY))
