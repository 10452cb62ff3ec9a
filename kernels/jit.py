"""How kernel parts are put together and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

# What kernels pass around. Numba types these when it compiles; the names are for the reader.
Value = Any  # one real, integer or flag in each lane
Number = Any  # one quantity of an arithmetic in each lane
View = Any  # memory addressed in cells, a cell being one value for each lane
Pointer = Any  # memory addressed in elements

inline: Callable[[Callable[..., Any]], Any] = register_jitable(
    forceinline=True, error_model="numpy"
)


class Namespace(ModuleType):
    """Named functions and constants. It is a module because Numba resolves those when compiling."""

    def __init__(self, *functions: Any, **members: Any) -> None:
        super().__init__("namespace")
        vars(self).update({function.__name__: function for function in functions}, **members)


def _digest_sources() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


# Numba notices edits only to a cached function's own file, not to the files of its callees.
SOURCE_DIGEST = _digest_sources()


def compiled(function: Callable[..., Any], *, variant: str = "", **options: Any) -> Any:
    """Compile `function` on first use, without the GIL, keeping the result on disk if possible.

    Closures of one function that differ in what they compute need different `variant`s.
    """
    function.__qualname__ = f"{function.__name__}_{variant}_{SOURCE_DIGEST}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    return dispatcher
