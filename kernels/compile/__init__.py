"""From a kernel to its address on the CPU.

A kernel is built in two stages. Numba turns its Python into LLVM's intermediate representation
(lowering.py), which takes seconds. LLVM turns that into machine code (machine_code.py), with any
of its arguments taken as constants. Both results are kept in one store (store.py), and those of the
*general* builds, which serve every call, are made with the package (`__main__.py`).

kernel.py        calling a kernel from Python
builds.py        finding a build: shipped, cached or compiled
background.py    the thread that makes *specialised* builds
target.py        the CPU that is built for
"""

from hmrnn_core.kernels.compile.background import specialise_at_once

__all__ = ["specialise_at_once"]
