"""How kernel parts are put together and cached."""

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Self

import numba
import numpy as np
from numba import types
from numba.core.compiler import Compiler
from numba.extending import overload, register_jitable

# What kernels pass around. Numba types these when it compiles; the names are for the reader.
Value = Any  # one real, integer or flag in each lane
Number = Any  # one quantity of an arithmetic in each lane
View = Any  # memory addressed in cells, a cell being one value for each lane
Pointer = Any  # memory addressed in elements

# Nothing calls these from C, and a wrapper for that would double the time to compile each.
_INLINED = {"forceinline": True, "no_cfunc_wrapper": True}
inline: Callable[[Callable[..., Any]], Any] = register_jitable(error_model="numpy", **_INLINED)


@inline
def nothing(*_: Any) -> None:
    """What a part of a kernel does at a point that is of no concern to it."""


@inline
def same(a: Any) -> Any:
    return a


@inline
def first_of(a: Any, *_: Any) -> Any:
    return a


@inline
def add(a: Value, b: Value) -> Value:
    return a + b


@inline
def mul(a: Value, b: Value) -> Value:
    return a * b


@inline
def two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded sum, and exactly what rounding took from it, by Knuth's method."""
    total = a + b
    added = total - a
    return total, (a - (total - added)) + (b - added)


class Namespace(ModuleType):
    """Named functions and constants. It is a module because Numba resolves those when compiling."""

    def __init__(self, *functions: Any, **members: Any) -> None:
        super().__init__("namespace")
        self.extend(*functions, **members)

    def extend(self, *functions: Any, **members: Any) -> Self:
        vars(self).update({function.__name__: function for function in functions}, **members)
        return self


# Numba keys its cache by a pickle of a function's closure. So an entry point closes over a name
# alone and calls its body by that, and the body is built only when the cache misses.
_BODIES: dict[str, Callable[[], Any]] = {}


def _spell(setting: Any) -> str:
    return "_".join(map(_spell, setting)) if isinstance(setting, tuple) else str(setting)


def name_body(build: Callable[[], Any], *settings: Any) -> str:
    """The name for the body that `build` returns, which the `settings` must determine.

    A body is a plain function of that name and a tuple of arguments.
    """
    name = _spell(settings)
    _BODIES.setdefault(name, cache(build))
    return name


def as_body(function: Any) -> Any:
    """The body that calls `function` on its arguments."""
    return lambda name, arguments: function(*arguments)


def call_body(name: str, arguments: Any) -> Any:
    return _BODIES[name]()(name, arguments)


@overload(call_body, prefer_literal=True, strict=False, jit_options=_INLINED)
def _compile_body(name: Any, arguments: Any) -> Any:
    return _BODIES[name.literal_value]() if isinstance(name, types.StringLiteral) else None


@cache
def _digest_sources(folder: Path) -> str:
    """Numba notices edits only to a cached function's own file, not to the files of its callees.

    Those are in its own folder, or are part of the sweep.
    """
    root = Path(__file__).parent
    folders = dict.fromkeys((root, root / "cpu", root / "cuda", folder))
    sources = [path for each in folders for path in sorted(each.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def versioned(function: Callable[..., Any], variant: str) -> Callable[..., Any]:
    """`function`, renamed so that each variant and each version of the sources is cached apart."""
    digest = _digest_sources(Path(function.__code__.co_filename).parent)
    function.__qualname__ = f"{function.__name__}_{variant}_{digest}"
    return function


class _Uncollected(Compiler):
    """Compiles with the garbage collector paused. It would otherwise take an eighth of the time."""

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def compiled(function: Callable[..., Any], *, variant: str = "", **options: Any) -> Any:
    """Compile `function` on first use, without the GIL, keeping the result on disk if possible.

    Closures of one function that differ in what they compute need different `variant`s.
    """
    jit = numba.njit(nogil=True, error_model="numpy", pipeline_class=_Uncollected, **options)
    dispatcher = jit(versioned(function, variant))
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    return dispatcher


def compiled_by_types(function: Any, *, variant: str = "") -> Callable[..., Any]:
    """`compiled`, for a function that meets arrays of several dtypes or layouts.

    Each mix is cached apart: two processes that save different ones under one name at the same
    time can leave each with the other's code.
    """

    @cache
    def compile_for(*kinds: Any) -> Any:
        copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        return compiled(copy, variant=_spell((variant, *((d.name, flag) for d, flag in kinds))))

    def call(*arguments: Any) -> Any:
        kinds = [(a.dtype, a.flags.c_contiguous) for a in arguments if isinstance(a, np.ndarray)]
        return compile_for(*kinds)(*arguments)

    return call
