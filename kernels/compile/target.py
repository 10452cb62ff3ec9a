"""The kind of CPU that kernels are built for."""

import hashlib
import platform
import sys
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
import numba

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


class Target(NamedTuple):
    cpu: str  # as LLVM names it
    features: str  # likewise

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def register_bytes(self) -> int:
        """The size of a vector. LLVM splits it where registers are narrower."""
        return 64 if self.has("avx512f") else 32

    @property
    def name(self) -> str:
        """What tells its builds from those of other targets."""
        features = hashlib.sha256(self.features.encode()).hexdigest()[:8]
        return f"{sys.platform}-{platform.machine()}-{self.cpu}-{features}"


_V3 = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sse4.2"
_V4 = f"{_V3},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"
# The standard levels of x86-64 with AVX-512 and with AVX2. The package is built for both.
X86_LEVELS = (Target("x86-64-v4", _V4), Target("x86-64-v3", _V3))


@cache
def host_target() -> Target:
    """The best standard level that this CPU has, or else the CPU itself.

    Numba's settings NUMBA_CPU_NAME and NUMBA_CPU_FEATURES stand in for the CPU's own.
    """
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvm.get_host_cpu_features().flatten()
    for level in X86_LEVELS:
        if set(level.features.split(",")) <= set(features.split(",")):
            return level
    return Target(numba.config.CPU_NAME or llvm.get_host_cpu_name(), features)


def shipped_targets() -> tuple[Target, ...]:
    """Those that a package built on this machine serves without compiling."""
    return X86_LEVELS if IS_X86 else (host_target(),)
