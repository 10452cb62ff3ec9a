"""What the JAX adapters share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.adapters.interface import Run
from bench.workloads import Problem


def use_dtype(problem: Problem) -> None:
    jax.config.update("jax_enable_x64", bool(problem.initial.dtype == np.float64))


def jitted_pass(function: Callable[..., tuple[Any, ...]], problem: Problem) -> Run:
    """`jitted_call` on the problem's arrays."""
    use_dtype(problem)
    symbols = jnp.asarray(problem.observations, jnp.int32)
    return jitted_call(function, *map(jnp.asarray, problem.parameters), symbols)


def jitted_call(function: Callable[..., tuple[Any, ...]], *arrays: Any) -> Run:
    """`function` under `jit`, waiting for its result."""
    jitted = jax.jit(function)

    def run() -> tuple[Any, ...]:
        answer = jitted(*arrays)
        answer[0].block_until_ready()  # the outputs of one computation are ready together
        return answer

    return run
