"""How a kernel gets its arguments: as a *frame* of 8-byte words, read from its annotations.

A number or a pointer is one word. An array is its address and then its shape. A named tuple is its
fields, in order.
"""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
from numba import from_dtype, types

from hmrnn_core.kernels.signatures import Array, Memory

# By what stands for a dtype in a `Memory`, the dtype that it is in one build.
Dtypes = Mapping[str | None, str]


class Record(NamedTuple):
    """A named tuple among the parameters."""

    python_type: type
    fields: dict[str, "Parameter"]


Parameter = type[int] | type[float] | type[bool] | Memory | Record


def parameters_of(annotated: Callable[..., object]) -> dict[str, Parameter]:
    """The parameters of a function, or the fields of a named tuple."""
    hints = get_type_hints(annotated, include_extras=True)
    return {name: _parameter(hint) for name, hint in hints.items() if name != "return"}


def _parameter(hint: type) -> Parameter:
    if get_origin(hint) is Annotated:
        memory: Memory = get_args(hint)[1]
        return memory
    return hint if hint in (int, float, bool) else Record(hint, parameters_of(hint))


def numba_type(parameter: Parameter, dtypes: Dtypes) -> types.Type:
    if isinstance(parameter, Record):
        fields = [numba_type(field, dtypes) for field in parameter.fields.values()]
        return types.BaseTuple.from_types(fields, parameter.python_type)
    if isinstance(parameter, Memory):
        element = from_dtype(resolve_dtype(parameter, dtypes))
        return (
            types.Array(element, parameter.n_axes, "C")
            if parameter.n_axes
            else types.CPointer(element)
        )
    return {int: types.int64, float: types.float64, bool: types.boolean}[parameter]


def resolve_dtype(memory: Memory, dtypes: Dtypes) -> np.dtype[np.generic]:
    if isinstance(memory.dtype, np.dtype):
        return memory.dtype
    return np.dtype(dtypes.get(memory.dtype, memory.dtype))


def struct_format(parameter: Parameter) -> str:
    """Its words, as the `struct` module names them."""
    if isinstance(parameter, Record):
        return "".join(map(struct_format, parameter.fields.values()))
    if isinstance(parameter, Memory):
        return "q" * (1 + parameter.n_axes)
    return "d" if parameter is float else "q"


def address(array: Array) -> int:
    """Where a C-contiguous array starts."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # it is read-only, empty or not contiguous
        if not array.flags.c_contiguous:
            raise TypeError(
                f"a kernel is given an array with the strides {array.strides}"
            ) from None
        return array.ctypes.data


class Expected(NamedTuple):
    """An array that one build takes."""

    dtype: np.dtype[np.generic]
    n_axes: int


def flatten(parameters: Mapping[str, Parameter], dtypes: Dtypes) -> Iterator[Expected | None]:
    """What each argument must be once named tuples are spread out; None for a number."""
    for parameter in parameters.values():
        if isinstance(parameter, Record):
            yield from flatten(parameter.fields, dtypes)
        elif isinstance(parameter, Memory):
            yield Expected(resolve_dtype(parameter, dtypes), parameter.n_axes)
        else:
            yield None


def words_of(arguments: tuple[object, ...], expected: list[Expected | None]) -> list[object]:
    """The frame for `arguments`, whose arrays are checked. A pointer may be given as an address."""
    spread: list[object] = []
    for argument in arguments:
        spread += argument if isinstance(argument, tuple) else (argument,)
    words: list[object] = []
    for value, wanted in zip(spread, expected, strict=True):
        if wanted is None or not isinstance(value, np.ndarray):
            words.append(value)
            continue
        if value.dtype != wanted.dtype or wanted.n_axes not in (0, value.ndim):
            raise TypeError(f"a kernel wants {wanted}, but is given {value.dtype} {value.shape}")
        words.append(address(value))
        if wanted.n_axes:
            words += value.shape
    return words
