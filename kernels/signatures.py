"""The annotations of a kernel's parameters, from which it is compiled and its calls are checked.

Python passes a C-contiguous array for each of them. The kernel sees an array, or a bare pointer,
which is all that a GPU takes.
"""

from typing import Annotated, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from hmrnn_core.kernels.jit import Pointer

Array = NDArray[Any]


class Memory(NamedTuple):
    """What a parameter points to."""

    dtype: np.dtype[np.generic] | str | None  # None where each build of the kernel has its own
    n_axes: int = 0  # none for a bare pointer


FloatVector = Annotated[Array, Memory("float64", 1)]
FloatMatrix = Annotated[Array, Memory("float64", 2)]
FloatCube = Annotated[Array, Memory("float64", 3)]
IntVector = Annotated[Array, Memory("int64", 1)]
IntMatrix = Annotated[Array, Memory("int64", 2)]
Int32Vector = Annotated[Array, Memory("int32", 1)]
FlagVector = Annotated[Array, Memory("bool", 1)]

FloatPointer = Annotated[Pointer, Memory("float64")]
IntPointer = Annotated[Pointer, Memory("int64")]
Int32Pointer = Annotated[Pointer, Memory("int32")]
BuildPointer = Annotated[Pointer, Memory(None)]


def pointer_to(address: int) -> Pointer:
    """An address, which Python may pass for a pointer."""
    return cast(Pointer, address)


NULL = pointer_to(0)
