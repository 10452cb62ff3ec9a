"""What kernels are written with: small functions that get inlined, and namespaces of them.

A kernel is ordinary Python, specialised by closures. Nothing is compiled here. `inline` only notes
a function, and each device's compiler takes up the notes when it is first needed.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeVar, cast

# Numba types these when it compiles, and differently for each machine and semiring.
Value = Any  # one real, integer or flag in each lane
Number = Any  # one element of a semiring in each lane

Function = TypeVar("Function", bound=Callable[..., object])
Part = TypeVar("Part")


class View(Protocol):
    """Memory that is addressed in vectors, a vector being one value for each lane."""

    def __getitem__(self, index: int, /) -> Value: ...


class Pointer(View, Protocol):
    """Memory that is addressed in elements."""

    def __setitem__(self, index: int, value: Value, /) -> None: ...


class Helper(NamedTuple):
    """A function that kernels may call, and how to compile it."""

    function: Callable[..., object]
    inlined: bool = True
    fastmath: tuple[str, ...] = ()


HELPERS: list[Helper] = []


def inline(function: Function) -> Function:
    """Let kernels call `function`, which becomes part of each caller."""
    HELPERS.append(Helper(function))
    return function


def outline(function: Function) -> Function:
    """As `inline`, for a function so large that it is copied only where constants shrink it."""
    HELPERS.append(Helper(function, inlined=False))
    return function


def reordering(function: Function) -> Function:
    """As `inline`, for a function whose sums may be taken in any order, so that they vectorise."""
    HELPERS.append(Helper(function, fastmath=("reassoc", "contract")))
    return function


class _Named(Protocol):
    __name__: str


def namespace(protocol: type[Part], *functions: _Named, **members: object) -> Part:
    """An object with exactly the members that `protocol` declares. Functions go by their names.

    It is a module, because Numba resolves the members of modules when it compiles.
    """
    given = {function.__name__: function for function in functions} | members
    if mismatched := members_of(protocol) ^ given.keys():
        raise TypeError(f"{protocol.__name__} is not matched in {sorted(mismatched)}")
    module = ModuleType(protocol.__name__)
    vars(module).update(given)
    return cast(Part, module)


def members_of(protocol: type) -> set[str]:
    """The names that `protocol` declares."""
    declared = [*vars(protocol), *protocol.__annotations__]
    return {name for name in declared if not name.startswith("_")}


@inline
def nothing(*_: object) -> None:
    """What a part does at a point that is of no concern to it."""


@inline
def same(a: Value) -> Value:
    return a


@inline
def first_of(a: Value, *_: object) -> Value:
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
