"""Find a kernel's build: shipped with the package, cached, or else compiled now."""

import hashlib
import logging
import struct
from collections.abc import Callable, Mapping
from functools import cache

import llvmlite.binding as llvm

from hmrnn_core.kernels.compile import frames, locks, machine_code, store
from hmrnn_core.kernels.compile.frames import Dtypes, Parameter
from hmrnn_core.kernels.compile.machine_code import Effort
from hmrnn_core.kernels.compile.target import Target, host_target

Constants = Mapping[int, int]  # by place in the frame

PROGRAMS: list["Program"] = []


@cache
def _announce() -> None:
    logging.getLogger("hmrnn").warning(
        "hmrnn has no ready kernels for this CPU (%s) or for these sources. It compiles each when "
        "it is first needed, which takes seconds, and keeps them in %s.",
        host_target().cpu,
        store.cache_folder(),
    )


class Program:
    """A kernel with all its types decided.

    `define` makes its function for a target. If that is `indexed`, it takes a task's number before
    its `parameters`. A `specialisable` one ships with what it takes to make further builds.
    """

    def __init__(
        self,
        name: str,
        define: Callable[[Target], Callable[..., object]],
        parameters: Mapping[str, Parameter],
        dtypes: Dtypes,
        *,
        indexed: bool,
        specialisable: bool = False,
        general_constants: Constants | None = None,
        effort: Effort | None = None,
    ) -> None:
        self.name = name
        self.specialisable = specialisable
        self.format = "".join(map(frames.struct_format, parameters.values()))
        self._define = define
        self._parameters = parameters
        self._dtypes = dtypes
        self._indexed = indexed
        self._general_constants = general_constants or {}
        self._expected = list(frames.flatten(parameters, dtypes))
        self._effort = effort or Effort()
        self._address = 0
        PROGRAMS.append(self)

    def pack(self, arguments: tuple[object, ...]) -> bytes:
        """The frame for `arguments`, which must outlive its use."""
        return struct.pack(self.format, *frames.words_of(arguments, self._expected))

    # The names of its entries in the store.

    def bitcode_name(self, target: Target) -> str:
        """An older LLVM cannot read a newer one's bitcode."""
        return f"{target.name}/{self.name}.llvm{llvm.llvm_version_info[0]}.bc"

    def general_name(self, target: Target) -> str:
        return f"{target.name}/{self.name}.o"

    def specialised_name(self, target: Target, constants: Constants) -> str:
        digest = hashlib.sha256(repr(sorted(constants.items())).encode()).hexdigest()[:16]
        return f"{target.name}/{self.name}.{digest}.o"

    # Making them.

    def lower(self, target: Target) -> bytes:
        from hmrnn_core.kernels.compile import lowering  # most processes never need it

        kinds = [frames.numba_type(each, self._dtypes) for each in self._parameters.values()]
        return lowering.lower(self._define(target), kinds, self._indexed)

    def generate_general(self, bitcode: bytes, target: Target) -> bytes:
        constants = self._general_constants
        effort = None if self.specialisable else self._effort
        return machine_code.generate(bitcode, target, len(self.format), constants, effort)

    def _find_bitcode(self) -> bytes:
        name = self.bitcode_name(host_target())
        bitcode = store.read(name)
        if bitcode is None:
            bitcode = self.lower(host_target())
            if self.specialisable:
                store.keep(name, bitcode)
        return bitcode

    # Their addresses.

    def load_general(self) -> int:
        """The address of the general build, or 0 if the store does not have it."""
        with locks.loading:
            if not self._address and (code := store.read(self.general_name(host_target()))):
                self._address = machine_code.load(code)
            return self._address

    @property
    def address(self) -> int:
        """That of the general build."""
        if not self._address:
            with locks.loading:
                if not self.load_general():
                    _announce()
                    code = self.generate_general(self._find_bitcode(), host_target())
                    store.keep(self.general_name(host_target()), code)
                    self._address = machine_code.load(code)
        return self._address

    def load_specialised(self, constants: Constants) -> int:
        """The address of a specialised build, or 0 if the store does not have it."""
        code = store.read(self.specialised_name(host_target(), constants))
        with locks.loading:
            return machine_code.load(code) if code else 0

    def specialise(self, constants: Constants) -> int:
        """The address of a specialised build, which is made if need be."""
        if address := self.load_specialised(constants):
            return address
        target = host_target()
        code = machine_code.generate(
            self._find_bitcode(), target, len(self.format), constants, self._effort
        )
        store.keep(self.specialised_name(target, constants), code)
        return machine_code.load(code)
