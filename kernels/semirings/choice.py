"""A semiring by its name."""

from functools import cache

from hmrnn_core.kernels.config import SemiringName
from hmrnn_core.kernels.machine import Machine
from hmrnn_core.kernels.semirings.extended import extended
from hmrnn_core.kernels.semirings.max_plus import max_plus
from hmrnn_core.kernels.semirings.protocol import Semiring
from hmrnn_core.kernels.semirings.scaled import scaled
from hmrnn_core.kernels.semirings.tangents import with_tangents


@cache
def semiring_named(name: SemiringName, simd: Machine, dtype: str, tangent: bool) -> Semiring:
    """The semiring on `simd`, for numbers that are to be kept as `dtype`."""
    if tangent:
        return with_tangents(simd, semiring_named(name, simd, dtype, False))
    if name == "scaled":
        return scaled(simd, dtype)
    return extended(simd) if name == "extended" else max_plus(simd)
