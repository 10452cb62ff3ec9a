"""Call a kernel from Python. Its annotations (see signatures.py) say what it takes.

Each call releases the GIL.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Generic, ParamSpec, TypeVar, cast, get_type_hints

from hmrnn_core.kernels.compile import frames
from hmrnn_core.kernels.compile.builds import Program
from hmrnn_core.kernels.compile.frames import Dtypes
from hmrnn_core.kernels.jit import HELPERS, inline

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64)


@cache
def entry_of(program: Program) -> Callable[[object, int], float]:
    """The general build, as a function of a frame's bytes or address, and a task's number."""
    return _ENTRY(program.address)


def program_of(
    function: Callable[..., object], dtypes: Dtypes | None = None, *, indexed: bool = False
) -> Program:
    """The program of a function that is the same on every target."""
    if not any(helper.function is function for helper in HELPERS):
        inline(function)
    parameters = frames.parameters_of(function)
    if indexed:
        del parameters[next(iter(parameters))]
    dtypes = dtypes or {}
    module = function.__module__.rpartition(".")[2]
    name = "-".join([module, function.__name__.strip("_"), *dtypes.values()])
    return Program(name, lambda _: function, parameters, dtypes, indexed=indexed)


class Kernel(Generic[Arguments, Result]):
    """A function that returns nothing, or a number."""

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self.function = function  # for other kernels to call
        self._program = program_of(function)
        self._result_type = get_type_hints(function)["return"]
        self.__doc__ = function.__doc__

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        result = entry_of(self._program)(self._program.pack(arguments), 0)
        return cast(Result, None if self._result_type is type(None) else self._result_type(result))
