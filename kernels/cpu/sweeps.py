"""The sweep's builds on the CPU.

Each `Variant` has one general build, which reads its settings from its arguments and so serves
every call. A configuration that has run for a while gets a specialised build, in which they are
constants. Both give the same bits.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

import numpy as np
from numba import types

from hmrnn_core.kernels.arguments import IO_DTYPE, KernelArgs, settings_of
from hmrnn_core.kernels.compile import background, frames
from hmrnn_core.kernels.compile.builds import Program
from hmrnn_core.kernels.compile.catalog import all_programs
from hmrnn_core.kernels.compile.machine_code import Effort
from hmrnn_core.kernels.compile.target import Target
from hmrnn_core.kernels.config import (
    CALL_BITS,
    Call,
    ChainKind,
    KernelConfig,
    LayoutName,
    SemiringName,
    Shape,
    Source,
    Variant,
)
from hmrnn_core.kernels.cpu import calling, memory
from hmrnn_core.kernels.cpu.machine import machine
from hmrnn_core.kernels.cpu.sizes import MOST_STATES
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.sweep.task import sweep_task
from hmrnn_core.kernels.sweep.workspace import Regions, WorkspaceSizes, measure_workspace

# A specialised build takes about a second of another core, and runs two to three times as fast.
SECONDS_BEFORE_SPECIALISING = 0.2
LARGEST_BLOCK = 32  # numbers in the block of a matrix product across states

_Key = tuple[LayoutName, SemiringName, str, bool]  # a `Variant` without its width
_KEYS: tuple[_Key, ...] = (
    ("across_sequences", "scaled", "float64", False),
    ("across_sequences", "scaled", "float32", False),
    ("across_sequences", "scaled", "float64", True),
    ("across_sequences", "max_plus", "float64", False),
    ("across_states", "scaled", "float64", False),
    ("across_states", "scaled", "float32", False),
    ("across_states", "scaled", "float64", True),
    ("across_states", "max_plus", "float64", False),
    ("across_states", "extended", "float64", False),
    ("across_states", "extended", "float64", True),
    ("across_models", "scaled", "float64", False),
)
_CHAINS = (ChainKind(), *(ChainKind(True, *how) for how in product((False, True), repeat=2)))
_SOURCES: tuple[Source, ...] = ("symbols", "few_symbols", "densities")


def _is_served(config: KernelConfig) -> bool:
    """Whether a general build has the code for `config`."""
    call, source, semiring, shape, dtype, io_dtype, chunked, chain, tangent = config
    if source not in _SOURCES or (source == "few_symbols" and shape.layout != "across_sequences"):
        return False
    if dtype == "float32" and io_dtype != dtype:
        return False
    if shape.layout == "across_models":
        return (call, source, io_dtype, chunked, chain) == (
            "counts",
            "symbols",
            dtype,
            False,
            _CHAINS[0],
        )
    if tangent:
        return (
            call in ("counts", "track") and source == "densities" and chain.indexed and not chunked
        )
    if semiring == "max_plus":
        return call in ("viterbi", "transfer")
    if call == "viterbi" or (call == "filter_vjp" and not chain.indexed):
        return False
    if semiring == "extended":
        return call != "transfer" and not chunked
    return call != "logs" and not (call in ("score", "filter") and chain.indexed)


def _served_configs(variant: Variant) -> Iterator[KernelConfig]:
    """All of them, in the shape that takes the most stack."""
    k = MOST_STATES
    shape = Shape(variant.layout, variant.width, 1, k, block_vectors=k, pair_rows=k)
    calls: list[Call] = list(CALL_BITS)
    choices = product(calls, _SOURCES, ("float64", "float32"), (False, True), _CHAINS)
    for call, source, io_dtype, chunked, chain in choices:
        numbers = variant.semiring, shape, variant.dtype, io_dtype
        config = KernelConfig(call, source, *numbers, chunked, chain, variant.tangent)
        if _is_served(config):
            yield config


def _stack_sizes(variant: Variant, configs: list[KernelConfig]) -> WorkspaceSizes:
    """Across states, only the block of a product is on the stack."""
    if variant.layout == "across_states":
        return WorkspaceSizes(0, 0, 0, 0, registers=LARGEST_BLOCK * variant.parts)
    sizes = [measure_workspace(variant, settings_of(config)) for config in configs]
    return WorkspaceSizes._make(map(max, zip(*sizes, strict=True)))


def _define(key: _Key, target: Target) -> Callable[[int, KernelArgs], None]:
    layout, _, dtype, _ = key
    variant = Variant(layout, target.register_bytes // np.dtype(dtype).itemsize, *key[1:])
    simd = machine(dtype, variant.width, target)
    configs = list(_served_configs(variant))
    sweep = sweep_task(configs, simd)
    sizes = _stack_sizes(variant, configs)
    near_on_stack, square_on_stack, registers_on_stack = (
        memory.stack_allocator(getattr(types, dtype), size * variant.width)
        for size in (sizes.near, sizes.square, sizes.registers)
    )
    in_registers = layout != "across_states"

    @inline
    def task(index: int, given: KernelArgs) -> None:
        args = simd.by_reference(given)
        mode = calling.flush_subnormals()
        scratch = simd.view_of(args.scratch, index * args.scratch_size)
        regions = Regions(
            near=near_on_stack() if in_registers else scratch,
            square=square_on_stack() if in_registers else simd.onward(scratch, args.square_at),
            symbols=simd.onward(scratch, args.symbols_at),
            far=simd.onward(scratch, args.far_at),
            registers=registers_on_stack(),
        )
        sweep(args, index, regions)
        calling.restore_mode(mode)

    return task


def _by_place(constants: dict[str, int]) -> dict[int, int]:
    return {KernelArgs._fields.index(name): value for name, value in constants.items()}


def _program(key: _Key) -> Program:
    layout, semiring, dtype, tangent = key
    # A block of a product stays in registers only if its size is constant, and no sum depends on
    # that size. So the general build takes one that fits every shape.
    if layout != "across_states":
        constants = {"tile_rows": 1, "pair_rows": 2}
    elif semiring == "extended" or tangent:
        constants = {"tile_rows": 1, "block_rows": 1, "block_vectors": 1, "pair_rows": 1}
    else:
        constants = {"block_rows": 4, "block_vectors": 1, "pair_rows": 4}
    return Program(
        f"sweep-{layout}-{semiring}-{dtype}{'-tangent' * tangent}",
        partial(_define, key),
        {"args": frames.Record(KernelArgs, frames.parameters_of(KernelArgs))},
        {None: dtype, IO_DTYPE: dtype},
        indexed=True,
        specialisable=True,
        general_constants=_by_place(constants),
        effort=Effort(n_rounds=1 if layout == "across_states" else 2, vectorise=False),
    )


_PROGRAMS = {key: _program(key) for key in _KEYS}


class Sweep:
    """The build that runs a configuration. Its `address` changes once, when it is specialised."""

    def __init__(self, config: KernelConfig) -> None:
        if not _is_served(config):
            raise NotImplementedError(f"no sweep serves {config}")
        key = config.shape.layout, config.semiring, config.dtype, config.tangent
        self._program = _PROGRAMS[key]
        self._constants = _by_place(config.constants())
        self._seconds_left = SECONDS_BEFORE_SPECIALISING
        self._was_tried = False
        self.is_specialised = False
        if background.specialises_at_once():
            self.specialise()
        elif not background.is_busy():
            self._adopt(self._program.load_specialised(self._constants))
        if not self.is_specialised:
            self.address = self._program.address

    def _adopt(self, address: int) -> None:
        if address:
            self.address = address
            self.is_specialised = True

    def specialise(self) -> None:
        self._adopt(self._program.specialise(self._constants))

    def charge(self, seconds: float) -> None:
        """Note that it has run for so long."""
        self._seconds_left -= seconds
        if self._seconds_left < 0 and not (self.is_specialised or self._was_tried):
            self._seconds_left = SECONDS_BEFORE_SPECIALISING  # a fork's child must ask again
            background.submit(self._specialise_in_background)

    def _specialise_in_background(self) -> None:
        if self._was_tried:
            return
        self._was_tried = True
        # Only one thread can use LLVM at a time, so let no first call need it meanwhile.
        for program in all_programs().values():
            program.load_general()
        self.specialise()


@cache
def sweep_for(config: KernelConfig) -> Sweep:
    return Sweep(config)
