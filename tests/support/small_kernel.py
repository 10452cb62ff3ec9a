"""A kernel that the package is not built with, and that compiles in a fraction of a second."""

import ctypes

import numpy as np

from hmrnn_core.kernels.compile import builds, frames
from hmrnn_core.kernels.jit import inline
from hmrnn_core.kernels.signatures import FloatVector

ENTRY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64)
VALUES = np.array([1.0, 2.0, 4.0, 8.0])
N_TERMS = 3
ANSWER = 7
CONSTANTS = {0: N_TERMS}


@inline
def add_first(n_terms: int, values: FloatVector) -> float:
    total = 0.0
    for i in range(n_terms):
        total += values[i]
    return total


def new_program():
    """As a new process has it, with nothing loaded. It stays out of the package's catalog."""
    parameters = frames.parameters_of(add_first)
    program = builds.Program(
        "small", lambda _: add_first, parameters, {}, indexed=False, specialisable=True
    )
    builds.PROGRAMS.remove(program)
    return program


def call(program, address, n_terms=N_TERMS):
    return ENTRY(address)(program.pack((n_terms, VALUES)), 0)
